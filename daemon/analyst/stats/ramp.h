/*
 * A change may have come gradually, as when a new image is rolled out or a cache fills up. A step
 * fitted to such a ramp still has a best place, but the commit there is innocent.
 */
#pragma once

#include "daemon/analyst/stats/change.h"

#define RAMP_STAIRS 8

/*
 * For the sample at each of a change's places: minus its log likelihood on each stair, from the
 * level before (0) to the level after (RAMP_STAIRS).
 */
struct ramp_losses {
	float of[CHANGE_PLACES][RAMP_STAIRS + 1];
};

/*
 * Sets `ramp_odds`. If a ramp is likelier than a step, the places that it spans share its chance.
 * On one kind of ramp, a growing share of the samples is at the new level. On the other, all
 * samples take values in between. `between` is NULL where they cannot.
 */
void ramp_allow_for(struct change *, const struct ramp_losses *between);
