/* Every metric: its names, its type and its labels. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buf.h"
#include "proto/config.pb-c.h"
#include "proto/metrics.pb-c.h"

#define METRIC_LABELS_MAX 8
#define METRIC_TEXT_TYPE "text/plain; version=0.0.4; charset=utf-8" /* Prometheus's text format */
/* Stands for the values that a label had no room for. */
#define METRIC_FOLDED_VALUE "__overflow__"
#define METRIC_CLASSES_MAX 50 /* values of runner_class in one project */
#define METRIC_TOTALS_LEAST 1000 /* series for projects' totals, however low the limit */

/* The ledger stores the ids below METRIC_COUNTED: never renumber them. */
enum metric_id {
	METRIC_QUEUE,
	METRIC_DURATION,
	METRIC_STEP,
	METRIC_CACHE,
	METRIC_ATTEMPTS,
	METRIC_RETRIES,
	METRIC_FLAKES,
	METRIC_RUN_DURATION,
	METRIC_RUN_ACTIVE,
	METRIC_RUN_ERRORS,
	METRIC_OVERFLOW,
	METRIC_COUNTED,

	/* From the analyst. */
	METRIC_JOBS_ACTIVE = METRIC_COUNTED,
	METRIC_FINDING_WAIT,
	METRIC_FINDING_START,

	/* The daemon's health, taken from its status. */
	METRIC_BUILD,
	METRIC_STORING,
	METRIC_EVENTS,
	METRIC_LAST_EVENT,
	METRIC_REFUSED,
	METRIC_RELOAD_FAILED,
	METRIC_CERTIFICATE_END,
	METRIC_CERTIFICATE_EXPIRING,
	METRIC_DATABASE,
	METRIC_DATABASE_LIMIT,
	METRIC_ASIDE,
	METRIC_API_TASKS,
	METRIC_FOLDED,
	METRIC_EXPORTER_UP,
	METRIC_SPANS,
	METRIC_BACKLOG,
	METRIC_BACKLOG_LIMIT,
	METRIC_BACKLOG_AGE,
	METRIC_COUNT
};

/* A LEVEL is a sum that goes up and down. */
enum metric_type { METRIC_COUNTER, METRIC_HISTOGRAM, METRIC_GAUGE, METRIC_LEVEL };

struct metric {
	enum metric_type type;
	const char *name; /* OTLP's; metric_prometheus() derives the other */
	const char *unit;
	const char *help;
	const char *labels[METRIC_LABELS_MAX + 1]; /* ends with NULL */
	/* How many leading labels have user-chosen values, which an overflow drops. */
	size_t n_free;
};

extern const struct metric metric_table[METRIC_COUNT];

size_t metric_n_labels(const struct metric *);
/* Appends a metric's or a label's name as Prometheus spells it, without "_total". */
void metric_prometheus(struct buf *, const char *name, const char *unit);
/* Whether a series has the shape of its family, given the number of bounds. */
bool metric_fits(const Series *, size_t n_bounds);
/* The place of runner_class among the labels, or 0 if it is not there. */
size_t metric_class_label(const struct metric *);
/*
 * Whether a project that already holds `held` may take more of a capacity that all projects share.
 */
bool metric_may_take(int64_t held, int64_t vacant);
/* Whether metrics are sent to this exporter, as opposed to scraped from it. */
bool metric_is_pushed_to(const Exporter *);
