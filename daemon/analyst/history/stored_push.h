/* Finds one push in the database, finished or not, by the rule of push.h. */
#pragma once

#include "daemon/analyst/history/query.h"

struct stored_push {
	int64_t *roots; /* their keys, oldest first, in the query's arena */
	size_t n_roots;
	int64_t replaced; /* as in struct period_push */
	const char *branch; /* that it targets, or the long-lived one that it is on; else "" */
};

/*
 * The latest push of a root's commit, or with `of_request`, of its merge request. It includes what
 * the push started but nobody waits for, such as an ignored workflow.
 */
struct stored_push stored_push_of(struct query *, int64_t key, bool of_request);
