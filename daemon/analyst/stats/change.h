/* What both detectors find: level.h in levels, and rate.h in rates. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHANGE_RUNS_LEAST 20
#define CHANGE_MAX 31 /* fifteen cuts, and a creep in each of the sixteen parts */
#define CHANGE_REACH 60 /* places on each side of a cut */
#define CHANGE_PLACES (2 * CHANGE_REACH + 1)
#define CHANGE_DOUBT_LOSS 3 /* a likelihood of one twentieth */

struct change {
	bool creeps;
	size_t start, at, end; /* of the samples compared; a creep is `at` its start */
	double before, after; /* typical values; with `in_share`, means */
	double weekly;
	size_t earliest, latest; /* the range that `at` is almost certainly in */
	uint32_t doubt; /* the most samples by which those differ from `at` */
	double chance; /* the probability that `at` is exactly right */
	double ramp_odds; /* that it came gradually, and so at no one place; see ramp.h */

	bool in_share; /* what changed is the share of runs that take over `limit` */
	double limit, share_before, share_after;

	/* Minus the log likelihood that each sample from `first_place` on is the first changed. */
	size_t first_place, n_places;
	float losses[CHANGE_PLACES];
};

/* Sets the range and the chance, from `at` and the losses. The least loss becomes 0. */
void change_bound(struct change *);
/* The same, after moving `at` to the place that is likeliest to be right or close. */
void change_locate(struct change *);
/* Whether a change is over, given that the series has since reached `level`. */
bool change_is_over(const struct change *, double level);

static inline bool
change_rises(const struct change *change)
{
	return change->after > change->before;
}

static inline bool
change_is_gradual(const struct change *change)
{
	return change->ramp_odds > 1;
}

static inline double
change_size(const struct change *change)
{
	return fabs(change->after - change->before);
}
