/*
 * The jobs that each job of a pipeline waits for. Only GraphQL reports them, and it may be
 * unavailable.
 */
#pragma once

#include "worker/task/assignment.h"

/* Notes how the API itself names the pipeline. */
void graph_prepare(struct assignment *, const cJSON *pipeline);
/*
 * Fills the graph of the assignment's answer, and gives its event's jobs their manual marks and
 * their runners' tags. `then` follows whatever happens; after a failure the graph is empty, and
 * after several in a row that API is not asked for an hour.
 */
void graph_read(struct assignment *, void (*then)(struct assignment *));
