/* The API reports only a build's last stop. Earlier stops are inferred from its jobs. */
#pragma once

#include "common/arena.h"
#include "proto/model.pb-c.h"
#include "worker/json/json.h"

/* One event for each stop later than `after` that a person ended. Sorts the event's attempts. */
Event **bkstops_find(struct arena *, const cJSON *build, Event *, int64_t after, size_t *count);
