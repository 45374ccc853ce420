/*
 * In a pool of N, the k-th job to start cannot do so before the (k - N)-th to end. So each wait has
 * two parts: the time without a free runner, up to that end, and a delay after it. A peak of
 * concurrent jobs is taken as the pool's size if, with that size, the long waits have only an
 * ordinary delay left.
 */
#include "daemon/analyst/capacity/occupancy.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/analyst/causes/runners/outage.h"
#include "daemon/analyst/causes/runners/pool.h"
#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

#define HOUR 3600.0
#define INTERVALS_MAX 64

struct interval {
	double from;
	uint32_t peak;
	bool full;
};

static int
by_start(const void *a, const void *b)
{
	const struct task *x = *(struct task *const *)a, *y = *(struct task *const *)b;

	return x->started != y->started ? ORDER(x->started, y->started) : ORDER(x, y);
}

static int
by_time(const void *a, const void *b)
{
	return ORDER(*(const double *)a, *(const double *)b);
}

static double
queued(const struct task *task)
{
	return task->started - task->ready;
}

static bool
counts(const struct occupancy *occupancy, const struct task *task)
{
	return task->counts && task->ready >= occupancy->since;
}

static double
lack_of(const struct occupancy *occupancy, size_t k, uint32_t size)
{
	const struct task *task = occupancy->starts[k];

	return k < size ? 0 : fmin(fmax(occupancy->ends[k - size] - task->ready, 0), queued(task));
}

double
occupancy_queue(const struct occupancy *occupancy, double least, double share, size_t *count)
{
	float *waits = base_calloc(occupancy->count + 1, sizeof(float));

	*count = 0;
	for (size_t k = 0; k < occupancy->count; k++)
		if (counts(occupancy, occupancy->starts[k]) &&
		    queued(occupancy->starts[k]) >= least)
			waits[(*count)++] = (float)queued(occupancy->starts[k]);

	double quantile = sample_quantile(waits, *count, share);

	free(waits);
	return quantile;
}

static struct interval
interval_of(const struct occupancy *occupancy, size_t first, size_t end, double from)
{
	struct interval interval = {from};
	size_t waits = 0, explained = 0;

	for (size_t k = first; k < end; k++)
		interval.peak = GREATER(interval.peak, occupancy->at_once[k]);
	for (size_t k = first; k < end; k++) {
		double wait = queued(occupancy->starts[k]),
		       delay = wait - lack_of(occupancy, k, interval.peak);

		if (wait <= occupancy->ordinary)
			continue;
		waits++;
		explained += delay <= fmin(occupancy->ordinary, wait / 2);
	}
	interval.full = explained >= CAPACITY_FULL_WAITS && 2 * explained >= waits;
	return interval;
}

/* Lists the intervals in which jobs started, latest first. */
static size_t
list_intervals(const struct occupancy *occupancy, struct interval intervals[INTERVALS_MAX])
{
	double last = occupancy->starts[occupancy->count - 1]->started,
	       span = last - occupancy->starts[0]->started,
	       length = fmin(fmax(span / CAPACITY_INTERVALS, HOUR), 24 * HOUR);
	size_t count = 0;

	for (size_t end = occupancy->count, first; end > 0 && count < INTERVALS_MAX; end = first) {
		double from = last -
		    length * (floor((last - occupancy->starts[end - 1]->started) / length) + 1);

		BISECT(first, end - 1, occupancy->starts[first]->started > from);
		intervals[count++] = interval_of(occupancy, first, end, from);
	}
	return count;
}

/* One extra job, once, does not mean a larger pool: a lost runner's job seems to keep running. */
static bool
is_ceiling(const struct interval *intervals, size_t count, uint32_t size)
{
	size_t full = 0, excess = 0;

	for (size_t i = 0; i < count; i++) {
		full += intervals[i].full && intervals[i].peak == size;
		excess += GREATER(intervals[i].peak, size) - size;
	}
	return full >= CAPACITY_FULL_INTERVALS && excess <= 1;
}

/* Since when the pool has had the size that it has in the interval `known`; 0 if it always had. */
static double
same_since(const struct interval *intervals, size_t count, size_t known)
{
	uint32_t size = intervals[known].peak;
	size_t against = 0;

	for (size_t i = known + 1; i < count; i++) {
		if (intervals[i].full && intervals[i].peak == size) {
			known = i;
			against = 0;
		}
		against +=
		    intervals[i].peak > size || (intervals[i].full && intervals[i].peak < size);
		if (against > 1 || intervals[i].peak > size + 1)
			return intervals[known].from;
	}
	return 0;
}

static void
find_size(struct occupancy *occupancy)
{
	struct interval intervals[INTERVALS_MAX];
	size_t count = list_intervals(occupancy, intervals);

	for (size_t i = 0; i < count; i++)
		if (intervals[i].full && is_ceiling(intervals, i + 1, intervals[i].peak)) {
			occupancy->size = intervals[i].peak;
			occupancy->since = fmax(occupancy->since, same_since(intervals, count, i));
			return;
		}
	/*
	 * The pool may have grown beyond an earlier size. Then the waits of that time no longer
	 * count.
	 */
	for (size_t latest = 1; latest < count; latest++)
		for (size_t i = latest; intervals[latest].full && i < count; i++)
			if (is_ceiling(
				intervals + latest, i + 1 - latest, intervals[latest].peak)) {
				occupancy->since = intervals[GREATER(latest, 2) - 2].from;
				return;
			}
}

static void
count_runners(struct occupancy *occupancy)
{
	const struct lookup *named = &occupancy->workload->runners;
	size_t first, steady_jobs = 0;

	BISECT(first, occupancy->count, occupancy->starts[first]->started >= occupancy->since);
	for (size_t k = first; k < occupancy->count; k++) {
		const struct task *task = occupancy->starts[k];
		struct workload_runner *work = task->runner;

		occupancy->peak = GREATER(occupancy->peak, occupancy->at_once[k]);
		if (work == NULL)
			continue;
		occupancy->several_slots |= work->busy_until > task->started + CAPACITY_SECONDS;
		*work = (struct workload_runner){work->jobs == 0 ? k : work->first, k,
		    work->jobs + 1, fmax(work->busy_until, task->finished)};
	}

	size_t count = occupancy->count - first;

	for (size_t i = 0; i < named->count; i++) {
		const struct workload_runner *work = named->records[i];

		if (work->first < first + count / 3 && work->last >= first + count * 2 / 3) {
			occupancy->steady++;
			steady_jobs += work->jobs;
		}
	}
	if ((double)steady_jobs < CAPACITY_STEADY_SHARE * (double)count)
		occupancy->steady = 0;
}

struct occupancy
occupancy_of(struct workload *workload)
{
	struct occupancy all = {workload, .since = (double)workload->since / 1000};
	size_t known;

	for (size_t i = 0; i < workload->n_tasks; i++)
		if (workload->tasks[i].ran)
			ARENA_PUSH(&workload->arena, all.starts, all.count, &workload->tasks[i]);
	if (all.count == 0)
		return all;
	all.ends = ARENA_ARRAY(&workload->arena, double, all.count);
	all.at_once = ARENA_ARRAY(&workload->arena, uint32_t, all.count);
	for (size_t k = 0; k < all.count; k++)
		all.ends[k] = all.starts[k]->finished;
	SORT(all.starts, all.count, by_start);
	SORT(all.ends, all.count, by_time);
	for (size_t k = 0, ended = 0; k < all.count; k++) {
		while (ended < k && all.ends[ended] <= all.starts[k]->started + PERIOD_SLACK)
			ended++;
		all.at_once[k] = (uint32_t)(k + 1 - ended);
	}
	all.ordinary =
	    2 * occupancy_queue(&all, 0, CAPACITY_PROMPT_QUANTILE, &known) + CAPACITY_SECONDS;
	if (known > 0)
		find_size(&all);
	count_runners(&all);
	return all;
}

/*
 * Whether most jobs are queued in hours of the day that have at least half the average rate of long
 * waits.
 */
static bool
is_all_day(const struct occupancy *occupancy, size_t slow, size_t all)
{
	size_t jobs[POOL_DAY] = {0}, waits[POOL_DAY] = {0}, covered = 0;

	for (size_t k = 0; k < occupancy->count; k++) {
		const struct task *task = occupancy->starts[k];
		int64_t hour = pool_hour_of((int64_t)(1000 * task->ready)) % POOL_DAY;

		jobs[hour] += counts(occupancy, task);
		waits[hour] += counts(occupancy, task) && queued(task) >= CAPACITY_SECONDS;
	}
	for (size_t hour = 0; hour < POOL_DAY; hour++)
		covered += 2 * waits[hour] * all >= slow * jobs[hour] ? jobs[hour] : 0;
	return (double)covered >= CAPACITY_ALL_DAY_SHARE * (double)all;
}

enum occupancy_waits
occupancy_waits(const struct occupancy *occupancy)
{
	size_t slow, all = 0, alone = 0, slow_alone = 0;
	double low = occupancy_queue(occupancy, CAPACITY_SECONDS, 0.25, &slow),
	       high = occupancy_queue(occupancy, CAPACITY_SECONDS, 0.9, &slow);

	for (size_t k = 0; k < occupancy->count; k++) {
		const struct task *task = occupancy->starts[k];
		bool found_idle = lack_of(occupancy, k, 1) == 0;

		if (!counts(occupancy, task))
			continue;
		all++;
		alone += found_idle;
		slow_alone += found_idle && queued(task) >= CAPACITY_SECONDS;
	}
	/* In a class that is never idle, most of the jobs must wait. */
	if (alone > 0 ? 2 * slow_alone * all < slow * alone : 2 * slow < all)
		return OCCUPANCY_IRREGULAR;
	if (!is_all_day(occupancy, slow, all))
		return OCCUPANCY_SOME_HOURS;
	return high <= CAPACITY_ALIKE_FACTOR * low && !outage_is_long(high) ? OCCUPANCY_START_UP
									    : OCCUPANCY_IRREGULAR;
}

/*
 * Picks a delay by a hash of the task: repeatable, and unrelated to any pattern in the pipelines.
 */
static float
borrow(const float *delays, size_t count, size_t task)
{
	return count > 0 ? delays[(task * UINT64_C(0x9e3779b97f4a7c15) >> 32) % count] : 0;
}

/* Only one of a task's two delays was observed. The other is borrowed from another task. */
static void
lend_delays(struct workload *workload, float *delays[2], const size_t counts[2], float longest)
{
	size_t of_handover = counts[1] > 0;

	for (size_t i = 0; i < workload->n_tasks; i++) {
		struct task *task = &workload->tasks[i];
		float own = fmaxf(task->start_up, task->handover);

		if (!task->ran || isnan(task->start_up))
			task->start_up = borrow(delays[0], counts[0], i);
		if (!task->ran || isnan(task->handover))
			task->handover = borrow(delays[of_handover], counts[of_handover], i);
		/*
		 * Any delay beyond a runner's start-up time kept no runner busy, so it is a pause.
		 */
		task->pause += fmaxf(own - longest, 0);
		task->start_up = fminf(task->start_up, longest);
		task->handover = fminf(task->handover, longest);
	}
}

size_t
occupancy_explain(struct occupancy *occupancy, uint32_t size)
{
	struct arena *arena = &occupancy->workload->arena;
	float *delays[2] = {ARENA_ARRAY(arena, float, occupancy->count),
	    ARENA_ARRAY(arena, float, occupancy->count)};
	size_t n_delays[2] = {0}, held = 0;
	bool recovers = false; /* after an outage, until a job finds a free runner */

	for (size_t k = 0; k < occupancy->count; k++) {
		struct task *task = occupancy->starts[k];
		double lack = lack_of(occupancy, k, size), delay = queued(task) - lack;
		bool waited = lack > 0;

		if (outage_is_long(delay))
			recovers |= occupancy->at_once[k] == 1;
		else
			recovers &= waited;
		if (task->ready < occupancy->since || outage_is_long(delay) || recovers) {
			held += counts(occupancy, task);
			task->counts = false;
			task->pause = (float)queued(task);
			continue;
		}
		task->start_up = waited ? NAN : (float)delay;
		task->handover = waited ? (float)delay : NAN;
		delays[waited][n_delays[waited]++] = (float)delay;
	}

	/* A quantile shuffles its values at random, and borrow() needs them in their order. */
	float *copy = arena_copy(arena, delays[0], n_delays[0] * sizeof(float));

	lend_delays(occupancy->workload, delays, n_delays,
	    (float)fmax(occupancy->ordinary, sample_quantile(copy, n_delays[0], 0.9)));
	return held;
}
