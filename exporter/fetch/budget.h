/*
 * When the next request may be sent, given api.requests_per_minute and the rate limit that the API
 * reports.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "exporter/fetch/headers.h"
#include "proto/config.pb-c.h"

#define BUDGET_BRIEF_MS 3000 /* an App's request waits at most this long in a shared slot */

/* One token's, or one installation's. It starts zeroed but for `receiver`. */
struct budget {
	const Receiver *receiver;
	double spent_until; /* steady milliseconds */
	int64_t held_until, untold_hold;
	bool scarce; /* so few requests remain that each must await the answer to the last */
};

/* Spends one request and returns 0, or returns the milliseconds until one may be spent. */
int64_t budget_spend(struct budget *);
/* The milliseconds until a limit that was reached resets. */
int64_t budget_held_ms(const struct budget *);
/* A pause that we choose, and not because a limit was reached. */
void budget_pause(struct budget *, int64_t milliseconds);
/* `retry_after` is in seconds, or 0. */
void budget_note(struct budget *, bool throttled, const struct headers *, int64_t retry_after);
