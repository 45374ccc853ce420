#include "common/view/agenda.h"
#include "common/cause.h"

#include <math.h>
#include <string.h>

/* To be listed first, an item must save this share of its project's wait, and this many seconds. */
#define WORTH_SHARE 0.01
#define WORTH_IN_ALL 60
#define WORTH_IN_EACH 5
/* A what-if is out of date if a problem that has ended cost this share of its saving. */
#define STALE_SHARE 0.25

#define CAUSE(name) (1U << CAUSE_##name)

static bool
same(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static double
project_wait(const Report *report, const Finding *finding)
{
	for (size_t i = 0; i < report->n_breakdowns; i++) {
		const Breakdown *each = report->breakdowns[i];

		if (same(each->repo, finding->repo) && same(each->server, finding->server))
			return each->wait * (double)each->pushes;
	}
	return 0;
}

static bool
is_pressing(const Report *report, const Finding *finding)
{
	if (!finding->worse || !finding->ongoing || finding->muted)
		return false;
	return finding->cause == CAUSE_BROKEN ||
	    (finding->wait >= WORTH_IN_ALL &&
		finding->wait >= WORTH_SHARE * project_wait(report, finding));
}

static bool
names_job(const Finding *finding, const char *job)
{
	bool named = same(finding->job, job);

	for (size_t i = 0; i < finding->n_jobs; i++)
		named |= same(finding->jobs[i], job);
	return named;
}

static bool
names_repo(const Finding *finding, const char *repo)
{
	bool named = same(finding->repo, repo);

	for (size_t i = 0; i < finding->n_repos; i++)
		named |= same(finding->repos[i], repo);
	return named;
}

bool
agenda_repeats(const WhatIf *what_if, const Finding *finding)
{
	static const unsigned cured_by[] = {
	    [WHAT_IF__ACTION__HALVE] = CAUSE(SLOWER) | CAUSE(SHAPE) | CAUSE(CACHE),
	    [WHAT_IF__ACTION__CACHE] = CAUSE(CACHE),
	    [WHAT_IF__ACTION__NO_FLAKES] = CAUSE(FLAKY),
	    [WHAT_IF__ACTION__NO_QUEUE] = CAUSE(RUNNERS),
	    [WHAT_IF__ACTION__REBALANCE] = CAUSE(SLOWER)};

	return names_repo(finding, what_if->repo) && same(finding->server, what_if->server) &&
	    (cured_by[what_if->action] & 1U << finding->cause) != 0 &&
	    (what_if->job[0] == '\0' ? same(finding->part, what_if->runner_class)
				     : names_job(finding, what_if->job));
}

static bool
covers(const struct agenda_item *item, const WhatIf *what_if)
{
	const WhatIf *other = item->what_if;

	if (item->finding != NULL)
		return agenda_repeats(what_if, item->finding);
	return same(other->repo, what_if->repo) && same(other->server, what_if->server) &&
	    same(other->job, what_if->job) && same(other->runner_class, what_if->runner_class);
}

static bool
is_stale(const Report *report, const WhatIf *what_if)
{
	for (size_t i = 0; i < report->n_findings; i++) {
		const Finding *finding = report->findings[i];

		if (finding->worse && !finding->ongoing && agenda_repeats(what_if, finding) &&
		    finding->wait >= STALE_SHARE * what_if->saves_total)
			return true;
	}
	return false;
}

static bool
is_worth_adding(const struct agenda *agenda, const Report *report, const WhatIf *what_if)
{
	for (size_t i = 0; i < agenda->n_first; i++)
		if (covers(&agenda->items[i], what_if))
			return false;
	return !what_if->muted && !is_stale(report, what_if) && what_if->saves >= WORTH_IN_EACH &&
	    what_if->saves >= WORTH_SHARE * what_if->wait;
}

static bool
is_first(const struct agenda *agenda, const Finding *finding)
{
	for (size_t i = 0; i < agenda->n_first; i++)
		if (agenda->items[i].finding == finding)
			return true;
	return false;
}

/*
 * A broken branch stops everyone, and so comes first whatever it has cost so far. Halving a job has
 * no known remedy, and so comes last.
 */
static double
total_saving(const struct agenda_item *item)
{
	if (item->finding == NULL)
		return item->what_if->action == WHAT_IF__ACTION__HALVE ? 0
								       : item->what_if->saves_total;
	return item->finding->cause == CAUSE_BROKEN && item->finding->wait > 0
	    ? INFINITY
	    : item->finding->wait;
}

/* Inserts the item after those that save at least as much. */
static void
put_first(struct agenda *agenda, struct agenda_item item)
{
	size_t at = agenda->n_first++;

	for (; at > 0 && total_saving(&agenda->items[at - 1]) < total_saving(&item); at--)
		agenda->items[at] = agenda->items[at - 1];
	agenda->items[at] = item;
}

struct agenda
agenda_make(const struct view *view, size_t what_ifs, size_t breakdowns)
{
	const Report *report = view->report;
	struct agenda agenda = {
	    .items = ARENA_ARRAY(view->arena, struct agenda_item, AGENDA_FIRST + view->limit),
	    .what_ifs = ARENA_ARRAY(view->arena, const WhatIf *, what_ifs),
	    .findings_left_out = report->findings_left_out,
	    .n_breakdowns = LESSER(report->n_breakdowns, breakdowns),
	    .n_rows = LESSER(report->n_rows, view->limit)};

	for (size_t i = 0; i < report->n_findings && agenda.n_first < AGENDA_FIRST; i++)
		if (is_pressing(report, report->findings[i]))
			put_first(&agenda, (struct agenda_item){.finding = report->findings[i]});
	for (size_t i = 0; i < report->n_what_ifs; i++) {
		if (agenda.n_first < AGENDA_FIRST &&
		    is_worth_adding(&agenda, report, report->what_ifs[i]))
			put_first(&agenda, (struct agenda_item){.what_if = report->what_ifs[i]});
		else if (agenda.n_what_ifs < what_ifs)
			agenda.what_ifs[agenda.n_what_ifs++] = report->what_ifs[i];
		else
			agenda.what_ifs_left_out++;
	}
	agenda.n_items = agenda.n_first;
	for (size_t i = 0; i < report->n_findings; i++) {
		if (is_first(&agenda, report->findings[i]))
			continue;
		if (agenda.n_items - agenda.n_first < view->limit)
			agenda.items[agenda.n_items++].finding = report->findings[i];
		else
			agenda.findings_left_out++;
	}
	agenda.breakdowns_left_out =
	    report->breakdowns_left_out + (int64_t)(report->n_breakdowns - agenda.n_breakdowns);
	agenda.rows_left_out = report->rows_left_out + (int64_t)(report->n_rows - agenda.n_rows);
	return agenda;
}
