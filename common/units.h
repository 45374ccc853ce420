/* Quantities as operators write them. Each function takes the whole text or fails. */
#pragma once

#include "common/base.h"

/* Go's durations ("1h30m", "200ms"), and also days and weeks ("90d", "2w"). */
bool units_duration_ms(const char *text, int64_t *ms);

/* "1048576", "512KiB", "25MiB", "1GB". */
bool units_size(const char *text, int64_t *bytes);
bool units_integer(const char *text, int64_t *value);
bool units_real(const char *text, double *value);

/* The first and last moments of a calendar month, "2026-07". */
bool units_month(const char *text, int64_t *since, int64_t *until);

/*
 * A duration ago, an RFC 3339 time, or a date, which means `into_day` milliseconds after its
 * midnight. Returns NULL, or what is wrong with the text: "is not in the calendar".
 */
const char *units_moment(const char *text, int64_t into_day, int64_t *unix_ms);
