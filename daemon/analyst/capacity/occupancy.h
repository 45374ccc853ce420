/* What the times at which a class's jobs started and ended show of its runners. */
#pragma once

#include "daemon/analyst/capacity/workload.h"

struct occupancy {
	struct workload *workload; /* its arena owns the arrays */
	struct task **starts; /* the tasks that ran, in the order of their starts */
	double *ends; /* their ends, in their own order */
	uint32_t *at_once; /* the jobs that ran right after each start */
	size_t count;
	double ordinary; /* the longest wait that needs no explanation */

	uint32_t size; /* the most jobs that the pool now runs at once; 0 if no queue shows it */
	double since; /* from when it has been as it is now, in Unix seconds */

	/* Since then. */
	uint32_t steady; /* runners that were there throughout, and did most of the work; else 0 */
	bool several_slots; /* one of them ran two jobs at once */
	uint32_t peak; /* of jobs at once */
};

/* Of long waits that no size explains. */
enum occupancy_waits {
	OCCUPANCY_IRREGULAR,
	OCCUPANCY_START_UP, /* they are alike, and come at any hour, to an idle class as well */
	OCCUPANCY_SOME_HOURS, /* they come to an idle class as well, but not all day */
};

struct occupancy occupancy_of(struct workload *);
/* A quantile of the recorded queues that count and took at least `least`, and their number. */
double occupancy_queue(const struct occupancy *, double least, double share, size_t *count);
enum occupancy_waits occupancy_waits(const struct occupancy *);
/*
 * Gives each task the delays that a pool of `size` leaves unexplained, which a replay keeps. A long
 * one is an outage or a concurrency group: that task no longer counts. Returns how many those are.
 */
size_t occupancy_explain(struct occupancy *, uint32_t size);
