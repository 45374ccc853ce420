/* Gives a finding the id that its cause had in the previous list. */
#pragma once

#include "common/arena.h"
#include "proto/memo.pb-c.h"

/* In the order of their ids. */
struct entries {
	Listed **items;
	size_t count;
};

/*
 * An entry for each finding, whose id it sets; and a lost one for each previous entry that no
 * finding continues. Nothing in the result points into `previous`.
 */
struct entries ids_carry(struct arena *, struct entries previous, Finding **, size_t count);
/* NULL if there is none. */
Listed *ids_find(struct entries, const char *id);
/* Whether it is about the runners or the CI system, and not about a project's own work. */
bool ids_is_of_runners(const Finding *);
/* Whether two entries are the same kind of problem, in the same place, at the same time. */
bool ids_is_same_cause(const Listed *old, const Listed *new);
