#include "exporter/fetch/budget.h"

#include <stdint.h>

#include "common/base.h"
#include "common/log.h"
#include "common/text.h"
#include "common/wire.h"
#include "exporter/fetch/headers.h"

#define BURST_MS 1000
#define HOLD_FIRST_MS 1000
#define HOLD_UNTOLD_GROWTH 60
#define HOLD_MAX_MS 3600000
/* A reported count may miss the requests that were in flight with it, and as many may follow. */
#define SCARCE_BELOW (2 * WIRE_QUERIES_MAX)

int64_t
budget_spend(struct budget *budget)
{
	int64_t now = base_steady_ms(),
		wait = GREATER(budget->held_until, (int64_t)budget->spent_until) - now;

	if (wait > 0)
		return wait;
	budget->spent_until = GREATER(budget->spent_until, (double)(now - BURST_MS)) +
	    60000.0 / (double)budget->receiver->api_rate;
	return 0;
}

int64_t
budget_held_ms(const struct budget *budget)
{
	return GREATER(budget->held_until - base_steady_ms(), 0);
}

void
budget_pause(struct budget *budget, int64_t milliseconds)
{
	budget->spent_until =
	    GREATER(budget->spent_until, (double)(base_steady_ms() + milliseconds));
}

void
budget_note(
    struct budget *budget, bool throttled, const struct headers *headers, int64_t retry_after)
{
	const struct ci_api *ci_api = ci_api_of(budget->receiver->system);
	int64_t first = GREATER(ci_api->untold_hold_ms, HOLD_FIRST_MS), hold = 0;
	struct headers_limit limit = headers_tightest(headers);

	if (limit.remaining >= 0)
		budget->scarce = limit.remaining < SCARCE_BELOW;
	/*
	 * If some requests remain, the reset time is for a different limit than the one that was
	 * reached.
	 */
	if (limit.remaining == 0 || (throttled && limit.remaining < 0))
		hold = limit.reset_ms;
	if (throttled && retry_after > 0)
		hold = LESSER(retry_after, HOLD_MAX_MS) * 1000;
	if (throttled && hold <= 0 && base_steady_ms() < budget->held_until)
		return; /* it was in flight when the wait began */
	if (!throttled)
		budget->untold_hold = 0;
	else if (hold <= 0)
		hold = budget->untold_hold =
		    LESSER(GREATER(2 * budget->untold_hold, first), HOLD_UNTOLD_GROWTH * first);
	if (hold <= 0)
		return;
	hold = LESSER(hold, HOLD_MAX_MS);
	budget->held_until = GREATER(budget->held_until, base_steady_ms() + hold);
	log_limited(LOG_LEVEL_INFO, "%s: %s's rate limit is reached; waiting %s",
	    budget->receiver->name, ci_api->title, text_duration((double)hold / 1000).text);
}
