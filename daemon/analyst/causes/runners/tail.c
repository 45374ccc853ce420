#include "daemon/analyst/causes/runners/tail.h"

#include <math.h>
#include <stdlib.h>

#include "common/text.h"
#include "daemon/analyst/causes/runners/shortage.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

/* An hour's waits: each pipeline's longest, unless a finding explains it. */
struct hour {
	int64_t first, last; /* when its pipelines were created */
	float count, hits, longest;
};

struct tail {
	const struct pool *pool;
	struct lookup by_hour; /* its records are put in order of time */
	struct samples hours; /* the share of long waits in each of them */
};

/* Of the waits from one time to before another; NaN for none. */
static double
quantile(const struct pool *pool, int64_t from, int64_t until, double share)
{
	float *seconds = NULL;
	size_t count = 0, capacity = 0;

	for (size_t q = 0; q < pool->n_queues; q++) {
		const Queue *rows = pool->queues[q]->rows;

		for (size_t i = 0; i < rows->n_created; i++)
			if (pool->queues[q]->explained[i] == 0 && rows->created[i] >= from &&
			    rows->created[i] < until)
				PUSH(seconds, count, capacity, rows->longest[i]);
	}

	double value = sample_quantile(seconds, count, share);

	free(seconds);
	return value;
}

/* The shortest wait that counts as far above this one. */
static double
far_above(double seconds)
{
	return fmax(SHORTAGE_SURGE_FACTOR * seconds, seconds + SHORTAGE_SURGE_SECONDS);
}

static void
add_wait(struct tail *tail, int64_t time, float seconds, double bar)
{
	struct hour *hour = lookup_record(
	    &tail->by_hour, (struct table_key){(uint64_t)(time / MS_PER_HOUR)}, sizeof(*hour));

	hour->first = hour->count++ == 0 ? time : LESSER(hour->first, time);
	hour->last = GREATER(hour->last, time);
	hour->hits += seconds >= bar;
	hour->longest = GREATER(hour->longest, seconds);
}

static const struct hour *
hour_at(const struct tail *tail, size_t index)
{
	return tail->by_hour.records[index];
}

static int
by_time(const void *a, const void *b)
{
	return sample_by_time(*(void *const *)a, *(void *const *)b);
}

static void
list_hours(struct tail *tail, double bar)
{
	for (size_t q = 0; q < tail->pool->n_queues; q++) {
		const struct pool_queue *queue = tail->pool->queues[q];

		for (size_t i = 0; i < queue->rows->n_created; i++)
			if (queue->explained[i] == 0)
				add_wait(
				    tail, queue->rows->created[i], queue->rows->longest[i], bar);
	}
	SORT(tail->by_hour.records, tail->by_hour.count, by_time);
	for (uint32_t i = 0; i < tail->by_hour.count; i++)
		sample_add(&tail->hours,
		    (struct sample){i, hour_at(tail, i)->hits / hour_at(tail, i)->count,
			LESSER(hour_at(tail, i)->count, TAIL_HOUR_WEIGHT)});
}

static size_t
days_above(const struct tail *tail, size_t start, size_t end, double bar)
{
	size_t days = 0;
	int64_t last = INT64_MIN;

	for (size_t i = start; i < end; i++)
		if (hour_at(tail, i)->longest >= bar &&
		    hour_at(tail, i)->first / MS_PER_DAY != last) {
			last = hour_at(tail, i)->first / MS_PER_DAY;
			days++;
		}
	return days;
}

static void
describe(struct pool *pool, Finding *finding, double median)
{
	struct arena *arena = pool->joint->arena;

	finding->what =
	    arena_printf(arena, "for %s rose from %s to %s at the 95th percentile on %s%s.",
		pool->words, text_duration(finding->before).text,
		text_duration(finding->after).text, finding_date(arena, finding->time),
		finding->ongoing
		    ? ""
		    : arena_printf(arena, ", until %s", finding_date(arena, finding->end)));
	finding->detail =
	    arena_printf(arena, "The median was %s, so the runners fell short only at the peaks.",
		text_duration(median).text);
	finding->advice = shortage_advice(finding);
}

static void
add_finding(struct pool *pool, const struct tail *tail, const struct change *rise)
{
	struct pool_window window = {hour_at(tail, rise->start)->first,
	    rise->end == tail->hours.count ? INT64_MAX : hour_at(tail, rise->end)->first,
	    hour_at(tail, rise->at)->first};
	double waits[2] = {quantile(pool, window.start, window.judged_from, TAIL_QUANTILE),
	    quantile(pool, window.judged_from, window.end, TAIL_QUANTILE)};
	double median = quantile(pool, window.judged_from, window.end, 0.5);

	if (waits[1] < far_above(waits[0]) ||
	    days_above(tail, rise->start, rise->at, 0) < TAIL_DAYS ||
	    days_above(tail, rise->at, rise->end, far_above(waits[0])) < TAIL_DAYS ||
	    !pool_compare(pool, window, true, (struct pool_least){.of_mean = true}, (double[2]){0}))
		return;

	Finding *finding =
	    pool_add_finding(pool, finding_date(pool->joint->arena, window.judged_from), window,
		hour_at(tail, rise->end - 1)->last, waits);

	if (finding != NULL)
		describe(pool, finding, median);
}

void
tail_find(struct pool *pool, size_t searched)
{
	struct tail tail = {pool};
	double bar = far_above(quantile(pool, INT64_MIN, INT64_MAX, 0.5));

	if (quantile(pool, INT64_MIN, INT64_MAX, 1) >= bar)
		list_hours(&tail, bar);
	if (tail.by_hour.count > 0) {
		struct change rise =
		    rate_latest_episode(&tail.hours, SHORTAGE_FALSE_ALARM / (double)searched).rise;

		if (rise.at > rise.start && rise.end > rise.at)
			add_finding(pool, &tail, &rise);
	}
	sample_free(&tail.hours);
	lookup_free(&tail.by_hour);
}
