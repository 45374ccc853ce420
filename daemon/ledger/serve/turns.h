/*
 * Workers change a pipeline optimistically. One that keeps losing asks for a turn, which is a lock:
 * until its commit, other lookups of that pipeline wait, and other commits are stale.
 */
#pragma once

#include <stdbool.h>

#include "common/chan.h"
#include "proto/intake.pb-c.h"

/* `answer` is given each lookup, at once or when its turn comes. */
void turns_ask(struct chan *, const Lookup *, void (*answer)(struct chan *, const Lookup *));
bool turns_allow(const struct chan *, const Commit *);
/* Call it after a commit, whatever its result. */
void turns_end(const struct chan *, const Commit *);
void turns_forget(const struct chan *);
