/* The daemon's status: its processes, its events and its queues. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/chan.h"
#include "proto/wire.pb-c.h"

extern const struct chan_handler status_roster_handler;

Status *status_describe(struct arena *);
