/*
 * Counts or deletes everything stored about one project, a step at a time. Its spooled spans stay.
 */
#pragma once

#include "common/arena.h"
#include "proto/forget.pb-c.h"

Forgotten *forget_step(struct arena *, const Forget *);
