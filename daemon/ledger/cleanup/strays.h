/*
 * A stray is a pipeline that is known only from job events. Most soon get a pipeline event, but if
 * the hook sends none they would wait forever. So only the latest are sure to be kept.
 */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "proto/wire.pb-c.h"

/* One step of deleting the oldest strays beyond the share. False if there are none. */
bool strays_give_way(void);

/* Names the receivers whose hooks seem not to send pipeline events. */
void strays_describe(struct arena *, Status *);
