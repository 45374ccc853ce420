/* Whether the runs of one part of a series differ from the others by more than chance. */
#pragma once

#include "daemon/analyst/stats/series.h"

#define CUT_SIDE_LEAST 6 /* runs on each side of a cut */

/*
 * The most significant cut, or 0 if a steady series would have one as significant with a
 * probability above `false_alarm`.
 */
size_t cut_find(const struct series *, struct series_range, double false_alarm);
/* The same for a stretch that differs from what lies on both sides of it; empty for none. */
struct series_range cut_find_stretch(
    const struct series *, struct series_range, double false_alarm);
/* The same among the cuts of `allowed`. `sign` is 1 for a rise, -1 for a fall, or 0 for either. */
size_t cut_confirm(const struct series *, struct series_range, struct series_range allowed,
    int sign, double false_alarm);
