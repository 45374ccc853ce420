#include "daemon/analyst/report/observations.h"

#include <math.h>
#include <stdlib.h>

/* Observations of one time that follow each other. */
struct observation_moment {
	int64_t time;
	uint32_t first, count;
};

static const struct {
	unsigned types; /* bits of enum observed */
	bool is_rate, of_passed, by_kind;
} rules[FIGURES] = {[FIGURE_QUEUE] = {1 << OBSERVED_ATTEMPT},
    [FIGURE_DURATION] = {1 << OBSERVED_ATTEMPT | 1 << OBSERVED_STEP, .of_passed = true,
	.by_kind = true},
    [FIGURE_CACHE] = {1 << OBSERVED_LOOKUPS, .is_rate = true},
    [FIGURE_RETRIES] = {1 << OBSERVED_ATTEMPT, .is_rate = true},
    [FIGURE_SUCCESS] = {1 << OBSERVED_ATTEMPT, .is_rate = true},
    [FIGURE_PIPELINE_SUCCESS] = {1 << OBSERVED_PIPELINE, .is_rate = true},
    [FIGURE_PIPELINE_PASSED] = {1 << OBSERVED_PIPELINE, .by_kind = true},
    [FIGURE_PIPELINE_ANY] = {1 << OBSERVED_PIPELINE},
    [FIGURE_PUSH_WAIT] = {1 << OBSERVED_PUSH, .of_passed = true, .by_kind = true}};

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
}

/* NaN if it says nothing of this figure. */
static float
value_of(const struct observation *seen, enum figure figure)
{
	if ((rules[figure].types & 1U << seen->type) == 0 ||
	    (rules[figure].of_passed && !seen->passed))
		return NAN;
	if (figure == FIGURE_SUCCESS || figure == FIGURE_PIPELINE_SUCCESS)
		return seen->passed || seen->failed ? (float)seen->passed : NAN;
	if (figure == FIGURE_PIPELINE_PASSED)
		return seen->passed || seen->blocked ? seen->value : NAN;
	if (figure == FIGURE_RETRIES)
		return (float)seen->retry;
	return figure == FIGURE_QUEUE ? seen->queued : seen->value;
}

/* A measure must know how many values will come, so a first pass only counts them. */
static void
feed(const struct observations *all, const struct observation *seen, enum figure figure,
    size_t slice, bool counting)
{
	float value = value_of(seen, figure);

	if (isnan(value))
		return;
	for (struct observation_source *source = all->sources[seen->source]; source != NULL;
	     source = source->also) {
		struct measure *measure = source->figures->in_hand;

		if (measure == NULL)
			continue;
		if (counting)
			measure->count++;
		else if (measure->is_rate)
			measure_add_rate(
			    measure, slice, value, figure == FIGURE_CACHE ? seen->lookups : 1);
		else
			measure_add_time(
			    measure, slice, value, rules[figure].by_kind ? &source->kind : NULL);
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
	struct measure *measures = ARENA_ARRAY(&all->arena, struct measure, count);

	SORT(all->moments, all->n_moments, by_time);
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		for (size_t i = 0; i < count; i++) {
			measures[i] = (struct measure){.is_rate = rules[figure].is_rate};
			wanted[i]->in_hand = &measures[i];
		}
		for (size_t i = 0; i < all->count; i++)
			feed(all, &all->items[i], figure, 0, true);
		for (size_t i = 0; i < all->n_moments; i++) {
			const struct observation_moment *moment = &all->moments[i];
			size_t slice = measure_slice(report, moment->time, MEASURE_POINTS);

			for (uint32_t k = 0; k < moment->count; k++)
				feed(all, &all->items[moment->first + k], figure, slice, false);
		}
		for (size_t i = 0; i < count; i++)
			wanted[i]->of[figure] = measure_finish(arena, &measures[i]);
	}
}

void
observations_free(struct observations *all)
{
	free(all->items);
	free(all->moments);
	arena_free(&all->arena);
}
