/*
 * The source branch of a merge request's pipeline, which the API gives only with the merge request.
 */
#pragma once

#include "worker/task/assignment.h"

/*
 * Completes the pipeline of the assignment's event, and calls `then`, unless the assignment ends.
 * Sets `done.filtered` if traces.refs excludes the branch.
 */
void branch_read(struct assignment *, void (*then)(struct assignment *));
