/* Decides whether the change is to blame for a job that failed its pipeline. */
#pragma once

#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/tests/failed_tests.h"
#include "proto/show.pb-c.h"

/*
 * Adds to a root's choices further pipelines, beyond the usual ones, in which its failed jobs
 * flaked.
 */
void failures_choose_flakes(struct choices *, int64_t root);
/*
 * Returns the branch that a root's failures are compared with, and adds its latest pipelines. That
 * is the `branch` of its stored_push if the workflow runs there, or else the default branch.
 * `other` is that `branch`, or NULL if it has not been looked up.
 */
const char *failures_choose_branch(struct choices *, int64_t root, const char *other);
/* `last` is the last attempt of the answer's last job. Adds nothing unless it is such a failure. */
void failures_add(struct failed_tests *, Shown *, const struct period_attempt *last);
/* Puts the new ones first, drops those of a workflow that has run again, and caps their tests. */
void failures_settle(Shown *);
