/* Puts many projects' observations in order of time. Where they are many, it merges each hour's. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/stats/sample.h"

#define MS_PER_HOUR (MS_PER_DAY / 24)

/* Zeroed, it is empty. */
struct timeline {
	/* The result. A sample's `at` is its own index, and its value a weighted mean. */
	struct samples samples;
	int64_t *times; /* of each sample's first observation */

	struct lookup singles, hours; /* the observations while they are few, and each hour's sum */
};

void timeline_add(struct timeline *, int64_t time, float sum, float weight);
void timeline_finish(struct timeline *);
void timeline_free(struct timeline *);
