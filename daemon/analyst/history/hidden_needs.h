/*
 * Some histories count a job's wait for another job as queue time. We detect that when, run after
 * run, the job starts just as one particular job ends, although runners of its class came free
 * earlier.
 */
#pragma once

#include "daemon/analyst/history/period.h"

/* Moves such attempts' `ready` to that end. Call it before anything points to an attempt. */
void hidden_needs_reveal(struct period *);
