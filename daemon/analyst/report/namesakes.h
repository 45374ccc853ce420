/* The jobs that a name may mean. An address may lack the workflow or child, or have an old name. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "proto/report.pb-c.h"

/* Zeroed, it is empty. Its lookup must be freed. */
struct namesakes {
	struct lookup lookup;
	JobName **jobs; /* that ran in selected pipelines, by their latest names */
	size_t count;
	bool is_exact; /* they match the child and name exactly, so looser matches are left out */
	bool is_known; /* one has run, in whatever pipeline */
};

void namesakes_add(struct arena *, struct namesakes *, const struct period *, const JobName *asked);
