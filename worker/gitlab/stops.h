/* The API reports only a pipeline's last stop. The earlier ones show as gaps between its jobs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/arena.h"
#include "proto/model.pb-c.h"

/*
 * The events that hooks would have given at each earlier stop, oldest first. `knows_manual` says
 * that the attempts are marked as manual or not; otherwise a long gap implies it.
 */
Event **stops_before(struct arena *, const Event *, bool knows_manual, size_t *count);
