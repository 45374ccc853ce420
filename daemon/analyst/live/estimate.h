/*
 * Compares unfinished pipelines with their usual times: which jobs are late, and when each should
 * end.
 */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/live.pb-c.h"

struct estimate_pipeline {
	LivePipeline *shown;
	LiveJob **jobs;
	size_t n_jobs;
	int64_t key, project;
	int64_t root; /* its own key, unless it is a child whose parent is known */
	const char *workflow; /* the root's */
	bool trigger_known;
};

/* Loads one small period for each workflow. Reorders the pipelines. */
void estimate_all(struct query *, struct estimate_pipeline *, size_t, int64_t now, int64_t timeout);
