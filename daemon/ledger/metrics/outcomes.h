/* Counts the outcomes of requests since the ledger started. */
#pragma once

#include <stdbool.h>

#include "proto/wire.pb-c.h"

void outcomes_setup(void);
/* `more` is indexed by enum outcome. */
void outcomes_add(const uint64_t *more, size_t count, bool authenticated);
void outcomes_describe(Status *);
