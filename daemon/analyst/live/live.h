/*
 * What is unfinished now. The cost grows with the unfinished work, and not with the length of the
 * history.
 */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/live.pb-c.h"

#define LIVE_LIMIT_MAX 50000

/* Anything with no event for `timeout` milliseconds is left out. */
Live *live_make(struct query *, const LiveInquiry *, int64_t now, int64_t timeout);
/* The same for some roots, given by key, and their children: for example, those of one push. */
Live *live_of_roots(
    struct query *, const int64_t *roots, size_t count, int64_t now, int64_t timeout);
