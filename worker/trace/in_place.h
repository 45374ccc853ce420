/* Pipelines that are `reruns_in_place`: what their own events omit is inferred from their jobs. */
#pragma once

#include "worker/trace/plan.h"

/* Sets the event's `created` and the plan's stop. Call it once the attempts are merged. */
void in_place_date(struct plan *);

/* Whether the event's stop is one that the history, which has a run, does not hold yet. */
bool in_place_stops_again(const struct plan *);

/* Whether the event's stop has no end time, so that any unfinished attempt may be of its run. */
bool in_place_is_open_ended(const struct plan *);
