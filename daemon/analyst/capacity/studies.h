/*
 * The capacity verdict for each runner class, over all projects of its server. Reports and findings
 * both read it, so they agree.
 */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"
#include "proto/report.pb-c.h"
#include "proto/result.pb-c.h"

/*
 * Loads the jobs of the classes that the results show are worth studying. After a failure, the next
 * call resumes where this one stopped.
 */
void studies_refresh(struct query *, const ProjectResult *const *, size_t count);
/* Adds copies of the verdicts on the classes that a report's selected pipelines used. */
void studies_choose(struct arena *, Capacities *, const struct period *);
/* Adjusts a finding's advice to add runners to match the verdict. Call it once per finding. */
void studies_advise(struct arena *, Finding *);
void studies_clear(void);
