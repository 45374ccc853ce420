/* The verdict on one class: its size, its curve, and what to do. */
#pragma once

#include "daemon/analyst/capacity/workload.h"
#include "proto/capacity.pb-c.h"

/* NULL if there is nothing to say. The caller gives it its server. `runners` is for sentences. */
Capacity *sizing_judge(struct arena *, struct workload *, const char *runners);
/* The curve's point for this many runners, or NULL. */
const Capacity__Point *sizing_point(const Capacity *, uint32_t runners);
