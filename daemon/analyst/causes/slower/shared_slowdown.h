/* If several projects slow down at once, the cause is something they share, not their commits. */
#pragma once

#include "daemon/analyst/causes/finding.h"

/* Merges their findings into one, which blames no commit. */
void shared_slowdown_join(struct joint *);
