/*
 * The rest of -n, once the configuration has been read: what else a start or a reload could fail
 * on.
 */
#pragma once

#include "common/role.h"
#include "daemon/master/spawn.h"

/* Exits with the cause if a start would fail. Else it may warn, and gives the line to print. */
const char *rehearsal_verdict(const struct spawn_config *, const Config *, const char *argv0);
