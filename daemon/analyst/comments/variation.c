#include "daemon/analyst/comments/variation.h"

#include <math.h>

#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

#define AROUND_MAX 5 /* runs that give the level at one moment */
#define QUARTILES_APART 1.35 /* in standard deviations */

static float
level_of(double seconds)
{
	return (float)log(fmax(seconds, 1));
}

static int
ascending(const void *a, const void *b)
{
	return ORDER(*(const float *)a, *(const float *)b);
}

/* A quantile of the levels of the `count` runs nearest to a moment. */
static double
level_around(struct variation_runs runs, int64_t moment, size_t count, double share)
{
	float levels[AROUND_MAX];
	size_t before, after;

	if (runs.count < count)
		return -INFINITY;
	BISECT(after, runs.count, runs.items[after].created > moment);
	before = after;
	for (size_t i = 0; i < count; i++) {
		bool earlier = after == runs.count ||
		    (before > 0 &&
			moment - runs.items[before - 1].created <
			    runs.items[after].created - moment);

		levels[i] = level_of(runs.items[earlier ? --before : after++].seconds);
	}
	return sample_quantile(levels, count, share);
}

/*
 * How much slower the job is on merge requests than on the branch at the same time. The oldest
 * third is measured separately, since merge requests that lag behind a slowdown of the branch must
 * not hide it.
 */
static double
offset_of(struct arena *arena, struct variation_runs branch, struct variation_runs requests)
{
	float *offsets = ARENA_ARRAY(arena, float, requests.count);

	if (branch.count == 0 || requests.count == 0)
		return 0;
	for (size_t i = 0; i < requests.count; i++)
		offsets[i] = level_of(requests.items[i].seconds) -
		    (float)level_around(branch, requests.items[i].created, 1, 0);

	double at_first = sample_quantile(offsets, (requests.count + 2) / 3, 0.5);

	return fmax(at_first, sample_quantile(offsets, requests.count, 0.5));
}

/* The level of the run nearest to a moment; -INFINITY if several runs have been like it. */
static double
novel_level(struct variation_runs runs, int64_t moment)
{
	double level = level_around(runs, moment, 1, 0);
	size_t alike = 0;

	for (size_t i = 0; i < runs.count; i++)
		alike += fabs(level_of(runs.items[i].seconds) - level) < VARIATION_NEAR;
	return alike <= VARIATION_NOVEL_MAX ? level : -INFINITY;
}

struct variation
variation_learn(struct arena *arena, struct variation_runs branch, struct variation_runs requests,
    bool beside_requests, int64_t moment)
{
	struct variation variation = {
	    NAN, ARENA_ARRAY(arena, float, branch.count + requests.count)};
	double offset = beside_requests && requests.count >= VARIATION_RUNS_LEAST
	    ? offset_of(arena, branch, requests)
	    : 0;

	if (branch.count + requests.count < VARIATION_RUNS_LEAST)
		return variation;
	/* Where merge requests are many, the branch adds only the levels that it had before. */
	for (size_t i = 0; i < branch.count; i++) {
		const struct variation_run *run = &branch.items[i];

		if (requests.count < VARIATION_RUNS_MANY)
			variation.levels[variation.count++] =
			    level_of(run->seconds) + (float)offset;
		else if (branch.count >= AROUND_MAX && run->created < requests.items[0].created)
			variation.levels[variation.count++] =
			    (float)(level_around(branch, run->created, AROUND_MAX, 0.25) + offset);
	}
	for (size_t i = 0; i < requests.count; i++)
		variation.levels[variation.count++] = level_of(requests.items[i].seconds);
	variation.middle = sample_quantile(variation.levels, variation.count, 0.5);
	SORT(variation.levels, variation.count, ascending);
	variation.spread = fmax(
	    (variation.levels[variation.count * 3 / 4] - variation.levels[variation.count / 4]) /
		QUARTILES_APART,
	    VARIATION_SPREAD_LEAST);
	variation.branch_now = level_around(branch, moment, branch.count < 3 ? 1 : 3, 0);
	variation.branch_novel = novel_level(branch, moment) + offset;
	variation.shift =
	    fmax(variation.branch_now + offset, level_around(requests, moment, AROUND_MAX, 0.5)) -
	    variation.middle;
	if (variation.shift < fmax(2 * variation.spread, VARIATION_SLOWER))
		variation.shift = 0;
	variation.expected_seconds = exp(variation.middle + variation.shift);
	return variation;
}

double
variation_worst(const struct variation *variation)
{
	return variation->count > 0
	    ? exp(variation->levels[variation->count - 1] - variation->middle)
	    : 1;
}

static size_t
count_between(const struct variation *variation, double low, double high)
{
	size_t count = 0;

	for (size_t i = 0; i < variation->count; i++)
		count += variation->levels[i] > low && variation->levels[i] <= high;
	return count;
}

static bool
stands_out(const struct variation *variation, double level)
{
	return level > variation->middle + VARIATION_SPREADS * variation->spread;
}

/* Slow runs that are like no other. Their share estimates the chance of one more (Good-Turing). */
static size_t
count_strays(const struct variation *variation)
{
	const float *levels = variation->levels;
	size_t count = 0;

	for (size_t i = 1; i < variation->count; i++)
		count += stands_out(variation, levels[i]) &&
		    levels[i] > variation->middle + VARIATION_GAP_FROM &&
		    levels[i] - levels[i - 1] > VARIATION_NEAR &&
		    (i + 1 == variation->count || levels[i + 1] - levels[i] > VARIATION_NEAR);
	return count;
}

/*
 * Whether a level is above all runs, or between two usual durations, such as those of a warm and a
 * cold cache.
 */
static bool
is_clear(const struct variation *variation, double level)
{
	size_t slower = count_between(variation, level, INFINITY);

	if (variation->count < VARIATION_CLEAR_RUNS_LEAST || !stands_out(variation, level) ||
	    count_between(variation, level - VARIATION_NEAR, level + VARIATION_NEAR) > 0)
		return false;
	if (level > variation->levels[variation->count - 1] + VARIATION_FAR_BEYOND)
		return true;
	size_t strays = count_strays(variation);

	if (slower > 0 &&
	    (level < variation->middle + VARIATION_GAP_FROM ||
		variation->count < VARIATION_RUNS_MANY))
		return false;
	if ((double)slower >= fmax(VARIATION_GAP_SLOWER_SHARE * (double)variation->count,
				  VARIATION_GAP_SLOWER_LEAST) &&
	    strays <= slower / VARIATION_GAP_SLOWER_LEAST)
		return true;
	return strays <= variation->count / VARIATION_RUNS_PER_STRAY &&
	    count_between(variation, level - VARIATION_BEYOND, level) == 0;
}

/* The probability of a run this slow; or, for a run that stands out, of a run like it. */
static double
chance_of(const struct variation *variation, double level)
{
	double as_slow = 1.0 + (double)count_between(variation, level - VARIATION_SAME, INFINITY),
	       near =
		   (double)count_between(variation, level - VARIATION_NEAR, level + VARIATION_NEAR);

	if (stands_out(variation, level))
		as_slow = fmin(as_slow, near > 0 ? 2 * (near + 1) : 0.5);
	return as_slow / (double)(variation->count + 1);
}

/* Fisher's method: the chance that `count` chances have a product this small. */
static double
chance_together(double product, size_t count)
{
	double term = product, sum = product;

	for (size_t i = 1; i < count; i++)
		sum += term *= -log(product) / (double)i;
	return sum;
}

enum variation_evidence
variation_evidence_of(const struct variation *variation, struct variation_runs own)
{
	if (variation->count == 0 || own.count == 0)
		return VARIATION_NONE;

	double latest = level_of(own.items[own.count - 1].seconds), product = 1;
	double top = variation->levels[variation->count - 1];
	/* Subtract only the part of a common slowdown that no known run shows yet. */
	double unseen = fmax(variation->middle + variation->shift - top, 0);
	double least = variation->middle +
	    (variation->shift > 0 ? variation->shift +
			fmax(VARIATION_SPREADS * variation->spread, 2 * VARIATION_SLOWER)
				  : fmax(variation->spread / 2, VARIATION_SLOWER));
	bool all_beyond = true;

	/* The branch is as slow, or has just become so. */
	if (latest < fmax(least, variation->branch_now + VARIATION_SAME) ||
	    (stands_out(variation, variation->branch_novel) &&
		fabs(latest - variation->branch_novel) < VARIATION_BEYOND))
		return VARIATION_NONE;
	for (size_t n = 1; n <= LESSER(own.count, VARIATION_RUNS_TOGETHER); n++) {
		double level = level_of(own.items[own.count - n].seconds);

		if (level < least)
			break;
		level -= unseen;
		product *= fmax(chance_of(variation, level), VARIATION_CHANCE_LEAST);
		all_beyond &= stands_out(variation, level) && level > top + VARIATION_NEAR;
		if (n > 1 && (all_beyond || chance_together(product, n) < VARIATION_CHANCE_MAX))
			return VARIATION_SEVERAL_RUNS;
	}
	return is_clear(variation, latest - unseen) ? VARIATION_ONE_RUN : VARIATION_NONE;
}
