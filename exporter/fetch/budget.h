/*
 * When the next request may go: by api.requests_per_minute, and by what GitLab says of its limit.
 */
#pragma once

#include <stdint.h>

#include "exporter/fetch/headers.h"

/* Spends one request and returns 0, or returns the milliseconds until one may be spent. */
int64_t budget_spend(void);
/* `retry_after` is in seconds, or 0. */
void budget_note(long status, const struct headers *, int64_t retry_after);
