/* What is known of each pipeline and its attempts. */
#pragma once

#include <stdint.h>

#include "common/arena.h"
#include "proto/intake.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

Known *history_lookup(struct arena *, const Lookup *);

/* About how much a commit's rows add to the database. */
size_t history_size(const Commit *);
/* Returns the pipeline's key, or 0 if it changed since the lookup. */
int64_t history_apply(const Commit *);
/* Whether a PROGRESS commit names a child's parent, on which later trace ids depend. */
bool history_learns_parent(const Commit *);
bool history_has_stopped(const Commit *);
/* Stores a commit that may be lost. */
void history_apply_progress(const Commit *);
void history_mark_filtered(const Commit *);

/* Adds the history and the attempt that a task is about. Returns the pipeline's key, or 0. */
int64_t history_describe(struct arena *, Task *);
