#pragma once

#include "daemon/analyst/causes/finding.h"

#define CAUSE_TABLE_ROWS (CAUSE_COUNT + 2)

/* The rows of common/cause.h, and then the passes that work on the findings of all of them. */
extern const struct cause *const cause_table[CAUSE_TABLE_ROWS];
