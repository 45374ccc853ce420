/*
 * How storage.max_size is divided. From the top: the write-ahead log's share, a margin, the ceiling
 * of the database file, room for bursts, and the mark above which things are deleted.
 */
#pragma once

#include <stdint.h>

int64_t budget_log(void);
int64_t budget_ceiling(void);
int64_t budget_mark(void);

/* The bytes that one step of any clean-up may touch. */
int64_t budget_step(void);
