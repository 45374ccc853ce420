/* A push's other workflows run beside a pipeline, so they can hide some or all of its slowdown. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"

/*
 * The seconds from `from` to `until`, on the pipeline's clock, in which no other workflow of its
 * push would be unfinished. Those may still be running, so each counts with its usual wait.
 */
double rest_of_push_uncovered(
    struct query *, const struct period_pipeline *, double from, double until);
