/*
 * Finds the entries of a merge queue among its builds. A build holds the code of those ahead of it.
 * When one of those leaves the queue, the entry is built again, and its first result is discarded.
 */
#pragma once

#include "daemon/analyst/history/period.h"

struct entry {
	const struct period_push *last; /* the build that decided it */
	int64_t rebuilds;
	bool ejected;
	const struct period_attempt **culprits; /* there may be none, if no job is known */
	size_t n_culprits;
};

/* Returns how many there are. */
size_t entries_find(struct arena *, const struct period *, struct entry **);
