/* Detects which attempts ran into their timeout. */
#pragma once

#include "daemon/analyst/history/period.h"

/* Sets `hung` in a family's attempts, once `superseded` is set. */
void hangs_mark(const struct period_family *);
/* The time within which `share` of a job's passing attempts ended; NaN if none passed. */
double hangs_passing_time(const struct period_job *, double share);
