/* Shares a pipeline's added wait among the things that took longer than usual. */
#pragma once

#include "daemon/analyst/history/usual.h"
#include "proto/show.pb-c.h"

struct delay {
	enum delay_cause {
		DELAY_QUEUE,
		DELAY_PAUSE,
		DELAY_RETRY,
		DELAY_NEW_JOB,
		DELAY_SLOWER_JOB,
		DELAY_SLOWER_STEP,
		DELAY_CACHE_MISS
	} cause;
	ShownJob *job;
	const struct period_attempt *last; /* of that job */
	double seconds; /* beyond the usual, whether or not anyone waited for them */
	const char *detail; /* the step or the cache */
	const char *step; /* the step behind most of it, with or without a cache; or NULL */
	double share;
};

struct delays {
	struct delay *items;
	size_t count;
};

/* Sets the shares of one pipeline's delays, and reorders them. Only this reads `last`. */
void delays_weigh(const struct period_pipeline *, struct delay *, size_t);
/* Sets the jobs' `added_seconds` and `cause` from the delays of all pipelines. Largest first. */
void delays_settle(struct arena *, Shown *, struct delays *);
/* "`test` waiting for a runner" */
const char *delays_phrase(struct arena *, const struct delay *);
