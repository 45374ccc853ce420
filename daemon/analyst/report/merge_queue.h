/* Counts a merge queue's entries, its ejections, and the jobs behind them. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "proto/report.pb-c.h"

/* Zeroed, it is empty. Its owner frees the lookup. */
struct merge_queue {
	int64_t entries, ejected, blameless, rebuilds;
	struct lookup families; /* each record begins with a MergeQueue__Job */
};

void merge_queue_count(struct merge_queue *, const struct period *, const Inquiry *);
MergeQueue *merge_queue_finish(struct arena *, struct merge_queue *, size_t limit);
