/* The metrics' series in memory, within metrics.max_series, metrics.expiry and their share. */
#pragma once

#include <stdint.h>

#include "common/arena.h"
#include "common/metric.h"
#include "proto/metrics.pb-c.h"

/* Folds the labels, in place, as far as the limits require. Call it before series_observe(). */
void series_place(Observation *, int64_t now);
/* The same for a tally that is not `placed`, by the rule under which it was first counted. */
void series_place_old(Observation *, int64_t now);
/* Adds to a counter or a histogram. Adding 0 to a counter only makes its series exist. */
void series_observe(const Observation *, int64_t now);
/* Restores a stored series. A histogram whose bounds have changed starts from zero. */
void series_restore(const Tally *snapshot, const Series *);
/* Where the share has shrunk, drops the longest idle series, detail first. Returns how many. */
size_t series_trim(void);
void series_zero(enum metric_id);
void series_clear(void);
size_t series_of_project(const char *server, const char *repo, bool deletes);
/* Drops the idle series, and lists the rest. The list is valid until the next change. */
Tally *series_list(struct arena *, int64_t now);
