#include "daemon/analyst/causes/runners/tail.h"

#include <math.h>

#include "common/text.h"
#include "daemon/analyst/causes/runners/shortage.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

/* A pipeline's longest wait, which no finding explains. */
struct wait {
	int64_t time;
	float seconds;
};

struct tail {
	struct arena arena;
	struct wait *waits; /* oldest first */
	size_t count;
	struct samples hours; /* the share of long waits; `at` is an index of `waits` */
};

static void
list_waits(struct tail *tail, const struct pool *pool)
{
	for (size_t q = 0; q < pool->n_queues; q++) {
		const struct pool_queue *queue = pool->queues[q];

		for (size_t i = 0; i < queue->rows->n_created; i++)
			if (queue->explained[i] == 0)
				ARENA_PUSH(&tail->arena, tail->waits, tail->count,
				    ((struct wait){
					queue->rows->created[i], queue->rows->longest[i]}));
	}
	SORT(tail->waits, tail->count, sample_by_time);
}

static double
quantile(struct tail *tail, size_t start, size_t end, double share)
{
	float *seconds = ARENA_ARRAY(&tail->arena, float, end - start);

	for (size_t i = start; i < end; i++)
		seconds[i - start] = tail->waits[i].seconds;
	return sample_quantile(seconds, end - start, share);
}

/* The shortest wait that counts as far above this one. */
static double
far_above(double seconds)
{
	return fmax(SHORTAGE_SURGE_FACTOR * seconds, seconds + SHORTAGE_SURGE_SECONDS);
}

static void
list_hours(struct tail *tail, double bar)
{
	for (size_t start = 0, end = 0; start < tail->count; start = end) {
		int64_t hour = tail->waits[start].time / MS_PER_HOUR;
		float hits = 0;

		for (; end < tail->count && tail->waits[end].time / MS_PER_HOUR == hour; end++)
			hits += tail->waits[end].seconds >= bar;
		sample_add(&tail->hours,
		    (struct sample){(uint32_t)start, hits / (float)(end - start),
			(float)LESSER(end - start, TAIL_HOUR_WEIGHT)});
	}
}

static size_t
first_wait(const struct tail *tail, size_t hour)
{
	return hour < tail->hours.count ? tail->hours.items[hour].at : tail->count;
}

static size_t
days_above(const struct tail *tail, size_t start, size_t end, double bar)
{
	size_t days = 0;
	int64_t last = INT64_MIN;

	for (size_t i = start; i < end; i++)
		if (tail->waits[i].seconds >= bar && tail->waits[i].time / MS_PER_DAY != last) {
			last = tail->waits[i].time / MS_PER_DAY;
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
add_finding(struct pool *pool, struct tail *tail, struct rate_episode episode)
{
	size_t start = first_wait(tail, episode.rise.start), at = first_wait(tail, episode.rise.at),
	       end = first_wait(tail, episode.rise.end);
	double waits[2] = {
	    quantile(tail, start, at, TAIL_QUANTILE), quantile(tail, at, end, TAIL_QUANTILE)};
	struct pool_window window = {tail->waits[start].time,
	    end == tail->count ? INT64_MAX : tail->waits[end].time, tail->waits[at].time};

	if (waits[1] < far_above(waits[0]) || days_above(tail, start, at, 0) < TAIL_DAYS ||
	    days_above(tail, at, end, far_above(waits[0])) < TAIL_DAYS ||
	    !pool_compare(pool, window, true, (struct pool_least){.of_mean = true}, (double[2]){0}))
		return;

	Finding *finding = pool_add_finding(pool, finding_date(&tail->arena, window.judged_from),
	    window, tail->waits[end - 1].time, waits);

	if (finding != NULL)
		describe(pool, finding, quantile(tail, at, end, 0.5));
}

void
tail_find(struct pool *pool, size_t searched)
{
	struct tail tail = {0};

	list_waits(&tail, pool);
	if (tail.count >= CHANGE_RUNS_LEAST)
		list_hours(&tail, far_above(quantile(&tail, 0, tail.count, 0.5)));
	if (rate_tally(&tail.hours, 0, tail.hours.count).hits > 0) {
		struct rate_episode episode =
		    rate_latest_episode(&tail.hours, SHORTAGE_FALSE_ALARM / (double)searched);

		if (episode.rise.at > episode.rise.start && episode.rise.end > episode.rise.at)
			add_finding(pool, &tail, episode);
	}
	sample_free(&tail.hours);
	arena_free(&tail.arena);
}
