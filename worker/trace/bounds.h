/* Checks the times that a source reports against those of the run and its jobs. */
#pragma once

#include "worker/trace/plan.h"

/* Moves the plan's stop back to its last job's end, where the source gave only a later date. */
void bounds_limit_stop(struct plan *);
/*
 * Keeps the plan's fresh attempts that were canceled, or never started, from preceding
 * their run.
 */
void bounds_limit_attempts(struct plan *);
