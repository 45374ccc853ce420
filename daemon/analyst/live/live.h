/* What is unfinished now. The work grows with that, and not with the length of the history. */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/live.pb-c.h"

#define LIVE_LIMIT_MAX 50000

/* What has had no event for `timeout` milliseconds is left out. */
Live *live_make(struct query *, const LiveInquiry *, int64_t now, int64_t timeout);
/* The same of some roots, by their keys, with their children: of a push, for one. */
Live *live_of_roots(
    struct query *, const int64_t *roots, size_t count, int64_t now, int64_t timeout);
