/* Tells a job that is slow only on some runners from one that a commit slowed. */
#pragma once

#include "daemon/analyst/causes/slower/shift.h"

/*
 * Lists the runners that have a shift's slow runs, if the job is as fast as before on the others.
 * Returns their number, or 0.
 */
size_t slow_runners_list(struct arena *, const struct shift *, char ***names);
