/* A plan as text for a terminal: one bar per attempt, with its queue time before it. */
#pragma once

#include "common/buf.h"
#include "worker/trace/timing.h"

void waterfall_render(struct buf *, const struct plan *, const struct timing *);
