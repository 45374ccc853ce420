#include "exporter/fetch/budget.h"

#include <stdint.h>

#include "common/base.h"
#include "common/log.h"
#include "common/role.h"
#include "common/text.h"
#include "exporter/fetch/headers.h"

#define BURST_MS 1000
#define HOLD_FIRST_MS 1000
#define HOLD_UNTOLD_MAX_MS 60000
#define HOLD_MAX_MS 3600000

static double spent_until; /* steady milliseconds */
static int64_t held_until, untold_hold;

int64_t
budget_spend(void)
{
	int64_t now = base_steady_ms(), wait = GREATER(held_until, (int64_t)spent_until) - now;

	if (wait > 0)
		return wait;
	spent_until = GREATER(spent_until, (double)(now - BURST_MS)) +
	    60000.0 / (double)role_config->api_rate;
	return 0;
}

void
budget_note(long status, const struct headers *headers, int64_t retry_after)
{
	int64_t hold =
	    headers->remaining == 0 || status == 429 ? headers->reset * 1000 - base_wall_ms() : 0;

	if (status == 429 && retry_after > 0)
		hold = LESSER(retry_after, HOLD_MAX_MS) * 1000;
	if (status != 429)
		untold_hold = 0;
	else if (hold <= 0)
		hold = untold_hold =
		    LESSER(GREATER(2 * untold_hold, HOLD_FIRST_MS), HOLD_UNTOLD_MAX_MS);
	if (hold <= 0)
		return;
	hold = LESSER(hold, HOLD_MAX_MS);
	held_until = GREATER(held_until, base_steady_ms() + hold);
	log_limited(LOG_LEVEL_INFO, "GitLab's rate limit is reached; waiting %s",
	    text_duration((double)hold / 1000).text);
}
