/*
 * Namesakes are root pipelines with the same id on different instances. A CI system's own scheme
 * gives them one trace id, which only the first may have.
 */
#pragma once

#include "common/arena.h"
#include "proto/intake.pb-c.h"

/* The traces of the families under roots with this id. History that sent no spans has none. */
Namesakes *namesakes_of(struct arena *, const char *instance, const char *root_id);

/* Whether a commit chose a trace id before it could know of a namesake that has one now. */
bool namesakes_changed(const Commit *);
