/*
 * The names of tests, stored once for each project. Each takes a statement, so those of a large
 * report are queued in slices, between which webhooks get their turn.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/junit.pb-c.h"

/* An estimate of the most space that a report's names take. */
size_t names_size(const TestReport *);
/*
 * `order` has the index of each test, mostly by id, and is used up. One slice is
 * written at once.
 */
void names_store(int64_t project, const TestReport *, uint32_t *order);
/* Writes a queued slice. Returns its names_size(), or 0 if there is none. */
size_t names_write_next(void);
