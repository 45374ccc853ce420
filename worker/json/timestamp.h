/* CI systems' times, in each of their spellings. */
#pragma once

#include <stdint.h>

/*
 * Unix nanoseconds for "2026-07-28 22:09:25 UTC", "… -0700" and ISO 8601 with a zone. Returns 0 for
 * anything else, a time without a zone included.
 */
int64_t timestamp_parse(const char *text);

/* The same for "2026-07-28T22:09:25", taken as UTC. Reads at most 19 bytes. */
int64_t timestamp_civil(const char *text);
