/* How much longer each attempt ran because of an event. */
#pragma once

#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/slower/shift.h"

/*
 * Gives that time to cost.h, and sets each shift's `seconds` and `ended`. Returns the
 * shift that added most on critical paths, or else in all.
 */
const struct shift *added_time_charge(struct search *, const struct shift_event *);
