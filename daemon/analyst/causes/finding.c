#include "daemon/analyst/causes/finding.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/model.h"
#include "common/text.h"
#include "common/view/words.h"
#include "daemon/analyst/history/links.h"
#include "daemon/analyst/history/lookup.h"

#define JOBS_MAX 200
#define COMMITS_MAX 200
#define SHORT_SHA 7
#define TEST_NAME_SHOWN 120 /* bytes, in a sentence */
#define GROUPS_MAX 240 /* of runs, in the evidence */

static char *
keep(struct search *search, const char *text)
{
	return arena_strdup(search->arena, text);
}

char *
finding_id(struct arena *arena, uint32_t cause, const char *server, const char *subject)
{
	return arena_printf(
	    arena, "%016" PRIx64, table_fingerprint(LOOKUP_KEY(cause, server, "", "", subject)));
}

Finding *
finding_add(
    struct search *search, uint32_t cause, const struct period_series *series, const char *subject)
{
	Finding *finding = arena_message(search->arena, &finding__descriptor);
	struct table_key key = LOOKUP_KEY(
	    cause, series->project->server, series->project->id, series->workflow, subject);

	finding->cause = cause;
	finding->id = arena_printf(search->arena, "%016" PRIx64, table_fingerprint(key));
	finding->project = series->project->key;
	finding->server = keep(search, series->project->server);
	finding->repo = keep(search, series->project->repo);
	finding->workflow = keep(search, series->workflow);
	finding->links = arena_message(search->arena, &links__descriptor);
	finding->worse = true;
	ARENA_PUSH(search->arena, search->findings, search->n_findings, finding);
	return finding;
}

void
finding_add_job(struct search *search, Finding *finding, const struct period_job *job)
{
	if (finding->job[0] == '\0')
		finding->job = keep(search, job->name);
	if (finding->n_jobs == 0)
		finding->child = keep(search, job->place);
	finding_add_name(search->arena, finding, job->name);
}

void
finding_add_name(struct arena *arena, Finding *finding, const char *job)
{
	if (finding->n_jobs < JOBS_MAX && !model_among(finding->jobs, finding->n_jobs, job))
		ARENA_PUSH(arena, finding->jobs, finding->n_jobs, (char *)job);
}

void
finding_show_in(struct search *search, Finding *finding, const struct period_pipeline *example)
{
	finding->branch = keep(search, example->on_default ? example->ref : example->branch);
	finding->pipeline_id = keep(search, example->id);
	finding->trace_id = (ProtobufCBinaryData){example->trace_id.len,
	    arena_copy(search->arena, example->trace_id.data, example->trace_id.len)};
	finding->links->pipeline = links_to_pipeline(search->arena, example);
}

/* The branch's commits after one run, up to another, whichever workflow ran for them. */
static size_t
list_commits(struct search *search, const struct period_pipeline *after,
    const struct period_pipeline *until, char **shas)
{
	size_t count = 0;

	for (uint32_t i = after->index + 1; i <= until->index; i++) {
		const struct period_pipeline *each = search->period->pipelines[i];
		bool is_new = each->on_default && each->ref == until->ref &&
		    each->sha != after->sha &&
		    (each->push == NULL || each->push->created >= after->created);

		for (size_t k = 0; is_new && k < count; k++)
			is_new = shas[k] != each->sha;
		if (is_new && count < COMMITS_MAX)
			shas[count++] = (char *)each->sha;
	}
	return count;
}

static bool
was_pushed(const struct period *period, const struct period_pipeline *run)
{
	for (uint32_t i = run->index + 1; i-- > 0;)
		if (period->pipelines[i]->sha == run->sha &&
		    period->pipelines[i]->origin == RUN_ORIGIN__BRANCH)
			return true;
	return false;
}

bool
finding_is_sure(const Finding *finding)
{
	return finding->confidence >= MODEL_CONFIDENCE_SURE;
}

struct blame
finding_blame_of(
    const struct period *period, const struct sample *runs, const struct change *change)
{
	struct period_pipeline *const *all = period->pipelines;

	return (struct blame){all[runs[change->earliest - 1].at], all[runs[change->at - 1].at],
	    all[runs[change->at].at], all[runs[change->latest].at], change->chance,
	    change_is_gradual(change)};
}

bool
finding_may_blame(const Finding *finding, const char *sha)
{
	return finding->commits != NULL &&
	    model_among(finding->commits->seen, finding->commits->n_seen, sha);
}

void
finding_blame(struct search *search, Finding *finding, struct blame blame)
{
	const struct period_project *project = &search->period->project;
	const struct period_pipeline *likeliest = blame.likeliest, *bad = blame.bad;
	CommitRange *range = finding->commits =
	    arena_message(search->arena, &commit_range__descriptor);
	char *shas[COMMITS_MAX];
	size_t between = list_commits(search, blame.previous, likeliest, shas);

	range->is_gradual = blame.is_gradual;
	range->has_unseen = !was_pushed(search->period, likeliest);
	finding->confidence =
	    between == 0 ? 0 : blame.chance / (double)(between + (size_t)range->has_unseen);
	/* One commit may have runs on both sides of a change. */
	if (blame.good->sha != likeliest->sha)
		range->after = keep(search, blame.good->sha);
	else
		ARENA_PUSH(search->arena, range->seen, range->n_seen, keep(search, likeliest->sha));
	range->until = keep(search, bad->sha);
	for (size_t i = 0, count = list_commits(search, blame.good, bad, shas); i < count; i++)
		ARENA_PUSH(search->arena, range->seen, range->n_seen, keep(search, shas[i]));
	finding->sha = keep(search, likeliest->sha);
	finding->title = keep(search, likeliest->title);
	finding->author = keep(search, finding_is_sure(finding) ? likeliest->author : "");
	finding->links->commit = links_to_commit(search->arena, likeliest);
	finding->links->compare = links_to_changes(search->arena, project, range->after, bad->sha);
}

static void
keep_series(
    struct arena *arena, Evidence *evidence, const struct samples *samples, const int64_t *times)
{
	size_t count = LESSER(samples->count, GROUPS_MAX);

	evidence->n_times = evidence->n_values = evidence->n_weights = count;
	evidence->times = ARENA_ARRAY(arena, int64_t, count);
	evidence->values = ARENA_ARRAY(arena, float, count);
	evidence->weights = ARENA_ARRAY(arena, float, count);
	for (size_t i = 0; i < count; i++) {
		size_t start = i * samples->count / count,
		       length = (i + 1) * samples->count / count - start;
		const struct sample *group = samples->items + start;

		evidence->times[i] = times[group[length / 2].at];
		evidence->values[i] =
		    (float)(evidence->unit == EVIDENCE__UNIT__RATE ? sample_rate(group, length)
								   : sample_median(group, length));
		for (size_t k = 0; k < length; k++)
			evidence->weights[i] += group[k].weight;
	}
}

Evidence *
finding_add_evidence(struct arena *arena, Finding *finding, const char *label, Evidence__Unit unit,
    double before, double after, const struct samples *samples, const int64_t *times)
{
	Evidence *evidence = arena_message(arena, &evidence__descriptor);

	evidence->label = arena_strdup(arena, label);
	evidence->unit = unit;
	evidence->before = before;
	evidence->after = after;
	if (samples != NULL)
		keep_series(arena, evidence, samples, times);
	ARENA_PUSH(arena, finding->evidence, finding->n_evidence, evidence);
	return evidence;
}

static const char *
short_sha(struct arena *arena, const char *sha)
{
	return text_clean(arena, sha, strlen(sha), SHORT_SHA);
}

const char *
finding_commit_words(struct arena *arena, const Finding *finding)
{
	const CommitRange *range = finding->commits;
	const char *sha = short_sha(arena, finding->sha);

	if (range != NULL && range->is_gradual && range->n_seen > 1)
		return arena_printf(arena, "a gradual change over %zu commits from %s to %s",
		    range->n_seen, short_sha(arena, range->seen[0]),
		    short_sha(arena, range->until));
	if (!finding_is_sure(finding) && range != NULL && range->n_seen > 1)
		return arena_printf(arena, "one of %zu commits from %s to %s (most likely %s)",
		    range->n_seen, short_sha(arena, range->seen[0]), short_sha(arena, range->until),
		    sha);
	if (!finding_is_sure(finding))
		return arena_printf(arena, "commit %s%s", sha,
		    range != NULL && range->has_unseen ? " or an earlier one" : "");
	return finding->title[0] != '\0'
	    ? arena_printf(arena, "commit %s \"%s\"", sha, finding->title)
	    : arena_printf(arena, "commit %s", sha);
}

const char *
finding_date(struct arena *arena, int64_t unix_ms)
{
	return arena_printf(arena, "%.10s", text_time(unix_ms).text);
}

/* A backtick would end the name early, and let the rest be read as our own text. */
static const char *
quoted(struct arena *arena, const char *name)
{
	char *shown = text_clean(arena, name, strlen(name), TEST_NAME_SHOWN);

	for (char *tick = strchr(shown, '`'); tick != NULL; tick = strchr(tick, '`'))
		*tick = '\'';
	return arena_printf(arena, "`%s%s`", shown, strlen(name) > TEST_NAME_SHOWN ? "..." : "");
}

const char *
finding_test_label(struct arena *arena, const TestName *test)
{
	return test->suite[0] == '\0' || model_same(test->suite, test->name)
	    ? quoted(arena, test->name)
	    : arena_printf(
		  arena, "%s in %s", quoted(arena, test->name), quoted(arena, test->suite));
}

const char *
finding_list_words(struct arena *arena, const char *const *shown, size_t count)
{
	const char *words = count > 0 ? shown[0] : "";

	for (size_t i = 1; i < LESSER(count, FINDING_LIST_SHOWN); i++)
		words =
		    arena_printf(arena, "%s%s%s", words, i + 1 < count ? ", " : " and ", shown[i]);
	return count > FINDING_LIST_SHOWN
	    ? arena_printf(arena, "%s and %zu more", words, count - FINDING_LIST_SHOWN)
	    : words;
}

const char *
finding_name_words(struct arena *arena, char *const *names, size_t count)
{
	const char *shown[FINDING_LIST_SHOWN];

	for (size_t i = 0; i < LESSER(count, COUNT(shown)); i++)
		shown[i] = arena_printf(arena, "`%s`", names[i]);
	return finding_list_words(arena, shown, count);
}

const char *
finding_runner_words(struct arena *arena, const Finding *finding)
{
	return arena_printf(arena, "runner%s %s", text_plural((int64_t)finding->n_runners),
	    finding_name_words(arena, finding->runners, finding->n_runners));
}

const char *
finding_test_words(struct arena *arena, const Finding *finding)
{
	const char *shown[FINDING_LIST_SHOWN];

	for (size_t i = 0; i < LESSER(finding->n_tests, COUNT(shown)); i++)
		shown[i] = finding_test_label(arena, finding->tests[i]);
	return arena_printf(arena, "%s %s", finding->n_tests > 1 ? "tests" : "test",
	    finding_list_words(arena, shown, finding->n_tests));
}

char *
finding_join(struct arena *arena, const char *first, const char *second)
{
	return arena_printf(
	    arena, "%s%s%s", first, first[0] != '\0' && second[0] != '\0' ? " " : "", second);
}

static const char *
cost_words(struct arena *arena, const Finding *finding)
{
	double sign = finding->worse ? 1 : -1, wait = sign * finding->wait,
	       runner = sign * finding->runner_seconds;
	const char *verb = finding->worse ? "added" : "saved";
	const char *where = arena_printf(
	    arena, "%" PRId64 " pipeline%s", finding->pipelines, text_plural(finding->pipelines));

	if (finding->n_repos > 1)
		where = arena_printf(arena, "%s of %zu projects", where, finding->n_repos);
	if (wait < 1 && runner < 1)
		return "No cost in time stands out from the noise.";
	if (wait < 1)
		return arena_printf(arena, "It %s %s of runner time in %s, and no wait.", verb,
		    text_duration(runner).text, where);
	if (runner < 1)
		return arena_printf(
		    arena, "It %s %s of wait in %s.", verb, text_duration(wait).text, where);
	return arena_printf(arena, "It %s %s of wait and %s of runner time in %s.", verb,
	    text_duration(wait).text, text_duration(runner).text, where);
}

/* The cost has its own sign: a job may become faster by moving to costlier runners. */
static const char *
bill_words(struct arena *arena, const Finding *finding)
{
	struct view view = view_of_currency(arena, finding->currency);

	if (words_finding_cost(&view, finding)[0] == '\0')
		return "";
	return arena_printf(arena, "It %s %s %s the bill%s.", finding->cost > 0 ? "added" : "took",
	    words_money(&view, fabs(finding->cost)), finding->cost > 0 ? "to" : "off",
	    finding->unpriced_seconds != 0 ? ", not counting runners that have no price" : "");
}

void
finding_word_cost(struct arena *arena, Finding *finding)
{
	finding->detail = finding_join(arena, cost_words(arena, finding),
	    finding_join(arena, bill_words(arena, finding), finding->detail));
}
