/* The projects' queues for one class of runners, and what a part of that waiting cost. */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/causes/runners/timeline.h"

/* A row is one pipeline's item in the columns of a Queue. */
struct pool_queue {
	const ProjectResult *project;
	const Queue *rows;
	float *explained; /* by row: the share of its waiting that findings explain */
	bool has_finding;
	Charges *charges; /* for the next finding; NULL if there are none */
	const Example *example; /* the latest among those */
};

struct pool {
	struct joint *joint;
	const char *server, *runner_class;
	const char *words; /* "`linux` runners", or "runners" if they have no class */
	bool partial; /* it holds only jobs that stand out */
	const char *scope; /* sets its findings' ids apart from those of the class's other pools */
	struct pool_queue **queues; /* by project */
	size_t n_queues;
	struct timeline waits; /* typical seconds in the queue, less what findings explain */
	struct arena scratch; /* of the queues' charges */
};

/* In hours. A week begins on a Monday, in UTC. */
enum pool_cycle { POOL_DAY = 24, POOL_WEEK = 7 * 24 };

/* Hours of each day or week. They may wrap around into the next. */
struct pool_hours {
	enum pool_cycle cycle;
	int from, count;
};

/* The pipelines from `start` to before `end`. Those that are judged are compared with the rest. */
struct pool_window {
	int64_t start, end;
	int64_t judged_from;
	struct pool_hours judged_hours; /* zeroed for all */
};

/* By how much two typical waits must differ. */
struct pool_least {
	double factor, seconds;
	bool of_mean; /* instead, any change of the mean wait is enough */
};

/* Groups the projects' queues by server and class. Returns the number of pools. */
size_t pool_list(struct arena *, const ProjectResult *const *, size_t count, struct pool **pools);
/* Finishes a timeline of levels that are relative to `mean_level`, and turns them into seconds. */
void pool_finish_waits(struct timeline *, float mean_level);
/* Rebuilds `waits`. */
void pool_trace(struct pool *);
/* The hours since a Monday long ago. */
int64_t pool_hour_of(int64_t time);
bool pool_is_within(struct pool_hours, int64_t time);

/*
 * Charges a row's queueing and its push's wait, in seconds, to the next finding. With
 * `explains_all`, no later search sees the row.
 */
void pool_charge(
    struct pool *, struct pool_queue *, size_t row, double lost, double wait, bool explains_all);
/*
 * Charges the queues that changed in the direction `rises` for their difference, and gives their
 * typical waits: first the baseline's, then the judged rows'. False if those differ too little.
 */
bool pool_compare(
    struct pool *, struct pool_window, bool rises, struct pool_least, double waits[2]);
/*
 * Makes a finding of what was charged; NULL if nothing was. `last` is the time of its last run. The
 * caller gives it its sentences and advice.
 */
Finding *pool_add_finding(
    struct pool *, const char *subject, struct pool_window, int64_t last, const double waits[2]);
