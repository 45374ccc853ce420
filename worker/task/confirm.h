/*
 * A webhook can pair any path with any project's id. So where traces.projects is set, the token is
 * used for an id only once the API itself has returned a path for it that passes.
 */
#pragma once

#include "worker/task/assignment.h"

/* Continues with `then`, or ends the assignment. */
void confirm_project(struct assignment *, assignment_stage *then);
/* Takes what a client's `identify` has learnt: the project, or NULL. */
void confirm_take(struct assignment *, Project *);
