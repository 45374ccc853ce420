/* Quantities as operators write them. Each function takes the whole text or fails. */
#pragma once

#include "common/base.h"

/* Go's durations ("1h30m", "200ms"), and also days and weeks ("90d", "2w"). */
bool units_duration_ms(const char *text, int64_t *ms);

/* "1048576", "512KiB", "25MiB", "1GB". */
bool units_size(const char *text, int64_t *bytes);
bool units_integer(const char *text, int64_t *value);
bool units_real(const char *text, double *value);
