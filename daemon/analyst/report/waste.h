/* Adds up wasted runner time, by workflow and kind. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "proto/report.pb-c.h"

/* Zeroed, it is empty. */
struct waste {
	struct lookup workflows, tallies, families;
	double all_seconds; /* wasted or not */
};

/* Takes each piece of a project's history, newest first. */
void waste_count(struct waste *, const struct period *);
Waste *waste_finish(struct arena *, struct waste *, size_t limit);
void waste_free(struct waste *);
