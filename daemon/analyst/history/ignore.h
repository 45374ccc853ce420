/*
 * Jobs that use runners but that nobody waits for: those in `report.ignore`, and jobs that never
 * pass.
 */
#pragma once

#include "daemon/analyst/history/period.h"

/* The period's jobs must have their attempts. */
void ignore_mark(struct period *);

/* Sets the ignored jobs' `follower`, once the graph is known. */
void ignore_find_followers(struct period *);
/* Whether it ran nothing that anybody waits for. */
bool ignore_covers(const struct period_pipeline *);
/* Whether it passed, or failed only through jobs that nobody waits for. */
bool ignore_passed(const struct period_pipeline *);
