#include "daemon/analyst/report/observations.h"

#include <math.h>
#include <stdlib.h>

/* Observations of one time that follow each other. */
struct observation_moment {
	int64_t time;
	uint32_t first, count;
};

#define BIT(figure) (1U << (figure))
#define RATES \
	(BIT(FIGURE_CACHE) | BIT(FIGURE_RETRIES) | BIT(FIGURE_SUCCESS) | \
	    BIT(FIGURE_PIPELINE_SUCCESS))
#define BY_KIND (BIT(FIGURE_DURATION) | BIT(FIGURE_PIPELINE_PASSED) | BIT(FIGURE_PUSH_WAIT))
#define AHEAD 8 /* moments; they lie all over the memory, so it is asked for early */

/* The figures that it has a value for. */
static unsigned
figures_of(struct observation seen)
{
	unsigned ended = seen.passed | seen.failed, timed = !isnan(seen.value);

	if (seen.type == OBSERVED_ATTEMPT)
		return BIT(FIGURE_RETRIES) | ended << FIGURE_SUCCESS |
		    (timed & seen.passed) << FIGURE_DURATION |
		    (unsigned)!isnan(seen.queued) << FIGURE_QUEUE;
	if (seen.type == OBSERVED_PIPELINE)
		return ended << FIGURE_PIPELINE_SUCCESS | timed << FIGURE_PIPELINE_ANY |
		    (timed & (seen.passed | seen.blocked)) << FIGURE_PIPELINE_PASSED;
	if (seen.type == OBSERVED_LOOKUPS)
		return timed << FIGURE_CACHE;
	return (timed & seen.passed)
	    << (seen.type == OBSERVED_STEP ? FIGURE_DURATION : FIGURE_PUSH_WAIT);
}

void
observations_add_source(struct observations *all, struct observation_source *source)
{
	source->index = (uint32_t)all->n_sources;
	ARENA_PUSH(&all->arena, all->sources, all->n_sources, source);
}

void
observations_add(struct observations *all, int64_t time, struct observation observation)
{
	all->overflowed |= all->count + all->n_moments >= OBSERVATIONS_MAX;
	if (all->overflowed)
		return;
	if (all->n_moments == 0 || all->moments[all->n_moments - 1].time != time)
		PUSH(all->moments, all->n_moments, all->moments_capacity,
		    ((struct observation_moment){time, (uint32_t)all->count}));
	PUSH(all->items, all->count, all->capacity, observation);
	all->moments[all->n_moments - 1].count++;
	for (unsigned left = figures_of(observation); left != 0; left &= left - 1)
		all->sources[observation.source]->counts[__builtin_ctz(left)]++;
}

static void
feed(struct observation_source *source, struct observation seen, unsigned figures, size_t slice)
{
	struct measure *measures = source->figures->in_hand;

	if (figures & BIT(FIGURE_QUEUE))
		measure_add_time(&measures[FIGURE_QUEUE], slice, seen.queued, NULL);
	if (figures & BIT(FIGURE_RETRIES))
		measure_add_rate(&measures[FIGURE_RETRIES], slice, (float)seen.retry, 1);
	if (figures & BIT(FIGURE_SUCCESS))
		measure_add_rate(&measures[FIGURE_SUCCESS], slice, (float)seen.passed, 1);
	if (figures & BIT(FIGURE_CACHE))
		measure_add_rate(&measures[FIGURE_CACHE], slice, seen.value, seen.lookups);
	if (figures & BIT(FIGURE_PIPELINE_SUCCESS))
		measure_add_rate(&measures[FIGURE_PIPELINE_SUCCESS], slice, (float)seen.passed, 1);
	if (figures & BIT(FIGURE_PIPELINE_ANY))
		measure_add_time(&measures[FIGURE_PIPELINE_ANY], slice, seen.value, NULL);
	/* An observation has one of these at most. */
	if (figures & BY_KIND)
		measure_add_time(
		    &measures[__builtin_ctz(figures & BY_KIND)], slice, seen.value, &source->kind);
}

static void
feed_all(const struct observations *all, const Report *report, unsigned wanted)
{
	for (size_t i = 0; i < all->n_moments; i++) {
		const struct observation_moment *moment = &all->moments[i];
		size_t slice = measure_slice(report, moment->time, MEASURE_POINTS);

		if (i + AHEAD < all->n_moments) {
			__builtin_prefetch(&all->items[moment[AHEAD].first]);
			__builtin_prefetch(
			    &all->items[moment[AHEAD].first + moment[AHEAD].count - 1]);
		}
		for (uint32_t k = 0; k < moment->count; k++) {
			struct observation seen = all->items[moment->first + k];
			unsigned figures = figures_of(seen) & wanted;

			for (struct observation_source *source = all->sources[seen.source];
			     source != NULL && figures != 0; source = source->also)
				if (source->figures->in_hand != NULL)
					feed(source, seen, figures, slice);
		}
	}
}

static int
by_time(const void *a, const void *b)
{
	const struct observation_moment *x = a, *y = b;

	return x->time != y->time ? ORDER(x->time, y->time) : ORDER(x->first, y->first);
}

void
observations_measure(struct arena *arena, struct observations *all, const Report *report,
    struct figures **wanted, size_t count)
{
	/* A pass keeps the times that it measures, so queues and durations take turns. */
	static const unsigned passes[] = {BIT(FIGURE_DURATION), ~BIT(FIGURE_DURATION)};

	for (size_t i = 0; i < count; i++) {
		wanted[i]->in_hand = ARENA_ARRAY(&all->arena, struct measure, FIGURES);
		for (enum figure figure = 0; figure < FIGURES; figure++)
			wanted[i]->in_hand[figure].is_rate = (RATES & BIT(figure)) != 0;
	}
	for (size_t i = 0; i < all->n_sources; i++)
		for (const struct observation_source *each = all->sources[i]; each != NULL;
		     each = each->also)
			for (size_t figure = 0; figure < FIGURES && each->figures->in_hand != NULL;
			     figure++)
				each->figures->in_hand[figure].count +=
				    all->sources[i]->counts[figure];
	SORT(all->moments, all->n_moments, by_time);
	for (size_t pass = 0; pass < COUNT(passes); pass++) {
		feed_all(all, report, passes[pass]);
		for (size_t i = 0; i < count; i++)
			for (enum figure figure = 0; figure < FIGURES; figure++)
				if (passes[pass] & BIT(figure))
					wanted[i]->of[figure] =
					    measure_finish(arena, &wanted[i]->in_hand[figure]);
	}
}

void
observations_free(struct observations *all)
{
	free(all->items);
	free(all->moments);
	arena_free(&all->arena);
}
