/*
 * Steps that jobs pushed. They wait here until the job's span has been made, or until they expire.
 */
#pragma once

#include "common/arena.h"
#include "proto/intake.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

void pushed_setup(void);
/* Stores all of a push, or stores none of it and gives the reason in the verdict. */
void pushed_take(struct arena *, const Push *, Verdict *);
/* Queues the work for an attempt that is being exported, if it pushed anything. */
void pushed_release(const Commit *, const Attempt *);
/* Adds the job's complete steps to a task. */
void pushed_describe(struct arena *, Task *);
void pushed_forget(const Task *);
