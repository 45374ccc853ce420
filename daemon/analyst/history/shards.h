/* Which of a family's jobs share one piece of work, and so could pass some of it to each other. */
#pragma once

#include "daemon/analyst/history/period.h"

/*
 * Their names differ in one whole number, which counts from 0 or 1: "rspec 3/8", "test
 * (mac, 2)".
 */
struct shards {
	const struct period_job **jobs;
	size_t n_jobs;
};

/* Returns the number of sets. No job is in two. */
size_t shards_find(struct arena *, const struct period_family *, struct shards **sets);
