/* Works out, for the rows of earlier formats, what the sources report since format 4. */
#pragma once

#include <stdint.h>

#include "common/arena.h"

/* Converts the first pipeline after the key `after`, and returns its key, or 0 at the end. */
int64_t format4_convert_pipeline(struct arena *, int64_t after);
