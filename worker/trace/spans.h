/* The spans of a plan: its new run, and the attempts that it exports. */
#pragma once

#include "worker/trace/otlp.h"
#include "worker/trace/timing.h"

void spans_build(struct otlp *, const struct plan *, const struct timing *);
