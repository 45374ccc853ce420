/* Compares one pipeline's jobs and steps with their usual times. */
#pragma once

#include "daemon/analyst/live/delays.h"
#include "daemon/analyst/tests/failed_tests.h"

/* Adds the jobs, failures and delays of the answer's last pipeline, in the query's arena. */
void beside_usual_pipeline(
    struct failed_tests *, Shown *, struct delays *, const struct usual_basis *);
/* Lists the steps of `slower->last` in its job, and names the cache or step behind the delay. */
void beside_usual_steps(struct arena *, struct delay *slower, const struct usual_job *);
