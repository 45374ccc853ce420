/* Authenticated webhooks that keep being refused, by receiver and kind of event. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "proto/wire.pb-c.h"

/* Adds a worker's report. False if it is not valid. */
bool refused_add(Refused *const *, size_t count);
void refused_describe(struct arena *, Status *);
