/*
 * Pushes metrics. They are cumulative, so nothing is queued or retried: the next round makes up for
 * one that fails.
 */
#pragma once

#include <stdint.h>

#include "common/role.h"

void metric_push_setup(void);
/* Whether metrics are pushed anywhere. */
bool metric_push_has_rounds(void);
/* Takes the channel from the metrics worker. */
void metric_push_accept(enum role peer, uint32_t id, int fd);
/* Calls `done` when the pending rounds have been sent. */
void metric_push_stop(void (*done)(void));
