/*
 * The summaries of all test runs: one for each project, job, day and kind of run. Tests move
 * between a job's shards from run to run, so the shards share one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/buf.h"

/* Holds a report's packed results until its pipeline has stopped. */
void days_queue(int64_t report, int64_t pipeline, const char *job, const struct buf *results);
/* To be called when a pipeline may have stopped. True if that creates work. */
bool days_note(int64_t pipeline);
/* Adds one job's queued results. Returns about the bytes written, and 0 if there was no work. */
size_t days_fold_next(void);
