/* Decides whether a merge request's own change made one of its pipelines slower. */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/remark.pb-c.h"

/*
 * `said` is the slowdown that the comment now reports for this workflow, or NULL. Returns what to
 * say in its place, without the receiver; or NULL if the pipeline changes nothing.
 */
Remark *merge_request_slowdown(struct query *, int64_t root, const Remark *said, double min_added);
