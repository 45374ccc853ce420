/* Single pipelines and attempts, for pages to link to. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "proto/page.pb-c.h"

PageRun *recent_runs_attempt(struct arena *, const struct period_attempt *);
void recent_runs_add_pipelines(struct arena *, PageData *, const struct period *);
void recent_runs_add_attempts(struct arena *, PageData *, const struct period *);
