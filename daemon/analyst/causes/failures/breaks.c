#include "daemon/analyst/causes/failures/breaks.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/stats/thresholds.h"

/* What a family did in one run. Of its jobs' outcomes, the greatest counts. */
enum outcome { ABSENT, PASSED, UNDECIDED, FAILED };

/* How a family appeared in the green runs so far. */
struct presence {
	size_t since, runs; /* how many there were before its first, and how many had it */
	const struct period_pipeline *last;
};

/* Red runs in a row, from a family's first failure to its last, with no pass of it between. */
struct stretch {
	struct breaks_streak streak;
	size_t mended; /* the verdict at which the family passed again; or 0 */
};

static bool
passed_at_first(const struct period_attempt *attempt)
{
	return period_first_try(attempt)->result == RESULT__SUCCESS;
}

bool
breaks_is_culprit(const struct period_attempt *attempt)
{
	return mishap_is_fatal(attempt) && !mishap_is_blameless(attempt) &&
	    (attempt->ran || attempt->trigger) && attempt->result != RESULT__ERROR &&
	    !passed_at_first(attempt);
}

double
breaks_verdict_time(const struct period_pipeline *run)
{
	return (double)run->created / 1000 + run->wait;
}

static enum outcome
outcome_of(const struct period_attempt *attempt)
{
	if (attempt->next != PERIOD_NONE || attempt->result == RESULT__SKIP)
		return ABSENT;
	if (attempt->result == RESULT__SUCCESS || passed_at_first(attempt))
		return PASSED;
	return breaks_is_culprit(attempt) ? FAILED : UNDECIDED;
}

/*
 * SUCCESS, FAILURE, or NONE for a pipeline that neither breaks nor fixes the branch. `passed` is
 * its ignore_passed().
 */
static Result
verdict_of(const struct period_pipeline *pipeline, bool passed)
{
	bool failed = model_result_failed(pipeline->result), excused = false, explained = false;

	if (!pipeline->ran || !(failed || period_passed(pipeline)))
		return RESULT__NONE;
	for (size_t i = 0; pipeline->result != RESULT__SUCCESS && i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		if (breaks_is_culprit(attempt))
			return RESULT__FAILURE;
		explained |= mishap_is_fatal(attempt);
		excused |= (mishap_is_fatal(attempt) && !passed_at_first(attempt)) ||
		    attempt->echoes ||
		    (attempt->job->ignored && model_result_failed(attempt->result) &&
			!attempt->may_fail && !passed);
	}
	if (excused)
		return RESULT__NONE;
	return explained || passed ? RESULT__SUCCESS : RESULT__FAILURE;
}

static void
note_presences(struct presence *presences, const struct period_pipeline *green, size_t greens)
{
	for (uint32_t i = 0; i < green->n_attempts; i++) {
		struct presence *own = &presences[green->attempts[i].job->family->index];

		if (own->last == green || green->attempts[i].result == RESULT__SKIP)
			continue;
		*own =
		    (struct presence){own->runs == 0 ? greens : own->since, own->runs + 1, green};
	}
}

/*
 * A pass says nothing of a failed job that it did not run, if that job has always run for only some
 * commits. Any other job that is missing was removed, which is a fix.
 */
static bool
bypasses(const struct presence *presences, size_t greens, const struct period_pipeline *green,
    const struct period_pipeline *red)
{
	for (uint32_t i = 0; i < red->n_attempts; i++) {
		const struct period_attempt *attempt = &red->attempts[i];
		const struct presence *own = &presences[attempt->job->family->index];

		if (breaks_is_culprit(attempt) && !attempt->manual && own->last != green &&
		    own->runs > 0 && own->runs < greens - own->since &&
		    !identity_is_gone(attempt->job))
			return true;
	}
	return false;
}

static void
gather_verdicts(struct breaks *breaks)
{
	const struct period_series *series = breaks->series;
	struct presence *presences =
	    ARENA_ARRAY(&breaks->arena, struct presence, series->n_families);
	const struct period_pipeline *red = NULL;
	size_t greens = 0;

	breaks->bypasses =
	    ARENA_ARRAY(&breaks->arena, const struct period_pipeline *, series->n_pipelines);
	for (size_t i = 0; i < series->n_pipelines; i++) {
		const struct period_pipeline *run = series->pipelines[i];
		bool passed = ignore_passed(run);
		Result verdict = run->on_default && run->origin == breaks->origin
		    ? verdict_of(run, passed)
		    : RESULT__NONE;

		breaks->has_passed |= passed;
		if (verdict == RESULT__NONE)
			continue;
		if (verdict == RESULT__SUCCESS) {
			note_presences(presences, run, greens);
			if (red != NULL && bypasses(presences, greens, run, red)) {
				if (breaks->bypasses[breaks->verdicts.count - 1] == NULL)
					breaks->bypasses[breaks->verdicts.count - 1] = run;
				continue;
			}
			greens++;
		}
		sample_add(
		    &breaks->verdicts, (struct sample){run->index, verdict == RESULT__FAILURE, 1});
		breaks->onsets.hits += verdict == RESULT__FAILURE && red == NULL;
		red = verdict == RESULT__FAILURE ? run : NULL;
	}
	breaks->onsets.tries = (double)greens;
}

/* `outcomes` and `open` are by family. The first is all ABSENT, before and after. */
static void
follow_families(struct breaks *breaks, size_t verdict, enum outcome *outcomes,
    struct stretch **open, struct stretch ***all, size_t *count)
{
	const struct period_pipeline *run = breaks_run(breaks, verdict);

	for (uint32_t i = 0; i < run->n_attempts; i++) {
		enum outcome *own = &outcomes[run->attempts[i].job->family->index];

		*own = GREATER(*own, outcome_of(&run->attempts[i]));
	}
	for (uint32_t i = 0; i < run->n_attempts; i++) {
		const struct period_family *family = run->attempts[i].job->family;
		struct stretch **own = &open[family->index];

		if (outcomes[family->index] == FAILED && *own == NULL) {
			*own = ARENA_ARRAY(&breaks->arena, struct stretch, 1);
			(*own)->streak = (struct breaks_streak){verdict, .family = family};
			ARENA_PUSH(&breaks->arena, *all, *count, *own);
		}
		if (outcomes[family->index] == FAILED) {
			(*own)->streak.end = verdict + 1;
		} else if (outcomes[family->index] == PASSED && *own != NULL) {
			(*own)->mended = verdict;
			*own = NULL;
		}
		outcomes[family->index] = ABSENT;
	}
}

static bool
is_beyond_chance(const struct breaks *breaks, size_t length)
{
	struct rate_tally others = {breaks->onsets.hits - 1, breaks->onsets.tries};

	return length >= BROKEN_REDS_LEAST && rate_is_streak(length, others, BROKEN_FALSE_ALARM);
}

static int
latest_and_longest_first(const void *a, const void *b)
{
	const struct breaks_streak *x = &(*(struct stretch *const *)a)->streak,
				   *y = &(*(struct stretch *const *)b)->streak;

	if (x->end != y->end)
		return ORDER(y->end, x->end);
	return x->start != y->start ? ORDER(x->start, y->start)
				    : ORDER(x->family->index, y->family->index);
}

/*
 * Reds in a row may be several breaks, or begin with an unrelated failure. Going back in time, each
 * break begins where the family that fails at its end began to.
 */
static void
divide(
    struct breaks *breaks, size_t start, size_t end, enum outcome *outcomes, struct stretch **open)
{
	struct stretch **all = NULL;
	size_t count = 0, before = breaks->count, until = end;

	memset(open, 0, breaks->series->n_families * sizeof(struct stretch *));
	for (size_t i = start; i < end; i++)
		follow_families(breaks, i, outcomes, open, &all, &count);
	SORT(all, count, latest_and_longest_first);
	for (size_t i = 0; i < count; i++) {
		struct breaks_streak streak = all[i]->streak;
		size_t last = LESSER(streak.end, until);

		if (last < streak.start + BROKEN_REDS_LEAST ||
		    (breaks->count > before && !is_beyond_chance(breaks, last - streak.start)))
			continue;
		streak.end = all[i]->mended != 0 ? LESSER(all[i]->mended, until) : until;
		until = streak.start;
		ARENA_PUSH(&breaks->arena, breaks->streaks, breaks->count, streak);
	}
	if (breaks->count == before)
		ARENA_PUSH(&breaks->arena, breaks->streaks, breaks->count,
		    ((struct breaks_streak){start, end}));
}

static int
by_start(const void *a, const void *b)
{
	const struct breaks_streak *x = a, *y = b;

	return ORDER(x->start, y->start);
}

void
breaks_find(struct breaks *breaks)
{
	size_t families = breaks->series->n_families;
	enum outcome *outcomes = ARENA_ARRAY(&breaks->arena, enum outcome, families);
	struct stretch **open = ARENA_ARRAY(&breaks->arena, struct stretch *, families);

	gather_verdicts(breaks);
	for (size_t start = 0, end = 0; start < breaks->verdicts.count; start = ++end) {
		while (end < breaks->verdicts.count && breaks->verdicts.items[end].value > 0)
			end++;
		if (is_beyond_chance(breaks, end - start))
			divide(breaks, start, end, outcomes, open);
	}
	SORT(breaks->streaks, breaks->count, by_start);
}

void
breaks_free(struct breaks *breaks)
{
	sample_free(&breaks->verdicts);
	arena_free(&breaks->arena);
}

const struct period_pipeline *
breaks_last_good(const struct breaks *breaks, const struct breaks_streak *streak)
{
	const struct period_pipeline *green = NULL;

	for (size_t i = streak->start; i-- > 0;) {
		const struct period_pipeline *run = breaks_run(breaks, i);
		enum outcome outcome = ABSENT;

		for (uint32_t k = 0; k < run->n_attempts; k++)
			if (run->attempts[k].job->family == streak->family)
				outcome = GREATER(outcome, outcome_of(&run->attempts[k]));
		if (outcome == PASSED)
			return run;
		if (green == NULL && breaks->verdicts.items[i].value == 0)
			green = run;
	}
	return green;
}

/*
 * A failure that was followed by a pass before the break was a flake. Runs of the other origin may
 * do other work, so they count only if the job has passed in them.
 */
static bool
job_fails_too(const struct period_job *job, const struct period_pipeline *good, double broke)
{
	bool passes_in[RUN_ORIGIN__OTHER + 1] = {0};
	int64_t passed = 0, failed = 0;

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *each = job->attempts[i];
		const struct period_pipeline *run = each->pipeline;

		if (!run->on_default)
			continue;
		passes_in[run->origin] |= each->result == RESULT__SUCCESS;
		if (run->sha != good->sha || !each->ran)
			continue;
		if (each->result == RESULT__SUCCESS && (double)each->finished_at <= 1000 * broke)
			passed = GREATER(passed, each->finished_at);
		else if (each->result == RESULT__FAILURE && !each->infrastructure &&
		    !each->echoes && passes_in[run->origin])
			failed = GREATER(failed, each->finished_at);
	}
	return failed > passed;
}

bool
breaks_good_fails_too(const struct breaks *breaks, const struct breaks_streak *streak,
    const struct period_pipeline *good)
{
	double broke = breaks_verdict_time(breaks_run(breaks, streak->start));

	for (size_t i = 0; streak->family != NULL && i < streak->family->n_jobs; i++)
		if (job_fails_too(streak->family->jobs[i], good, broke))
			return true;
	return false;
}
