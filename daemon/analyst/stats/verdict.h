/* Whether the runs before and after a given point differ. That point was not searched for. */
#pragma once

#include "daemon/analyst/stats/rate.h"
#include "proto/report.pb-c.h"

/* Both take the runs before and after. More is worse. */
Comparison__Verdict verdict_of_times(const struct samples[2], double false_alarm);
Comparison__Verdict verdict_of_rates(const struct rate_tally[2], double false_alarm);
