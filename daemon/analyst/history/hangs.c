#include "daemon/analyst/history/hangs.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/base.h"
#include "daemon/analyst/history/period.h"
#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

#define TIMEOUT_LEAST 60 /* seconds; timeouts are set in minutes */

/* An attempt that may have run into a timeout. */
struct stop {
	struct period_attempt *attempt;
	float seconds;
	bool is_far; /* far longer than its job's passes */
};

struct stops {
	struct arena arena;
	struct stop *items;
	size_t count;
	size_t unexplained; /* those that were not superseded */
};

double
hangs_passing_time(const struct period_job *job, double share)
{
	float *times = base_realloc(NULL, job->n_attempts * sizeof(float));
	size_t count = 0;

	for (size_t i = 0; i < job->n_attempts; i++)
		if (job->attempts[i]->result == RESULT__SUCCESS && job->attempts[i]->ran)
			times[count++] = period_ran(job->attempts[i]);

	double time = sample_quantile(times, count, share);

	free(times);
	return time;
}

static bool
stopped_unexplained(const struct period_attempt *attempt)
{
	if (!attempt->ran || attempt->trigger)
		return false;
	return attempt->result == RESULT__CANCELLATION ||
	    (attempt->result == RESULT__FAILURE && attempt->failure_reason[0] == '\0');
}

/*
 * Without a pass to compare with, a job is overlong only where no other job's failure
 * stopped it.
 */
static void
gather_stops(struct stops *stops, const struct period_job *job)
{
	double overlong = -1;

	for (size_t i = 0; i < job->n_attempts; i++) {
		struct period_attempt *attempt = job->attempts[i];
		float seconds = period_ran(attempt);

		attempt->hung =
		    attempt->result == RESULT__TIMEOUT && attempt->ran && !attempt->trigger;
		if (!stopped_unexplained(attempt) || seconds < TIMEOUT_LEAST)
			continue;
		if (overlong < 0)
			overlong = hangs_passing_time(job, HANGS_OVERLONG_SHARE);
		if (isnan(overlong) ? attempt->pipeline->result != RESULT__CANCELLATION
				    : seconds <= overlong)
			continue;
		ARENA_PUSH(&stops->arena, stops->items, stops->count,
		    ((struct stop){attempt, seconds, seconds > HANGS_PAIR_FACTOR * overlong}));
		stops->unexplained += !attempt->superseded;
	}
}

static int
by_seconds(const void *a, const void *b)
{
	return ORDER(((const struct stop *)a)->seconds, ((const struct stop *)b)->seconds);
}

/* The passes between two times that ran for longer than all of their job's hangs. */
static size_t
count_longer_passes(const struct period_job *job, int64_t from, int64_t until)
{
	float limit = 0;
	size_t count = 0;

	for (size_t i = 0; i < job->n_attempts; i++)
		if (job->attempts[i]->hung)
			limit = GREATER(limit, period_ran(job->attempts[i]));
	for (size_t i = 0; limit > 0 && i < job->n_attempts; i++) {
		const struct period_attempt *each = job->attempts[i];

		count += each->result == RESULT__SUCCESS && period_ran(each) > limit &&
		    each->finished_at > from && each->finished_at < until;
	}
	return count;
}

/*
 * A timeout lets nothing run longer. So each longer pass in the same period counts against one
 * stop.
 */
static bool
is_refuted(const struct stops *stops, const struct period_family *family)
{
	int64_t from = INT64_MAX, until = 0;
	size_t hung = 0, longer = 0;

	for (size_t i = 0; i < stops->count; i++) {
		if (stops->items[i].attempt->hung) {
			from = LESSER(from, stops->items[i].attempt->finished_at);
			until = GREATER(until, stops->items[i].attempt->finished_at);
			hung++;
		}
	}
	for (size_t i = 0; i < family->n_jobs && hung > 0; i++)
		longer += count_longer_passes(family->jobs[i], from, until);
	return longer > 0 && hung < longer + HANGS_BUNCH_LEAST;
}

/*
 * A timeout that the source does not report shows as most of the overlong stops having the same
 * duration. A stop that a newer push may have caused is no evidence of one, but counts once others
 * have shown it.
 */
static void
mark_bunches(const struct stops *stops)
{
	const struct stop *items = stops->items, *shortest = items;
	size_t rivals = stops->unexplained;

	for (size_t start = 0, end = 0, marked = 0, count = 0; start < stops->count; start++) {
		for (; end < stops->count &&
		     items[end].seconds <= items[start].seconds + HANGS_BUNCH_SECONDS;
		     end++)
			count += !items[end].attempt->superseded;
		for (; shortest->seconds < HANGS_RIVAL_SHARE * items[start].seconds; shortest++)
			rivals -= !shortest->attempt->superseded;
		if (count >= GREATER(HANGS_BUNCH_LEAST, rivals / 2) ||
		    (count == 2 && stops->unexplained == 2 && items[start].is_far))
			for (marked = GREATER(marked, start); marked < end; marked++)
				items[marked].attempt->hung = true;
		count -= !items[start].attempt->superseded;
	}
}

void
hangs_mark(const struct period_family *family)
{
	struct stops stops = {0};

	for (size_t i = 0; i < family->n_jobs; i++)
		gather_stops(&stops, family->jobs[i]);
	if (stops.count > 1) {
		SORT(stops.items, stops.count, by_seconds);
		mark_bunches(&stops);
	}

	bool refuted = is_refuted(&stops, family);

	for (size_t i = 0; i < stops.count; i++) {
		struct period_attempt *attempt = stops.items[i].attempt;

		attempt->hung &= !refuted;
		attempt->superseded &= !attempt->hung;
	}
	arena_free(&stops.arena);
}
