/*
 * Jobs that use runners but that nobody waits for: those in `report.ignore`, and jobs that never
 * pass.
 */
#pragma once

#include "daemon/analyst/history/period.h"

/* The period's jobs must have their attempts. */
void ignore_mark(struct period *);

/* Whether it ran nothing that anybody waits for. */
bool ignore_covers(const struct period_pipeline *);
/* Whether it failed, but all of its jobs that people wait for have passed. */
bool ignore_excuses(const struct period_pipeline *);
