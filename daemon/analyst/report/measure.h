/* Sums up values as one number, and as its course through the report's period. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "proto/report.pb-c.h"

#define MEASURE_POINTS 24

struct measure_sum {
	double value, weight;
};

/* Times that can be compared, such as one job's. Zeroed, it is empty. */
struct measure_kind {
	double logs[2]; /* in the first third, and in the last */
	uint32_t counts[2];
	struct measure_kind *next;
};

/* Zero it, set `count` and `is_rate`, add that many values in the order of time, and finish. */
struct measure {
	size_t count, added;
	bool is_rate;
	float *times;
	struct measure_sum thirds[2], slices[MEASURE_POINTS];
	struct measure_kind *kinds;
};

/* Which of `count` equal slices of the report's period holds a time. */
size_t measure_slice(const Report *, int64_t time, size_t count);

void measure_add_time(struct measure *, size_t slice, float seconds, struct measure_kind *);
void measure_add_rate(struct measure *, size_t slice, float share, float weight);
/* For times a median, and for a rate the weighted mean. It empties the kinds. */
Measure *measure_finish(struct arena *, struct measure *);

/* A copy with the points of the report's period in place of the stored series. */
Evidence *measure_evidence(struct arena *, const Report *, const Evidence *);
