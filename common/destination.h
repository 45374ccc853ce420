/* The exporters that represent the destinations under `notify`, and the events that each wants. */
#pragma once

#include <stdbool.h>

#include "proto/config.pb-c.h"
#include "proto/notice.pb-c.h"

/* "finding", "resolved", "late" and "digest", by Notice__Event. */
extern const char *const destination_events[4];

bool destination_is(const Exporter *);
/* False for an exporter that is no destination. */
bool destination_takes(const Exporter *, Notice__Event);
/* Whether some destination takes that event. */
bool destination_wanted(const Config *, Notice__Event);
