/*
 * What exact medians and trends need of each run, in 12 bytes, kept while the projects are loaded
 * and freed one after another.
 */
#pragma once

#include "daemon/analyst/report/measure.h"

/* This keeps them, with the largest piece of history, within 512 MiB. */
#define OBSERVATIONS_MAX 20000000

enum observed {
	OBSERVED_ATTEMPT,
	OBSERVED_STEP,
	OBSERVED_LOOKUPS,
	OBSERVED_PIPELINE,
	OBSERVED_PUSH
};

/* An observation's facts are its type and these. Bit-fields would be filled byte by byte. */
enum {
	OBSERVED_PASSED = 8,
	OBSERVED_FAILED = 16,
	OBSERVED_BLOCKED = 32,
	OBSERVED_RETRY = 64,
	OBSERVED_SOURCE = 128, /* times the index of its source */
};

struct observation {
	uint32_t facts;
	float value; /* the seconds that it took, or NaN; of lookups, the share that hit */
	float other; /* an attempt's seconds in the queue, or NaN; or the number of lookups */
};

/* Of a row, or of the whole report. */
enum figure {
	FIGURE_QUEUE,
	FIGURE_DURATION,
	FIGURE_CACHE,
	FIGURE_RETRIES,
	FIGURE_SUCCESS,
	FIGURE_PIPELINE_SUCCESS,
	FIGURE_PIPELINE_PASSED, /* the duration of those that passed */
	FIGURE_PIPELINE_ANY,
	FIGURE_PUSH_WAIT,
	FIGURES
};

struct figures {
	Measure *of[FIGURES];
	struct measure *in_hand; /* one for each figure; NULL unless they are wanted */
};

/* Comparable runs in one row, such as a job's on the default branch. */
struct observation_source {
	struct figures *figures;
	struct observation_source *also; /* where they count too, which has no other; or NULL */
	uint32_t index, counts[FIGURES];
	struct measure_kind kind;
};

/* Zeroed, it is empty. */
struct observations {
	struct arena arena;
	struct observation *items;
	size_t count, capacity;
	struct observation_moment *moments;
	size_t n_moments, moments_capacity;
	struct observation_source **sources;
	size_t n_sources;
	bool overflowed;
};

void observations_add_source(struct observations *, struct observation_source *);
/* `time` is its pipeline's creation. */
void observations_add(struct observations *, struct observation_source *, int64_t time,
    uint32_t facts, float value, float other);
/* Makes the wanted figures, over the report's period. */
void observations_measure(
    struct arena *, struct observations *, const Report *, struct figures **wanted, size_t count);
void observations_free(struct observations *);
