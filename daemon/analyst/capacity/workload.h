/* All that one class of runners was asked to do, by all projects, on one clock. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"

/* A runner that has a name. occupancy_of() fills it in. */
struct workload_runner {
	size_t first, last, jobs; /* the first two are indexes of starts */
	double busy_until;
};

/* An attempt of a pipeline that used the class. Times are Unix seconds. */
struct task {
	double ready, started, finished; /* as recorded */
	double deadline; /* when it is canceled however far it has got; else INFINITY */
	float seconds; /* its run time; outside the pool, including its queue time */
	float gap; /* from the end of its last need to `ready` */
	uint32_t n_needs, n_followers;
	uint32_t *followers; /* the tasks that need it */
	uint32_t project; /* from 0 */
	uint32_t push; /* or PERIOD_NONE */
	struct workload_runner *runner; /* or NULL */
	bool in_pool; /* it asked for a runner of the class */
	bool ran; /* and got one */
	bool counts; /* its queue time is known, and depends on this pool */
	bool automated; /* a bot or a schedule started it */

	/* See occupancy_explain(). */
	float pause; /* in the queue, before it could take a runner */
	float start_up, handover; /* to start on a free runner, and on one that it waited for */
};

struct workload_push {
	double wait, ended, replaced;
};

/* The caller sets the first three members. */
struct workload {
	const char *runner_class;
	int64_t since, until; /* Unix milliseconds */
	struct arena arena;
	struct task *tasks;
	struct workload_push *pushes;
	size_t n_tasks, n_pushes;
	uint32_t n_projects;
	struct lookup runners;
	bool hosted; /* some of its runners are the CI vendor's */
};

/* Whether a runner is the CI vendor's, judging by its name. */
bool workload_is_hosted(const char *runner);
/* Reads a project's pipelines. `since` is moved later if they do not fit in memory. */
void workload_add(struct workload *, struct query *, int64_t project);
void workload_free(struct workload *);
