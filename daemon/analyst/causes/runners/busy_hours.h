/* Jobs wait much longer at certain hours of most days, or of most weeks. */
#pragma once

#include "daemon/analyst/causes/runners/pool.h"

/* The advice, unless runs that no person started fill those hours. */
#define BUSY_HOURS_ADD_RUNNERS "Have more runners ready before those hours begin."

/* Whether one family's waits show such hours. */
bool busy_hours_show(const struct timeline *waits);
/* Returns whether it added a finding. */
bool busy_hours_find(struct pool *, enum pool_cycle);
