/*
 * Deletes pipelines in steps of bounded size. A pipeline's own row is deleted first, so that the
 * pipeline is unknown from then on. Rows that a step leaves behind are deleted in later steps, even
 * after a restart.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ERASE_NONE_LEFT 0
#define ERASE_NOT_YET (-1)

/*
 * `next` does a little work, and returns a pipeline's key or one of the values above. Returns false
 * once nothing is left. The caller commits.
 */
bool erase_step(int64_t (*next)(void *), void *);

/* Deletes one batch of the rows that were left behind. False if there are none. */
bool erase_remains(void);
