#include "daemon/analyst/stats/ramp.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/thresholds.h"

#define GAIN_MOST 100 /* a log likelihood ratio beyond all doubt, far from overflow */
#define SLOPES 5 /* with 1, 2, 4, 8 or 16 samples on each stair */

/* For each stair, the sum of the losses of all samples before each place. */
struct sums {
	double on[RAMP_STAIRS + 1][CHANGE_PLACES + 1];
	long count;
};

static long
clamp(const struct sums *sums, long place)
{
	return LESSER(GREATER(place, 0), sums->count);
}

/* A ramp leaves the level before at `start`. With no samples on a stair, it is a step. */
static double
loss_of_ramp(const struct sums *sums, long start, long per_stair)
{
	double loss = 0;
	long from = 0;

	for (long stair = 0; stair <= RAMP_STAIRS; stair++) {
		long to =
		    stair < RAMP_STAIRS ? clamp(sums, start + stair * per_stair) : sums->count;

		loss += sums->on[stair][to] - sums->on[stair][from];
		from = to;
	}
	return loss;
}

/* The masses are likelihoods, relative to that of a step at `at`. */
static void
add_ramps(
    double *masses, const struct change *change, const struct ramp_losses *losses, double odds)
{
	struct sums sums = {.count = (long)change->n_places};

	for (int stair = 0; stair <= RAMP_STAIRS; stair++)
		for (long i = 0; i < sums.count; i++)
			sums.on[stair][i + 1] = sums.on[stair][i] + losses->of[i][stair];

	double of_step = loss_of_ramp(&sums, (long)(change->at - change->first_place), 0);

	for (long per_stair = 1; per_stair < 1 << SLOPES; per_stair *= 2) {
		long length = (RAMP_STAIRS - 1) * per_stair;

		for (long start = 1 - length; start < sums.count; start++) {
			double mass = exp(of_step - loss_of_ramp(&sums, start, per_stair)) * odds /
			    SLOPES / (double)(length + 1);

			for (long i = clamp(&sums, start); i < clamp(&sums, start + length + 1);
			     i++)
				masses[i] += mass;
		}
	}
}

void
ramp_allow_for(struct change *change, const struct ramp_losses *between)
{
	struct ramp_losses mixed = {0};
	double masses[CHANGE_PLACES] = {0}, of_steps = 0, of_ramps = 0,
	       odds = RAMP_ODDS / (between != NULL ? 2 : 1);
	float *losses = change->losses, loss_at = losses[change->at - change->first_place];

	/* Two neighbouring places differ only in the level of the sample at the first. */
	for (size_t i = 0; i + 1 < change->n_places; i++) {
		float gain = fminf(fmaxf(losses[i + 1] - losses[i], -GAIN_MOST), GAIN_MOST);

		for (int stair = 1; stair < RAMP_STAIRS; stair++)
			mixed.of[i][stair] =
			    (float)-log1p(expm1((double)gain) * stair / RAMP_STAIRS);
		mixed.of[i][RAMP_STAIRS] = -gain;
	}
	add_ramps(masses, change, &mixed, odds);
	if (between != NULL)
		add_ramps(masses, change, between, odds);
	for (size_t i = 0; i < change->n_places; i++) {
		of_steps += exp((double)loss_at - losses[i]);
		of_ramps += masses[i];
	}
	change->ramp_odds = of_ramps / of_steps;
	for (size_t i = 0; change_is_gradual(change) && i < change->n_places; i++)
		losses[i] = (float)-log(exp((double)loss_at - losses[i]) + masses[i]);
}
