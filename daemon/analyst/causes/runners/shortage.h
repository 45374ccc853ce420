/* The wait for runners rose or fell, and stayed so. */
#pragma once

#include "daemon/analyst/causes/runners/pool.h"

/*
 * Whether one family's waits show a change, and whether one came at the time `move`. `searched` is
 * the number of series that share the chance of a false alarm.
 */
bool shortage_shows(const struct timeline *waits, size_t searched, int64_t move, bool *at_move);
void shortage_find(struct pool *, size_t searched);
/* Whether a finding is of a lasting change, and not of an outage or of busy hours. */
bool shortage_is(const Finding *);
char *shortage_advice(const Finding *);
