/* Long waits became common while the typical wait did not change: too few runners at peak times. */
#pragma once

#include "daemon/analyst/causes/runners/pool.h"

/* `searched` is the number of series that share the chance of a false alarm. */
void tail_find(struct pool *, size_t searched);
