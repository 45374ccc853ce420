/* What every fuzz target has. */
#pragma once

#include <stdlib.h>

#include "common/base.h"

#define FUZZ_CHECK(holds) ((holds) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
