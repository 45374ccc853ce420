/*
 * Counts what is exported into the metrics' series. Each change's observations are stored in its
 * own transaction, so a count is exactly as durable as the history that it describes. A snapshot
 * replaces that journal when it has grown. Without an exporter for metrics, nothing is counted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "proto/intake.pb-c.h"
#include "proto/metrics.pb-c.h"
#include "proto/model.pb-c.h"
#include "proto/wire.pb-c.h"

/* Rebuilds the series from the database: at start, and after a rollback. */
void count_load(void);
/* `key` is the pipeline's. */
void count_commit(int64_t key, const Commit *);
/* Takes the steps that were new to the attempt. */
void count_steps(int64_t key, const Attempt *, Step *const *steps, size_t count, bool traced);
/* All series as they are now. The result is valid until the next change. */
Tally *count_read(struct arena *);
/* The number of series with these two labels, which it may also delete. */
size_t count_of_project(const char *server, const char *repo, bool deletes);
