/* Observations in the order of their pipelines, and statistics that are robust to outliers. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct sample {
	uint32_t at; /* its pipeline's index in the period */
	float value; /* seconds, or a share */
	float weight; /* the lookups behind a share */
};

/* Zeroed, it is empty. */
struct samples {
	struct sample *items;
	size_t count, capacity;
};

void sample_add(struct samples *, struct sample);
void sample_free(struct samples *);
/* The value below which `share` of them lie; NaN for none. Shuffles `values` at random. */
double sample_quantile(float *values, size_t count, double share);
/* The same for samples, which keep their order. */
double sample_at_share(const struct sample *, size_t count, double share);
double sample_median(const struct sample *, size_t count);
/* The weighted mean, or NaN. */
double sample_rate(const struct sample *, size_t count);
/* For qsort(): orders times, or records that begin with one, as an int64_t. */
int sample_by_time(const void *, const void *);
