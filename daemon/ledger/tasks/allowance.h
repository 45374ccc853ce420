/*
 * How jobs.max_size is divided. A project may hold as much as it leaves free, so it always leaves
 * room for others. Anyone can invent paths, so projects that are not in the history share one half
 * in the same way.
 */
#pragma once

#include <stdint.h>

/* The value for pushed.share. `project` is a key of projects, or 0 if it is not known. */
int64_t allowance_share(int64_t project, char *instance, char *path);

/* Why a share cannot take `bytes` more, or NULL. */
const char *allowance_refusal(int64_t share, int64_t bytes);
