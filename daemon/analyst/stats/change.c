#include "daemon/analyst/stats/change.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/thresholds.h"

/* Makes the least loss 0, and returns the sum of the likelihoods. */
static double
normalize(struct change *change)
{
	float least = INFINITY;
	double sum = 0;

	for (size_t i = 0; i < change->n_places; i++)
		least = LESSER(least, change->losses[i]);
	for (size_t i = 0; i < change->n_places; i++)
		sum += expf(-(change->losses[i] -= least));
	return sum;
}

void
change_bound(struct change *change)
{
	size_t at = change->at - change->first_place, first = 0, last = change->n_places - 1;
	double all = normalize(change), early = 0, late = 0;

	while (first < at && (early += expf(-change->losses[first])) < CHANGE_RANGE_TAIL * all)
		first++;
	while (last > at && (late += expf(-change->losses[last])) < CHANGE_RANGE_TAIL * all)
		last--;
	change->earliest = change->first_place + first;
	change->latest = change->first_place + last;
	change->doubt = (uint32_t)GREATER(at - first, last - at);
	change->chance = expf(-change->losses[at]) / all / (1 + change->ramp_odds);
}

void
change_locate(struct change *change)
{
	const float *losses = change->losses;
	double best = 0;

	normalize(change);
	for (size_t i = 0; i < change->n_places; i++) {
		if (losses[i] > 2 * CHANGE_DOUBT_LOSS)
			continue;

		double mass = expf(-losses[i]) / 4;

		for (size_t k = i - LESSER(i, CHANGE_CLOSE_RUNS);
		     k <= i + CHANGE_CLOSE_RUNS && k < change->n_places; k++)
			mass += expf(-losses[k]);
		if (mass > best) {
			best = mass;
			change->at = change->first_place + i;
		}
	}
	change_bound(change);
}

bool
change_is_over(const struct change *change, double level)
{
	return (level - change->before) / (change->after - change->before) < CHANGE_LEFT_MOST;
}
