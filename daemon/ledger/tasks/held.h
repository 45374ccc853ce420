/* Why some owners' tasks wait while others' go on, for `status`. */
#pragma once

#include "common/arena.h"
#include "proto/tasks.pb-c.h"

#define HELD_MAX 8

/* The state of one lane. It starts zeroed. */
struct held {
	struct held_cause {
		char reason[400];
		int64_t until; /* steady milliseconds */
	} causes[HELD_MAX];
};

/* Notes a task's delay, and returns its milliseconds. */
int64_t held_note(struct held *, const Done *);
/* The causes that still hold, or "". */
char *held_describe(struct arena *, const struct held *);
