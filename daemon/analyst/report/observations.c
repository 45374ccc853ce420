#include "daemon/analyst/report/observations.h"

#include <math.h>
#include <stdlib.h>

/* Observations of one time that follow each other. */
struct observation_moment {
	int64_t time;
	uint32_t first, count;
};

/* Where a source's observations go. The sources themselves lie too far apart to be read for each.
 */
struct route {
	struct measure *measures[2]; /* or NULL */
	struct measure_kind *kinds[2];
};

#define BIT(figure) (1U << (figure))
#define RATES \
	(BIT(FIGURE_CACHE) | BIT(FIGURE_RETRIES) | BIT(FIGURE_SUCCESS) | \
	    BIT(FIGURE_PIPELINE_SUCCESS))
#define BY_KIND (BIT(FIGURE_DURATION) | BIT(FIGURE_PIPELINE_PASSED) | BIT(FIGURE_PUSH_WAIT))
#define AHEAD 8 /* moments; they lie all over the memory, so it is asked for early */

/* The figures that it has a value for. */
static inline unsigned
figures_of(struct observation seen)
{
	unsigned type = seen.facts % OBSERVED_PASSED, timed = !isnan(seen.value),
		 passed = timed & ((seen.facts & OBSERVED_PASSED) != 0),
		 ended = (seen.facts & (OBSERVED_PASSED | OBSERVED_FAILED)) != 0;

	if (type == OBSERVED_ATTEMPT)
		return BIT(FIGURE_RETRIES) | ended << FIGURE_SUCCESS | passed << FIGURE_DURATION |
		    (unsigned)!isnan(seen.other) << FIGURE_QUEUE;
	if (type == OBSERVED_PIPELINE)
		return ended << FIGURE_PIPELINE_SUCCESS | timed << FIGURE_PIPELINE_ANY |
		    (passed | (timed & ((seen.facts & OBSERVED_BLOCKED) != 0)))
		    << FIGURE_PIPELINE_PASSED;
	if (type == OBSERVED_LOOKUPS)
		return timed << FIGURE_CACHE;
	return passed << (type == OBSERVED_STEP ? FIGURE_DURATION : FIGURE_PUSH_WAIT);
}

void
observations_add_source(struct observations *all, struct observation_source *source)
{
	source->index = (uint32_t)all->n_sources;
	ARENA_PUSH(&all->arena, all->sources, all->n_sources, source);
}

void
observations_add(struct observations *all, struct observation_source *source, int64_t time,
    uint32_t facts, float value, float other)
{
	struct observation observation = {facts + source->index * OBSERVED_SOURCE, value, other};

	all->overflowed |= all->count + all->n_moments >= OBSERVATIONS_MAX;
	if (all->overflowed)
		return;
	if (all->n_moments == 0 || all->moments[all->n_moments - 1].time != time)
		PUSH(all->moments, all->n_moments, all->moments_capacity,
		    ((struct observation_moment){time, (uint32_t)all->count}));
	PUSH(all->items, all->count, all->capacity, observation);
	all->moments[all->n_moments - 1].count++;
	for (unsigned left = figures_of(observation); left != 0; left &= left - 1)
		source->counts[__builtin_ctz(left)]++;
}

static void
feed(struct measure *measures, struct measure_kind *kind, struct observation seen, unsigned figures,
    size_t slice)
{
	if (figures & BIT(FIGURE_QUEUE))
		measure_add_time(&measures[FIGURE_QUEUE], slice, seen.other, NULL);
	if (figures & BIT(FIGURE_RETRIES))
		measure_add_rate(
		    &measures[FIGURE_RETRIES], slice, (seen.facts & OBSERVED_RETRY) != 0, 1);
	if (figures & BIT(FIGURE_SUCCESS))
		measure_add_rate(
		    &measures[FIGURE_SUCCESS], slice, (seen.facts & OBSERVED_PASSED) != 0, 1);
	if (figures & BIT(FIGURE_CACHE))
		measure_add_rate(&measures[FIGURE_CACHE], slice, seen.value, seen.other);
	if (figures & BIT(FIGURE_PIPELINE_SUCCESS))
		measure_add_rate(&measures[FIGURE_PIPELINE_SUCCESS], slice,
		    (seen.facts & OBSERVED_PASSED) != 0, 1);
	if (figures & BIT(FIGURE_PIPELINE_ANY))
		measure_add_time(&measures[FIGURE_PIPELINE_ANY], slice, seen.value, NULL);
	/* An observation has one of these at most. */
	if (figures & BY_KIND)
		measure_add_time(
		    &measures[__builtin_ctz(figures & BY_KIND)], slice, seen.value, kind);
}

static void
feed_all(
    const struct observations *all, struct route *routes, const Report *report, unsigned wanted)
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
			struct route *route = &routes[seen.facts / OBSERVED_SOURCE];

			for (size_t to = 0; to < COUNT(route->measures) && figures != 0; to++)
				if (route->measures[to] != NULL)
					feed(route->measures[to], route->kinds[to], seen, figures,
					    slice);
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
	struct route *routes = ARENA_ARRAY(&all->arena, struct route, all->n_sources);

	for (size_t i = 0; i < count; i++) {
		wanted[i]->in_hand = ARENA_ARRAY(&all->arena, struct measure, FIGURES);
		for (enum figure figure = 0; figure < FIGURES; figure++)
			wanted[i]->in_hand[figure].is_rate = (RATES & BIT(figure)) != 0;
	}
	for (size_t i = 0; i < all->n_sources; i++) {
		struct observation_source *source = all->sources[i],
					  *both[] = {source, source->also};

		for (size_t to = 0; to < COUNT(both) && both[to] != NULL; to++) {
			struct measure *measures = routes[i].measures[to] =
			    both[to]->figures->in_hand;

			routes[i].kinds[to] = &both[to]->kind;
			for (size_t figure = 0; figure < FIGURES && measures != NULL; figure++)
				measures[figure].count += source->counts[figure];
		}
	}
	SORT(all->moments, all->n_moments, by_time);
	for (size_t pass = 0; pass < COUNT(passes); pass++) {
		feed_all(all, routes, report, passes[pass]);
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
