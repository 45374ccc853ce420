/*
 * The usual times that a pipeline is compared with: the median over the passing runs in the last
 * few pipelines of its workflow and kind. choose.h loads just those.
 */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/stats/thresholds.h"

#define USUAL_RUNS_MAX 240 /* of one job; also of pipelines, when going back beyond an outage */

/* Other branches count as merge requests. */
enum usual_kind { USUAL_DEFAULT_BRANCH, USUAL_MERGE_REQUEST, USUAL_SCHEDULE, USUAL_OTHER };
#define USUAL_KINDS (USUAL_OTHER + 1)

enum usual_kind usual_kind(RunOrigin, bool on_default_ref);

/* Counts pipelines, newest first, until there are enough. Zeroed, it is at the start. */
struct usual_count {
	size_t all, in_outage;
	int64_t recent_since;
};

/* `long_queue_end` is when the pipeline's last long wait ended, or 0. True if more are needed. */
bool usual_count_add(struct usual_count *, int64_t created, int64_t long_queue_end);

/* Oldest first. */
struct usual_pipelines {
	const struct period_pipeline **items;
	size_t count;
};

/* A workflow's stopped pipelines. */
struct usual_history {
	struct usual_pipelines of_kind[USUAL_KINDS];
};

/*
 * The pipelines that one pipeline's usual times are based on. Those of its own merge request do not
 * count.
 */
struct usual_basis {
	const struct period_pipeline *pipeline;
	enum usual_kind kind;
	struct usual_pipelines own_kind, fallback;
	bool own_counts; /* its own merge request's pipelines count after all */
};

struct usual_history usual_history(struct arena *, const struct period_series *);
struct usual_basis usual_basis(const struct usual_history *, const struct period_pipeline *);

/* In seconds; NaN without runs. Only the last two include incidents. */
struct usual {
	size_t runs;
	double median, p90, shortest, longest;
};

struct usual_job {
	struct usual run, queue;
	double started, finished; /* on the pipeline's clock */
	double tail; /* from its end to the pipeline's */
	const struct period_attempt *passes[USUAL_RUNS_MAX];
	size_t n_passes;
};

struct usual_wait {
	enum usual_kind kind; /* of the pipelines that it is based on */
	size_t runs;
	double median;
};

struct usual_job usual_of(const struct usual_basis *, const struct period_job *);
struct usual_wait usual_wait(const struct usual_basis *);
/* When the first job of a child pipeline usually starts, and when its last one ends. */
void usual_child(const struct usual_basis *, period_name place, double *started, double *finished);
