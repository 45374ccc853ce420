/* One series as the search for changes sees it, and the histograms that it works with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/base.h"
#include "daemon/analyst/stats/sample.h"

#define SERIES_BINS_PER_UNIT 128
#define SERIES_BINS 4096
/* The bin of 0 s. A run from which a change is taken out may lie below it. */
#define SERIES_BIN_OF_ZERO 2048

struct series {
	const struct sample *samples;
	bool shares; /* else times, whose logarithms are studied */
	bool has_modes; /* its times may gather around several values */
	double caution; /* divides the evidence, where the day effect is large and roughly known */
	float *y, *days, *scratch;
};

struct series_range {
	size_t start, end;
};

/* Only the bins from `low` to `high` are set. */
struct series_density {
	int low, high;
	float bins[SERIES_BINS];
};

static inline size_t
series_length(struct series_range range)
{
	return range.end - range.start;
}

static inline struct series_range
series_within(struct series_range range, size_t cut, size_t reach)
{
	return (struct series_range){
	    cut - LESSER(reach, cut - range.start), LESSER(cut + reach, range.end)};
}

static inline int
series_bin(float y)
{
	int bin = (int)(y * SERIES_BINS_PER_UNIT + SERIES_BIN_OF_ZERO);

	return bin < 0 ? 0 : bin < SERIES_BINS ? bin : SERIES_BINS - 1;
}

static inline float
series_density_at(const struct series_density *density, int bin)
{
	return bin < density->low || bin > density->high ? 0 : density->bins[bin];
}

/* These two overwrite `scratch`. The level is the median of times, and the mean of shares. */
double series_level(const struct series *, struct series_range);
/* How far to blur a histogram, in bins. It comes from neighbours, so that no change inflates it. */
int series_blur(const struct series *, struct series_range);
/* Spreads each count over `blur` bins to either side, as far as `low` and `high` allow. */
void series_spread(struct series_density *, int blur);
/* The share of one count that this leaves in a bin so far from its own. */
double series_spread_share(int blur, int apart);
/* Counts the values, and spreads each over `blur` bins to either side. */
void series_count(struct series_density *, const float *values, size_t count, int blur);
/* The seconds or the share that `y` stands for. */
double series_value(const struct series *, double y);
