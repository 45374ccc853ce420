/*
 * A GitHub Actions job's log, read for its caches' results alone: the job itself lists
 * its steps.
 */
#pragma once

#include "worker/joblog/joblog.h"

/* Feed and finish it as any other. */
struct joblog *github_log_new(struct arena *, const Attempt *);
/* For Gitea's runner, which runs the same actions but does not mark where a step begins. */
struct joblog *github_log_new_unmarked(struct arena *, const Attempt *);
