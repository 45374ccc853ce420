/* How much a job's duration varies, and whether a merge request's lies beyond that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"

struct variation_run {
	int64_t created; /* its pipeline */
	float seconds;
};

/* Oldest first. Zeroed, it is empty. */
struct variation_runs {
	struct variation_run *items;
	size_t count;
};

/* Its levels are logarithms of seconds. */
struct variation {
	double expected_seconds; /* without the merge request; NaN if too few runs are known */
	float *levels; /* ascending */
	size_t count;
	double middle, spread;
	double shift; /* of everyone's runs at that moment */
	double branch_now; /* not rescaled; -INFINITY if unknown */
	double branch_novel; /* its nearest run, if that is of a new kind; else -INFINITY */
};

enum variation_evidence {
	VARIATION_NONE,
	VARIATION_ONE_RUN, /* the latest run is unlike any run of others */
	VARIATION_SEVERAL_RUNS,
};

/* `requests` holds other merge requests' runs. With `beside_requests`, they set the scale. */
struct variation variation_learn(struct arena *, struct variation_runs branch,
    struct variation_runs requests, bool beside_requests, int64_t moment);
enum variation_evidence variation_evidence_of(const struct variation *, struct variation_runs own);
/* The slowest run known, as a multiple of the median. */
double variation_worst(const struct variation *);
