/* The teams that a query may name. */
#pragma once

#include "common/arena.h"
#include "proto/config.pb-c.h"

/* NULL if all these teams are configured; otherwise an error that names the first unknown one. */
const char *teams_fault(struct arena *, const Config *, char *const *names, size_t count);
