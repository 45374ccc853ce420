#include "daemon/ledger/tasks/delayed_owners.h"

#include <stdio.h>
#include <string.h>

#include "common/base.h"
#include "common/log.h"

#define DELAY_MIN_MS 1000
#define DELAY_MAX_MS 3600000
#define RETURN_MS 3000 /* for a delayed task to be tried, and to come back */

int64_t
delayed_owners_note(struct delayed_owners *delayed, const Done *done)
{
	int64_t delay = LESSER(GREATER(done->delay->ms, DELAY_MIN_MS), DELAY_MAX_MS),
		now = base_steady_ms();
	struct delayed_owners_cause *cause = delayed->causes;
	bool is_known = false;

	for (size_t i = 0; i < DELAYED_OWNERS_MAX && !is_known; i++) {
		is_known = strncmp(delayed->causes[i].reason, done->reason,
			       sizeof(cause->reason) - 1) == 0;
		if (is_known || delayed->causes[i].until < cause->until)
			cause = &delayed->causes[i];
	}
	if (done->delay->needs_operator && (!is_known || cause->until < now))
		log_limited(LOG_LEVEL_ERROR, "%s", done->reason);
	snprintf(cause->reason, sizeof(cause->reason), "%s", done->reason);
	cause->until = now + delay + RETURN_MS;
	return delay;
}

char *
delayed_owners_describe(struct arena *arena, const struct delayed_owners *delayed)
{
	char *text = "";

	for (size_t i = 0; i < DELAYED_OWNERS_MAX; i++)
		if (delayed->causes[i].until > base_steady_ms())
			text = arena_printf(arena, "%s%s%s", text, text[0] != '\0' ? "; " : "",
			    delayed->causes[i].reason);
	return text;
}
