/* A workflow kept failing on the default branch. */
#include <math.h>

#include "common/base.h"
#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/failures/breaks.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/stats/thresholds.h"

struct branch {
	struct search *search;
	struct breaks breaks;
};

static const struct period_pipeline *
pipeline_at(const struct branch *branch, size_t i)
{
	return breaks_run(&branch->breaks, i);
}

static void
add_culprits(struct breaks *breaks, struct mishaps *culprits, struct breaks_streak streak)
{
	for (size_t i = streak.start; i < streak.end; i++) {
		const struct period_pipeline *pipeline = breaks_run(breaks, i);

		for (size_t k = 0; k < pipeline->n_attempts; k++)
			if (breaks_is_culprit(&pipeline->attempts[k]))
				ARENA_PUSH(&breaks->arena, culprits->attempts, culprits->count,
				    &pipeline->attempts[k]);
	}
}

/* Each red costs the time until the next verdict, or until a run passed without its failed jobs. */
static void
charge(const struct branch *branch, struct breaks_streak streak)
{
	const struct breaks *breaks = &branch->breaks;
	size_t last = LESSER(streak.end, breaks->verdicts.count - 1);
	double from = 0, end = breaks_verdict_time(pipeline_at(branch, last));
	bool holds_up = breaks->has_passed && !breaks->series->ignored;

	for (size_t i = streak.start; i < streak.end; i++) {
		const struct period_pipeline *next = breaks->bypasses[i] != NULL
		    ? breaks->bypasses[i]
		    : pipeline_at(branch, LESSER(i + 1, last));

		if (i == streak.start || breaks->bypasses[i - 1] != NULL)
			from = fmax(from, breaks_verdict_time(pipeline_at(branch, i)));

		double red = fmax(fmin(breaks_verdict_time(next), end) - from, 0);

		cost_add(branch->search, pipeline_at(branch, i), NULL,
		    (struct cost){.wait = holds_up ? red : 0, .lost = red});
		from += red;
	}
}

/* A finding of one break or several, with all but its commit and its sentences. */
static Finding *
add_finding(
    struct branch *branch, const struct breaks_streak *breaks, size_t count, const char *subject)
{
	struct search *search = branch->search;
	struct arena *arena = search->arena;
	const struct period_pipeline *first = pipeline_at(branch, breaks->start);
	Finding *finding = finding_add(search, CAUSE_BROKEN, branch->breaks.series, subject);
	struct mishaps culprits = {0};
	size_t end = breaks[count - 1].end;
	bool is_bypassed = false;

	for (size_t i = 0; i < count; i++) {
		add_culprits(&branch->breaks, &culprits, breaks[i]);
		charge(branch, breaks[i]);
	}
	cost_attach(arena, finding, cost_settle(search));
	mishap_name_jobs(search, finding, &culprits);
	mishap_name_step(search, finding, &culprits);
	finding->subject = FINDING__SUBJECT__FAILURES;
	finding->runs = finding->pipelines;
	finding->start = pipeline_at(branch, 0)->created;
	finding->time = first->created;
	finding->end = pipeline_at(branch, end - 1)->created;
	finding->ongoing = end == branch->breaks.verdicts.count &&
	    !mishap_is_gone(search->period, &culprits, first);
	finding->ended = finding->ongoing
	    ? 0
	    : pipeline_at(branch, LESSER(end, branch->breaks.verdicts.count - 1))->created;
	finding->before = rate_of(rate_tally(&branch->breaks.verdicts, 0, breaks->start));
	finding->after = 1;
	finding_show_in(search, finding, first);
	finding_add_evidence(arena, finding,
	    arena_printf(arena, "Pipelines of `%s` that failed", first->ref), EVIDENCE__UNIT__RATE,
	    finding->before, finding->after, &branch->breaks.verdicts, search->period->times);
	finding->detail = finding->n_jobs == 0
	    ? "No job failed, so the pipeline's own definition may be at fault."
	    : arena_printf(arena, "What failed: %s%s.",
		  finding_name_words(arena, finding->jobs, finding->n_jobs),
		  finding->failed_step[0] != '\0'
		      ? arena_printf(arena, ", at step `%s`", finding->failed_step)
		      : "");
	if (end == branch->breaks.verdicts.count && !finding->ongoing)
		mishap_add_detail(arena, finding, "It has not passed since, but no longer runs.");
	for (size_t i = breaks->start; i < end && !is_bypassed; i++)
		is_bypassed = branch->breaks.bypasses[i] != NULL;
	if (is_bypassed)
		mishap_add_detail(
		    arena, finding, "Pipelines that passed without running it do not count.");
	return finding;
}

/* "`main`", or "The scheduled run of `nightly.yml` on `main`". */
static const char *
branch_words(const struct branch *branch)
{
	struct arena *arena = branch->search->arena;
	const char *workflow = branch->breaks.series->workflow, *ref = pipeline_at(branch, 0)->ref;

	return arena_printf(arena, "%s%s`%s`",
	    branch->breaks.origin == RUN_ORIGIN__SCHEDULE ? "The scheduled run of " : "",
	    workflow[0] != '\0' ? arena_printf(arena, "`%s` on ", workflow) : "", ref);
}

static char *
advise(const struct branch *branch, const Finding *finding, const struct period_pipeline *good,
    const struct period_pipeline *first)
{
	struct arena *arena = branch->search->arena;

	if (!finding->ongoing)
		return "It is over. To shorten the next break, run what failed before each "
		       "merge, and revert first when the branch turns red.";

	const char *log = mishap_log_words(arena, finding);

	if (good == NULL)
		return arena_printf(
		    arena, "No pass is on record, so the cause may be older. Start from %s.", log);
	if (finding->sha[0] == '\0')
		return arena_printf(arena,
		    "%s, so look in %s for what changed outside it: an image, a dependency, a secret or a service.",
		    good->sha == first->sha ? "The same commit passed before"
					    : "The last good commit has failed in that job too",
		    log);
	if (!finding_is_sure(finding))
		return arena_printf(arena,
		    "Start from %s. Any commit since the last pass may be the "
		    "cause, or something outside the code.",
		    log);
	return arena_printf(arena, "Revert or fix %s. The first failure is in %s.",
	    finding_commit_words(arena, finding), log);
}

/*
 * Where reds are common, the streak's first may be an unrelated failure, and the break the next.
 * Where different jobs failed in turn, it may be any of them.
 */
static struct blame
blame_of(const struct branch *branch, const struct breaks_streak *streak,
    const struct period_pipeline *good, bool is_mixed)
{
	double others = branch->breaks.onsets.hits - 1 + RATE_PRIOR_HITS;
	size_t outside = branch->breaks.verdicts.count - (streak->end - streak->start);
	double chance = 1 - others / ((double)outside + RATE_PRIOR_TRIES);
	size_t latest = chance < MODEL_CONFIDENCE_SURE ? streak->start + 1 : streak->start;

	if (is_mixed) {
		latest = streak->end - 1;
		chance /= (double)(streak->end - streak->start);
	}
	return (struct blame){good, good, pipeline_at(branch, streak->start),
	    pipeline_at(branch, latest),
	    chance * (branch->breaks.origin == RUN_ORIGIN__SCHEDULE ? BROKEN_SCHEDULE_BY_CODE : 1)};
}

static void
report_break(struct branch *branch, const struct breaks_streak *streak)
{
	struct arena *arena = branch->search->arena;
	const struct period_pipeline *first = pipeline_at(branch, streak->start),
				     *good = breaks_last_good(&branch->breaks, streak);
	Finding *finding = add_finding(branch, streak, 1,
	    good != NULL ? first->id : arena_printf(arena, "first of %d", branch->breaks.origin));
	const char *since = finding_date(arena, finding->time);

	if (good == NULL) {
		since = arena_printf(arena, "at least %s", since);
	} else if (good->sha != first->sha &&
	    !breaks_good_fails_too(&branch->breaks, streak, good)) {
		finding_blame(branch->search, finding,
		    blame_of(branch, streak, good, streak->family == NULL && finding->n_jobs > 0));
		since =
		    arena_printf(arena, "%s on %s", finding_commit_words(arena, finding), since);
	}
	finding->text = finding->ongoing
	    ? arena_printf(arena, "%s is broken since %s: its last %zu pipelines failed.",
		  branch_words(branch), since, streak->end - streak->start)
	    : arena_printf(arena, "%s was broken from %s until %s: %zu pipelines in a row failed.",
		  branch_words(branch), since, finding_date(arena, finding->ended),
		  streak->end - streak->start);
	finding->advice = advise(branch, finding, good, first);
}

static void
report_earlier_breaks(struct branch *branch, const struct breaks_streak *breaks, size_t count)
{
	struct arena *arena = branch->search->arena;
	Finding *finding = add_finding(
	    branch, breaks, count, arena_printf(arena, "earlier of %d", branch->breaks.origin));

	finding->kind = FINDING__KIND__RECURRING;
	finding->text = arena_printf(arena, "%s had %zu earlier breaks, from %s until %s.",
	    branch_words(branch), count, finding_date(arena, finding->time),
	    finding_date(arena, finding->ended));
	finding->advice = advise(branch, finding, NULL, NULL);
}

static void
examine(struct search *search, const struct period_series *series, RunOrigin origin)
{
	struct branch branch = {search, {search->period, series, origin}};

	breaks_find(&branch.breaks);

	size_t count = branch.breaks.count,
	       earlier = count > BROKEN_FINDINGS_MOST ? count - BROKEN_FINDINGS_MOST + 1 : 0;

	if (earlier > 0)
		report_earlier_breaks(&branch, branch.breaks.streaks, earlier);
	for (size_t i = earlier; i < count; i++)
		report_break(&branch, &branch.breaks.streaks[i]);
	breaks_free(&branch.breaks);
}

/*
 * Schedules may run other jobs than pushes do, so a pass of one kind does not end a break of the
 * other.
 */
static void
find(struct search *search)
{
	for (size_t i = 0; i < search->period->n_series; i++) {
		examine(search, search->period->series[i], RUN_ORIGIN__BRANCH);
		examine(search, search->period->series[i], RUN_ORIGIN__SCHEDULE);
	}
}

static void
word(struct arena *arena, Finding *finding)
{
	finding->detail = arena_printf(arena, "It was red for %s of this period%s. %s",
	    text_duration(finding->lost).text,
	    finding->wait == 0 && finding->lost > 0 ? ", which held nobody up" : "",
	    finding->detail);
}

const struct cause broken_cause = {.search = find, .word = word};
