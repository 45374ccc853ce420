/* Finds the pipeline or the push that a person means by an id or a pasted URL. */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/show.pb-c.h"

struct located {
	int64_t *roots; /* their keys, oldest first */
	size_t n_roots;
	int64_t replaced; /* as in struct period_push */
};

/* Sets the answer's `push`. Or finds none, and sets its outcome, sentence and candidates. */
struct located locate_pipelines(struct query *, const ShowInquiry *, Shown *);
