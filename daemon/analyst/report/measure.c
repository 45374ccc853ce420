#include "daemon/analyst/report/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/analyst/stats/sample.h"

#define TREND_LEAST 15 /* values; with fewer, a third is too few for a trend */
#define EVIDENCE_POINTS 60

size_t
measure_slice(const Report *report, int64_t time, size_t count)
{
	if (time <= report->first)
		return 0;
	return (
	    size_t)(((time - report->first) * (int64_t)count - 1) / (report->last - report->first));
}

static inline void
add_to(struct measure_sum *sum, float value, float weight)
{
	sum->value += (double)value * weight;
	sum->weight += weight;
}

/* Returns the third that it is in: 0 for the first, 1 for the last, and -1 for neither. */
static inline int
add(struct measure *measure, size_t slice, float value, float weight)
{
	size_t at = measure->added++, third = measure->count / 3;
	int side = at < third ? 0 : at >= measure->count - third ? 1 : -1;

	add_to(&measure->slices[slice], value, weight);
	if (side >= 0)
		add_to(&measure->thirds[side], value, weight);
	return side;
}

void
measure_add_rate(struct measure *measure, size_t slice, float share, float weight)
{
	add(measure, slice, share, weight);
}

void
measure_add_time(struct measure *measure, size_t slice, float seconds, struct measure_kind *kind)
{
	if (measure->times == NULL)
		measure->times = base_calloc(measure->count, sizeof(float));
	measure->times[measure->added] = seconds;

	int side = add(measure, slice, seconds, 1);

	if (side < 0 || kind == NULL)
		return;
	if (kind->counts[0] + kind->counts[1] == 0) {
		kind->next = measure->kinds;
		measure->kinds = kind;
	}
	kind->logs[side] += logf(1 + GREATER(seconds, 0));
	kind->counts[side]++;
}

static double
mean(struct measure_sum sum)
{
	return sum.weight > 0 ? sum.value / sum.weight : NAN;
}

/* Of the values from `first` on that make up `sum`. The times keep their order. */
static double
typical(const struct measure *measure, size_t first, struct measure_sum sum)
{
	if (measure->is_rate || sum.weight == 0)
		return mean(sum);

	size_t count = (size_t)sum.weight;
	float *copy = memcpy(
	    base_calloc(count, sizeof(float)), measure->times + first, count * sizeof(float));
	double median = sample_quantile(copy, count, 0.5);

	free(copy);
	return median;
}

/*
 * The median of unlike times, such as those of two jobs, jumps when their mix changes. So their
 * trend is what one and the same mix would take, late against early. The means are geometric, so
 * that one long run does not make a trend.
 */
static double
trend_of_kinds(const struct measure_kind *kinds)
{
	double totals[2] = {0};

	for (const struct measure_kind *kind = kinds; kind != NULL; kind = kind->next) {
		uint32_t pairs = LESSER(kind->counts[0], kind->counts[1]);

		for (size_t late = 0; pairs > 0 && late < 2; late++)
			totals[late] += pairs * expm1(kind->logs[late] / kind->counts[late]);
	}
	return totals[0] > 0 ? totals[1] / totals[0] - 1 : NAN;
}

static void
add_trend(Measure *result, const struct measure *measure)
{
	result->early = typical(measure, 0, measure->thirds[0]);
	result->late = typical(measure, measure->count - measure->count / 3, measure->thirds[1]);
	if (measure->is_rate)
		result->trend = result->late - result->early;
	else if (measure->kinds != NULL && measure->kinds->next != NULL)
		result->trend = trend_of_kinds(measure->kinds);
	else
		result->trend = result->late / result->early - 1;
}

Measure *
measure_finish(struct arena *arena, struct measure *measure)
{
	Measure *result = arena_message(arena, &measure__descriptor);
	struct measure_sum all = {0};

	for (size_t i = 0; i < MEASURE_POINTS; i++) {
		all.value += measure->slices[i].value;
		all.weight += measure->slices[i].weight;
	}
	result->count = (int64_t)all.weight;
	result->value = result->mean = mean(all);
	result->p95 = result->early = result->late = result->trend = NAN;
	if (measure->count == 0)
		return result;
	if (measure->count >= TREND_LEAST)
		add_trend(result, measure);
	result->points = ARENA_ARRAY(arena, double, MEASURE_POINTS);
	result->n_points = MEASURE_POINTS;
	for (size_t i = 0, first = 0; i < MEASURE_POINTS; i++) {
		result->points[i] = typical(measure, first, measure->slices[i]);
		first += (size_t)measure->slices[i].weight;
	}
	if (!measure->is_rate) {
		result->value = sample_quantile(measure->times, measure->count, 0.5);
		result->p95 = sample_quantile(measure->times, measure->count, 0.95);
	}
	free(measure->times);
	for (struct measure_kind *kind = measure->kinds, *next; kind != NULL; kind = next) {
		next = kind->next;
		*kind = (struct measure_kind){0};
	}
	return result;
}

Evidence *
measure_evidence(struct arena *arena, const Report *report, const Evidence *stored)
{
	Evidence *shown = arena_copy(arena, stored, sizeof(*stored));
	struct samples slices[EVIDENCE_POINTS] = {0};

	shown->n_times = shown->n_values = shown->n_weights = 0;
	if (stored->n_times == 0)
		return shown;
	for (size_t i = 0; i < stored->n_times; i++)
		if (stored->times[i] >= report->first && stored->times[i] <= report->last)
			sample_add(
			    &slices[measure_slice(report, stored->times[i], EVIDENCE_POINTS)],
			    (struct sample){.value = stored->values[i],
				.weight = i < stored->n_weights ? stored->weights[i] : 1});
	shown->points = ARENA_ARRAY(arena, double, EVIDENCE_POINTS);
	shown->n_points = EVIDENCE_POINTS;
	for (size_t i = 0; i < EVIDENCE_POINTS; i++) {
		shown->points[i] = stored->unit == EVIDENCE__UNIT__RATE
		    ? sample_rate(slices[i].items, slices[i].count)
		    : sample_median(slices[i].items, slices[i].count);
		sample_free(&slices[i]);
	}
	return shown;
}
