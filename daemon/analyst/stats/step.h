/* What a sudden change is like, and where it lies. */
#pragma once

#include "daemon/analyst/stats/change.h"
#include "daemon/analyst/stats/series.h"

/* Either all runs moved from one level to another, or the share of those above `limit` did. */
struct step {
	double levels[2]; /* before and after; for a share, the means */
	bool in_share;
	double limit, shares[2];
	int blur;
};

struct step_line {
	double at_zero, per_day;
};

struct step step_fit(const struct series *, struct series_range, size_t cut);
/* The best place for a step near a cut. */
size_t step_place(const struct series *, struct series_range, size_t cut);
/* The step or ramp near a cut, with its places and its range, but without its levels. */
struct change step_locate(const struct series *, struct series_range, size_t cut);
/* How much better the step fits than the line, as a log likelihood. */
double step_against_line(
    const struct series *, struct series_range, size_t cut, const struct step *, struct step_line);
/* The same for steps at the two inner cuts, against one ramp. INFINITY if they go opposite ways. */
double step_pair_against_ramp(const struct series *, const size_t cuts[4]);
