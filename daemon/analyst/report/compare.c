#include "daemon/analyst/report/compare.h"

#include <math.h>
#include <string.h>

#include "common/model.h"
#include "common/wire.h"
#include "daemon/analyst/history/account.h"
#include "daemon/analyst/history/branch.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/load.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/report/scan.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/analyst/stats/verdict.h"

#define NOTHING 0.0005 /* seconds, which would show as 0 */

struct compare_project {
	char *server, *repo;
	double pushes[ACCOUNT_SIDES], mean[ACCOUNT_SIDES];
	size_t first_part, end_part;
};

struct compare
compare_begin(struct query *query, const Inquiry *filter, int64_t at, int64_t window)
{
	struct compare compare = {
	    query, *filter, .result = arena_message(query->arena, &comparison__descriptor)};

	compare.filter.since = GREATER(at - window, 0);
	compare.filter.until = at + window - 1;
	compare.result->at = at;
	compare.result->window = window;
	compare.result->currency = (char *)settings_currency();
	compare.result->before = arena_message(query->arena, &comparison__side__descriptor);
	compare.result->after = arena_message(query->arena, &comparison__side__descriptor);
	return compare;
}

static void
add_part(struct compare *compare, const struct compare_project *project,
    const struct account_family *family, Comparison__Kind kind, double seconds)
{
	if (!(fabs(seconds) >= NOTHING))
		return;

	struct arena *arena = compare->query->arena;
	Comparison__Part *part = arena_message(arena, &comparison__part__descriptor);

	part->kind = kind;
	part->server = project->server;
	part->repo = project->repo;
	part->seconds = seconds;
	if (family != NULL) {
		part->workflow = arena_strdup(arena, family->workflow);
		part->job = arena_strdup(arena, period_label(arena, family->place, family->name));
	}
	ARENA_PUSH(arena, compare->result->parts, compare->result->n_parts, part);
}

static void
add_job(struct compare *compare, const struct compare_project *project,
    const struct account_family *family)
{
	struct arena *arena = compare->query->arena;
	Comparison__Job *job = arena_message(arena, &comparison__job__descriptor);

	job->server = project->server;
	job->repo = project->repo;
	job->workflow = arena_strdup(arena, family->workflow);
	job->job = arena_strdup(arena, period_label(arena, family->place, family->name));
	job->duration = verdict_of_times(family->passes, COMPARE_FALSE_ALARM);
	job->flakes = verdict_of_rates(family->flakes, COMPARE_FALSE_ALARM);
	job->seconds_before = sample_median(
	    family->passes[ACCOUNT_BEFORE].items, family->passes[ACCOUNT_BEFORE].count);
	job->seconds_after =
	    sample_median(family->passes[ACCOUNT_AFTER].items, family->passes[ACCOUNT_AFTER].count);
	job->flakes_before = rate_of(family->flakes[ACCOUNT_BEFORE]);
	job->flakes_after = rate_of(family->flakes[ACCOUNT_AFTER]);
	job->cost_before = family->bills[ACCOUNT_BEFORE].cost;
	job->cost_after = family->bills[ACCOUNT_AFTER].cost;
	job->unpriced_before = family->bills[ACCOUNT_BEFORE].unpriced;
	job->unpriced_after = family->bills[ACCOUNT_AFTER].unpriced;
	ARENA_PUSH(arena, compare->result->jobs, compare->result->n_jobs, job);
}

static struct compare_project
project_of(struct compare *compare, const struct period *period)
{
	return (struct compare_project){arena_strdup(compare->query->arena, period->project.server),
	    arena_strdup(compare->query->arena, period->project.repo),
	    .first_part = compare->result->n_parts};
}

static void
add_usage(Comparison__Side *side, const struct account_usage *usage)
{
	side->pipelines += usage->pipelines;
	side->runner_seconds += usage->runner_seconds;
	side->cost += usage->bill.cost;
	side->unpriced_seconds += usage->bill.unpriced;
}

/* Frees the account. */
static void
add_account(struct compare *compare, struct compare_project project, struct account *account)
{
	add_usage(compare->result->before, &account->usage[ACCOUNT_BEFORE]);
	add_usage(compare->result->after, &account->usage[ACCOUNT_AFTER]);
	for (enum account_side side = 0; side < ACCOUNT_SIDES; side++) {
		project.pushes[side] = (double)account->waits[side].count;
		project.mean[side] = account_mean(account, side);
		for (size_t i = 0; i < account->waits[side].count; i++)
			sample_add(&compare->waits[side], account->waits[side].items[i]);
	}

	bool has_both = project.pushes[0] > 0 && project.pushes[1] > 0;

	for (size_t i = 0; i < account->families.count; i++) {
		const struct account_family *family = account->families.records[i];

		for (Comparison__Kind kind = 0; has_both && kind < ACCOUNT_KINDS; kind++)
			add_part(
			    compare, &project, family, kind, account_part(account, family, kind));
		if (compare->lists_jobs && family->flakes[0].tries + family->flakes[1].tries > 0)
			add_job(compare, &project, family);
	}
	if (has_both)
		add_part(compare, &project, NULL, COMPARISON__KIND__OTHER, account_other(account));
	project.end_part = compare->result->n_parts;
	if (project.pushes[0] + project.pushes[1] > 0)
		ARENA_PUSH(compare->query->arena, compare->projects, compare->n_projects, project);
	account_free(account);
}

bool
compare_add_period(struct compare *compare, const struct period *period)
{
	struct account account = {compare->result->at, compare->result->window, &compare->filter};

	if (period->older != 0 && period->older >= compare->filter.since)
		return false;
	if (period->n_pipelines == 0)
		return true;
	account_count(&account, period);
	account_replay(&account, period);
	add_account(compare, project_of(compare, period), &account);
	return true;
}

void
compare_add_project(struct compare *compare, int64_t key)
{
	struct account account = {compare->result->at, compare->result->window};
	struct compare_project project = {"", "", .first_part = compare->result->n_parts};
	struct scan first = {compare->query, &compare->filter, key}, second = first;
	size_t pieces = 0;

	for (; scan_next(&first); pieces++) {
		if (first.period.n_pipelines > 0)
			project = project_of(compare, &first.period);
		account_count(&account, &first.period);
		if (pieces == 0 && first.is_last)
			account_replay(&account, &first.period);
	}
	while (pieces > 1 && scan_next(&second))
		account_replay(&account, &second.period);
	add_account(compare, project, &account);
}

/*
 * A project's parts count by its share of the later pushes. A change in that share is a part too,
 * as far as its wait differs from the mean of all.
 */
static void
weigh_project(struct compare *compare, const struct compare_project *project)
{
	const Comparison *result = compare->result;
	double before = project->pushes[ACCOUNT_BEFORE] / (double)result->before->pushes,
	       after = project->pushes[ACCOUNT_AFTER] / (double)result->after->pushes,
	       wait = project->mean[before > 0 ? ACCOUNT_BEFORE : ACCOUNT_AFTER];

	for (size_t i = project->first_part; i < project->end_part; i++)
		result->parts[i]->seconds *= after;
	add_part(compare, project, NULL, COMPARISON__KIND__FREQUENCY,
	    (after - before) * (wait - result->before->mean));
}

static void
set_waits(Comparison__Side *side, const struct samples *waits)
{
	side->pushes = (int64_t)waits->count;
	side->mean = sample_rate(waits->items, waits->count);
	side->median = sample_median(waits->items, waits->count);
}

static int
by_size(const void *a, const void *b)
{
	const Comparison__Part *x = *(Comparison__Part *const *)a,
			       *y = *(Comparison__Part *const *)b;

	return fabs(x->seconds) != fabs(y->seconds) ? ORDER(fabs(y->seconds), fabs(x->seconds))
						    : strcmp(x->job, y->job);
}

Comparison *
compare_finish(struct compare *compare)
{
	Comparison *result = compare->result;

	set_waits(result->before, &compare->waits[ACCOUNT_BEFORE]);
	set_waits(result->after, &compare->waits[ACCOUNT_AFTER]);
	result->verdict = verdict_of_times(compare->waits, COMPARE_FALSE_ALARM);
	result->projects = (int64_t)compare->n_projects;
	if (result->before->pushes > 0 && result->after->pushes > 0)
		for (size_t i = 0; i < compare->n_projects; i++)
			weigh_project(compare, &compare->projects[i]);
	SORT(result->parts, result->n_parts, by_size);
	sample_free(&compare->waits[ACCOUNT_BEFORE]);
	sample_free(&compare->waits[ACCOUNT_AFTER]);
	return result;
}

bool
compare_is_valid(const void *request)
{
	const CompareInquiry *asked = request;

	return asked->window > 0 && asked->window <= WIRE_WINDOW_DAYS_MAX * MS_PER_DAY &&
	    asked->at >= 0 && asked->at < INT64_MAX / 2 && strlen(asked->commit) <= MODEL_NAME_MAX;
}

/* When a commit first ran on the default branch, or else anywhere. Returns NULL, or why not. */
static char *
find_commit(struct query *query, const struct filter_project *projects, size_t count,
    const char *commit, int64_t *at)
{
	const char *found = NULL;
	bool is_ambiguous = false;

	for (size_t i = 0; i < count; i++) {
		sqlite3_stmt *row = query_start(query,
		    "SELECT sha, coalesce(min(created) FILTER (WHERE " BRANCH_ON_DEFAULT_SQL "),"
		    " min(created)) FROM projects j CROSS JOIN pipelines ON project = j.key"
		    " WHERE j.key = ?1 AND created NOTNULL AND substr(sha, 1, length(?2)) = lower(?2)"
		    " GROUP BY sha",
		    "is", projects[i].key, commit);

		while (query_row(query, row)) {
			int64_t created = sqlite3_column_int64(row, 1);

			is_ambiguous |= found != NULL && strcmp(found, query_peek(row, 0)) != 0;
			*at = found != NULL ? LESSER(*at, created) : created;
			found = query_text(query, row, 0);
		}
	}
	if (is_ambiguous)
		return arena_printf(
		    query->arena, "several commits begin with %s; give more digits", commit);
	return found != NULL
	    ? NULL
	    : arena_printf(query->arena, "no pipeline ran for commit %s; give its date", commit);
}

void *
compare_answer(struct query *query, const void *request)
{
	const CompareInquiry *asked = request;
	Inquiry filter = INQUIRY__INIT;
	struct filter_project *projects;
	int64_t latest = 0;
	char *fault = NULL;

	filter.repos = asked->repos;
	filter.n_repos = asked->n_repos;
	filter.teams = asked->teams;
	filter.n_teams = asked->n_teams;

	size_t count = filter_projects(query, &filter, &projects);

	for (size_t i = 0; i < count; i++) {
		int64_t its_latest = load_latest(query, projects[i].key);

		latest = GREATER(latest, its_latest);
	}

	int64_t at = asked->at != 0 ? asked->at : latest + 1 - asked->window;

	if (latest == 0)
		fault = asked->n_teams > 0 ? "no such project of that team has a finished pipeline"
					   : "no project of that name has a finished pipeline";
	else if (asked->commit[0] != '\0')
		fault = find_commit(query, projects, count, asked->commit, &at);

	struct compare compare = compare_begin(query, &filter, at, asked->window);

	compare.lists_jobs = true;
	compare.result->fault = fault != NULL ? fault : "";
	for (size_t i = 0; fault == NULL && i < count; i++)
		compare_add_project(&compare, projects[i].key);
	return compare_finish(&compare);
}
