/* Detects the end of an episode that has too few runs for the search to find once it is over. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "proto/finding.pb-c.h"

/* When an earlier finding's job returned to normal, or stopped running; else 0. */
int64_t lost_ended_at(const struct period *, const Finding *);
