/*
 * Which of the live view's late jobs are worth a message, and which queued jobs have since started.
 */
#pragma once

#include "common/buf.h"
#include "daemon/analyst/history/check.h"
#include "daemon/analyst/history/lookup.h"

/* A late job, unless it is a fork's, or looks like one whose webhook was lost. */
struct overdue_job {
	LiveJob *job;
	uint64_t fingerprint; /* of its project, its state and its name; if it runs, its family's */
	bool is_overdue; /* and not merely late */
};

struct overdue {
	struct overdue_job *jobs; /* in the live view's order */
	size_t count;
	struct lookup starts; /* by fingerprint, the latest pipeline in which a job started */
	/*
	 * The jobs whose starts are read: comma-separated project keys, and the first pipeline key.
	 */
	struct buf projects;
	int64_t first;
};

/* Before overdue_find(), names what overdue_has_started() will be asked about. */
void overdue_follow(struct overdue *, int64_t project, int64_t pipeline);
void overdue_find(struct overdue *, struct check *);
/* Whether the queued job with this fingerprint has started, in that pipeline or a later one. */
bool overdue_has_started(const struct overdue *, uint64_t fingerprint, int64_t pipeline);
void overdue_free(struct overdue *);
