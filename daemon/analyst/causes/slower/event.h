/* Groups a project's shifts that have the same cause into an event, and finds when it happened. */
#pragma once

#include "daemon/analyst/causes/slower/shift.h"

/* `tracks` has each job's first, by the job's index. Reorders `shifts`, and returns a count. */
size_t event_gather(struct arena *, struct shift_event **events, struct shift **shifts,
    size_t count, struct track *const *tracks);
