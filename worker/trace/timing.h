/* Where a run's time went. */
#pragma once

#include "worker/trace/plan.h"

/* Nanoseconds, which add up to the run's length. */
struct timing {
	int64_t running; /* some job ran */
	int64_t queued; /* none ran, and some waited for a runner */
	int64_t waiting; /* neither */
	bool queue_unknown; /* of every job that ran, so `waiting` holds it */
};

/*
 * Splits the time of the plan's new run, and marks the entries on its critical path. Where neither
 * is known yet, it sets the run's `jobs_unheard` instead.
 */
struct timing timing_analyse(struct plan *);
