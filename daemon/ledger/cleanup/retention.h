/* Decides which history is deleted, by age or to make room. The spool is never touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void retention_setup(void);

/*
 * Deletes one batch of the oldest finished history, whatever its age. False if none may be deleted.
 */
bool retention_shrink(void);

/*
 * Deletes one batch of the pipelines that meet an SQL condition, even if they await export.
 * `cursor` starts at 0. The caller commits, and calls again until this is false.
 */
bool retention_erase_step(const char *condition, int64_t *cursor);
