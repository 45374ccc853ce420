/*
 * Folding: which labels a new series loses when its metric, its project or the storage has no room
 * for it, and how the operator is informed. An existing series is never folded, because its counter
 * must not go back.
 */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "proto/metrics.pb-c.h"
#include "proto/wire.pb-c.h"

/* In the order in which they are tried. */
enum fold { FOLD_NONE, FOLD_DETAIL, FOLD_CLASS, FOLD_PROJECT, FOLD_COUNT };

/* How far a series with these labels is folded. */
enum fold fold_of(char *const *labels, size_t count);
/* Call it for each series that is added (1) or removed (-1). */
void fold_account(const Series *, int change);
/* Whether a new series with these labels, which are folded that far, may be created. */
bool fold_has_room(const Observation *, enum fold);
/* Whether the metric has metrics.max_series in full detail. */
bool fold_is_full(uint32_t family);
/* Whether the series exceed the space within which series of that fold may be created. */
bool fold_is_overweight(enum fold);
/* Rewrites the labels. */
void fold_apply(Observation *, enum fold);
/* Replaces a pipeline's name or a runner class if it is new, and its project has too many. */
void fold_values(Observation *);
/* Lists the metrics that have folded something, and would again. */
void fold_describe(struct arena *, Status *);
