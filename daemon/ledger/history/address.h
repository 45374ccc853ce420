/* Finds the job that steps or a test report are about, among those of the sender's receivers. */
#pragma once

#include "common/arena.h"
#include "proto/model.pb-c.h"

/*
 * SQL. A row's `receivers` are those that accept the token with which it came. Only their own jobs
 * get it. Rows from before format 4 name none, and match any receiver.
 */
#define ADDRESS_FOR(receiver) \
	" AND (receivers = '' OR instr(x'1f' || receivers, x'1f' || " receiver " || x'1f'))"

struct address {
	System system;
	const char *instance, *path, *job_id;
	char **receivers;
	size_t n_receivers;
};

/* Of a Push or a TestReport. */
#define ADDRESS_OF(message) \
	((struct address){(message)->system, (message)->instance, (message)->path, \
	    (message)->job_id, (message)->receivers, (message)->n_receivers})

/* What history knows of the job. */
struct address_target {
	int64_t project, pipeline; /* keys, or 0 */
	bool exported; /* it has its span */
	char *pipeline_id;
	char *receiver; /* among the address's own */
};

/* Returns NULL, or why the job is another receiver's. */
const char *address_find(struct arena *, const struct address *, struct address_target *);
