/*
 * The one verdict on each class of runners, over all projects of its server. Reports and findings
 * both read it, so they agree.
 */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"
#include "proto/report.pb-c.h"
#include "proto/result.pb-c.h"

/*
 * Reads the jobs of the classes that the results show to be worth it. After a failure the next call
 * goes on where this one stopped.
 */
void studies_refresh(struct query *, const ProjectResult *const *, size_t count);
/* Adds copies of the verdicts on the classes that a report's selected pipelines used. */
void studies_choose(struct arena *, Capacities *, const struct period *, const Inquiry *);
/* Brings a finding's advice to add runners in line with the verdict. Call it once for each. */
void studies_advise(struct arena *, Finding *);
void studies_clear(void);
