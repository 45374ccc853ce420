#include "daemon/analyst/stats/sample.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "common/base.h"

void
sample_add(struct samples *samples, struct sample sample)
{
	PUSH(samples->items, samples->count, samples->capacity, sample);
}

void
sample_free(struct samples *samples)
{
	free(samples->items);
	*samples = (struct samples){0};
}

/* Moves the values below `limit` to the front, without a branch for the processor to guess. */
static size_t
partition(float *values, size_t count, float limit)
{
	size_t below = 0;

	for (size_t i = 0; i < count; i++) {
		float value = values[i];

		values[i] = values[below];
		values[below] = value;
		below += value < limit;
	}
	return below;
}

/* Quickselect. Afterwards no value after `rank` is smaller than the one returned. */
static float
select_rank(float *values, size_t count, size_t rank)
{
	uint64_t state = (uintptr_t)values; /* pivots that no order of the values can foresee */

	while (count > 1) {
		state = state * 6364136223846793005U + 1442695040888963407U;

		float pivot = values[(state >> 32) * count >> 32];
		size_t passed = partition(values, count, pivot);

		if (rank < passed) {
			count = passed;
			continue;
		}
		if (passed == 0 &&
		    rank < (passed = partition(values, count, nextafterf(pivot, INFINITY))))
			return pivot;
		values += passed;
		count -= passed;
		rank -= passed;
	}
	return values[0];
}

double
sample_quantile(float *values, size_t count, double share)
{
	if (count == 0)
		return NAN;

	double place = share * (double)(count - 1);
	size_t rank = (size_t)place;
	float low = select_rank(values, count, rank), high = INFINITY;

	if (place == (double)rank)
		return low;
	for (size_t i = rank + 1; i < count; i++)
		high = LESSER(high, values[i]);
	return low + (place - (double)rank) * (high - low);
}

double
sample_at_share(const struct sample *samples, size_t count, double share)
{
	float *values = base_calloc(count + 1, sizeof(float));

	for (size_t i = 0; i < count; i++)
		values[i] = samples[i].value;

	double value = sample_quantile(values, count, share);

	free(values);
	return value;
}

double
sample_median(const struct sample *samples, size_t count)
{
	return sample_at_share(samples, count, 0.5);
}

double
sample_rate(const struct sample *samples, size_t count)
{
	double sum = 0, weight = 0;

	for (size_t i = 0; i < count; i++) {
		sum += (double)samples[i].value * samples[i].weight;
		weight += samples[i].weight;
	}
	return weight > 0 ? sum / weight : NAN;
}

int
sample_by_time(const void *a, const void *b)
{
	return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}
