/* Infers a class's runners from the times at which its jobs started and ended. */
#pragma once

#include "daemon/analyst/capacity/workload.h"

struct occupancy {
	struct workload *workload; /* its arena owns the arrays */
	struct task **starts; /* the tasks that ran, in the order of their starts */
	double *ends; /* their ends, in their own order */
	uint32_t *at_once; /* how many jobs were running right after each start */
	size_t count;
	double ordinary; /* the longest wait that needs no explanation */

	uint32_t size; /* the most jobs that the pool now runs at once; 0 if no queue shows it */
	double since; /* when the pool reached its present size, in Unix seconds */

	/* The rest are measured from `since` on. */
	uint32_t steady; /* runners that were there throughout, and did most of the work; else 0 */
	bool several_slots; /* one of them ran two jobs at once */
	uint32_t peak; /* of jobs at once */
};

/* The pattern of long waits that no pool size explains. */
enum occupancy_waits {
	OCCUPANCY_IRREGULAR,
	OCCUPANCY_START_UP, /* the waits are alike, at any hour, even when the class is idle */
	OCCUPANCY_SOME_HOURS, /* they occur even when the class is idle, but not all day */
};

struct occupancy occupancy_of(struct workload *);
/* A quantile of the recorded queues that count and took at least `least`, and their number. */
double occupancy_queue(const struct occupancy *, double least, double share, size_t *count);
enum occupancy_waits occupancy_waits(const struct occupancy *);
/*
 * Gives each task the delays that a pool of `size` leaves unexplained, which a replay keeps. A long
 * delay means an outage or a concurrency group: that task no longer counts. Returns the number of
 * such tasks.
 */
size_t occupancy_explain(struct occupancy *, uint32_t size);
