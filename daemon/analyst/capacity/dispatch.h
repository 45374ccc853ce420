/* Replays a workload on a pool of any size. */
#pragma once

#include "daemon/analyst/capacity/workload.h"

struct dispatch_plan {
	uint32_t runners;
	double since; /* earlier jobs take runners, and are not measured */
	/*
	 * Jobs start in order of arrival. If `fair`, the project with the fewest running jobs goes
	 * first, as on GitLab's instance runners.
	 */
	bool fair;
	bool without_automated; /* bots' and scheduled jobs take no runner */
};

/* The queues are at CAPACITY_QUANTILE, and 0 without jobs. */
struct dispatch_outcome {
	double queue;
	double people_queue; /* of the jobs that are not automated */
	double wait; /* of all pushes */
	double error; /* the total difference between replayed and recorded queue times */
	uint32_t peak; /* of runners in use */
};

struct dispatch_outcome dispatch_replay(const struct workload *, struct dispatch_plan);
