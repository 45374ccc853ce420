/* Why some owners' tasks wait while others' go on, for `status`. */
#pragma once

#include "common/arena.h"
#include "proto/tasks.pb-c.h"

#define DELAYED_OWNERS_MAX 8

/* The state of one lane. It starts zeroed. */
struct delayed_owners {
	struct delayed_owners_cause {
		char reason[400];
		int64_t until; /* steady milliseconds */
	} causes[DELAYED_OWNERS_MAX];
};

/* Notes a task's delay, and returns its milliseconds. */
int64_t delayed_owners_note(struct delayed_owners *, const Done *);
/* The causes that still hold, or "". */
char *delayed_owners_describe(struct arena *, const struct delayed_owners *);
