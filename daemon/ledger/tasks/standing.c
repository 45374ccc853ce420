#include "daemon/ledger/tasks/standing.h"

#include <inttypes.h>

#include "common/base.h"
#include "common/ci_api.h"
#include "common/receiver.h"
#include "common/role.h"
#include "common/text.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/backfill.h"
#include "daemon/ledger/tasks/catchup.h"
#include "daemon/ledger/tasks/lane.h"
#include "daemon/ledger/tasks/tasks.h"

#define FAILURES_OF_CONCERN 4

/* These tasks' ids would mean something else to any other API, so they wait for their own API. */
char *
standing_of_stranded(struct arena *arena)
{
	int64_t count;

	for (char *instance = "";
	     (instance = tasks_instance_after(arena, instance, &count)) != NULL;)
		if (receiver_with_api(role_config, instance) == NULL)
			return arena_printf(arena,
			    "%" PRId64 " task%s for %s can wait up to a week, but no receiver has "
			    "an API for that instance; check api.instance and api.url",
			    count, text_plural(count), instance);
	return NULL;
}

static const char *
trouble_of(const struct lane *lane)
{
	return lane->stalls > 0 ? lane->error.text
	    : !capacity_spare() ? "the database or an exporter's queue is short of room"
				: "";
}

static Wait *
wait_for(struct arena *arena, const char *reason, int64_t ms)
{
	Wait *wait = arena_message(arena, &wait__descriptor);

	wait->reason = (char *)reason;
	wait->until = ms > 0 ? base_wall_ms() + ms : 0;
	return wait;
}

/* NULL unless the fetcher still reports one. A fetcher that has restarted knows of none. */
static Wait *
limit_of(struct arena *arena, const struct lane *lane)
{
	int64_t now = base_steady_ms();

	if (lane->receiver == NULL || now >= lane->limit.until ||
	    now - lane->limit.heard_at > 2 * WIRE_THROTTLE_REPEAT_MS)
		return NULL;
	return wait_for(arena,
	    lane->limit.by_server ? arena_printf(arena, "%s's rate limit to reset",
					ci_api_of(lane->receiver->system)->title)
				  : "its turn under api.requests_per_minute",
	    lane->limit.until - now);
}

/* If so, a message must name the receiver. */
static bool
has_peers(const struct lane *lane)
{
	size_t alike = 0;

	for (size_t i = 1; i < n_lanes; i++)
		alike += lanes[i].comments == lane->comments;
	return alike > 1;
}

static char *
attributed(struct arena *arena, const struct lane *lane, const char *text)
{
	return lane->receiver != NULL && has_peers(lane)
	    ? arena_printf(arena, "%s: %s", lane->receiver->name, text)
	    : (char *)text;
}

static void
describe_errors(struct arena *arena, Status__Api *status, const struct lane *lane)
{
	const char *trouble = trouble_of(lane)[0] != '\0' ? trouble_of(lane)
	    : lane->failures >= FAILURES_OF_CONCERN
	    ? lane->error.text
	    : delayed_owners_describe(arena, &lane->delayed);
	Wait *limit = limit_of(arena, lane);

	if (limit != NULL && (status->limit == NULL || limit->until > status->limit->until)) {
		if (has_peers(lane))
			limit->reason =
			    arena_printf(arena, "%s, at %s", limit->reason, lane->receiver->name);
		status->limit = limit;
	}
	if (trouble[0] != '\0')
		status->trouble = attributed(arena, lane, trouble);
	if (lane->error.at > status->last_error_at) {
		status->last_error = attributed(arena, lane, lane->error.text);
		status->last_error_at = lane->error.at;
	}
}

/* Counts are per instance, and several lanes may serve one instance. */
static bool
is_first_for_instance(const struct lane *lane)
{
	return lane->receiver ==
	    (lane->comments ? receiver_with_comments : receiver_with_api)(
		role_config, lane->receiver->api_instance);
}

Status__Api *
standing_of_comments(struct arena *arena)
{
	Status__Api *status = arena_message(arena, &status__api__descriptor);

	for (const struct lane *lane = lanes; lane < lanes + n_lanes; lane++) {
		if (!lane->comments)
			continue;
		if (is_first_for_instance(lane))
			status->waiting += tasks_count_comments(lane->receiver->api_instance);
		describe_errors(arena, status, lane);
	}
	return role_config->comments ? status : NULL;
}

Status__Api *
standing_of_apis(struct arena *arena)
{
	Status__Api *status = arena_message(arena, &status__api__descriptor);
	char *stranded = standing_of_stranded(arena);

	status->waiting = tasks_count_live();
	for (const struct lane *lane = lanes; lane < lanes + n_lanes; lane++) {
		if (lane->comments)
			continue;
		if (lane->receiver != NULL && is_first_for_instance(lane))
			status->projects += catchup_count(lane->receiver->api_instance);
		describe_errors(arena, status, lane);
	}
	if (stranded != NULL)
		status->trouble = status->trouble[0] != '\0'
		    ? arena_printf(arena, "%s; %s", stranded, status->trouble)
		    : stranded;
	return role_config->uses_api || stranded != NULL ? status : NULL;
}

static Wait *
wait_for_retry(struct arena *arena, const char *error, int64_t ms)
{
	return wait_for(
	    arena, error[0] != '\0' ? arena_printf(arena, "a retry: %s", error) : "a retry", ms);
}

/* There is always something. The command shows it only while its counts stand still. */
static Wait *
wait_of_backfill(struct arena *arena, const struct lane *lane)
{
	Wait *wait = limit_of(arena, lane);
	size_t live = 0, own = 0;

	if (lane->stalls > 0)
		return wait_for_retry(
		    arena, lane->error.text, lane->paused_until - base_steady_ms());
	if (!capacity_spare())
		return wait_for(arena, "room in the database or in an exporter's queue", 0);
	if (wait != NULL)
		return wait;
	for (size_t i = 0; i < LANE_WIDTH; i++)
		if (lane->out[i] != 0)
			++*(lane->is_backfills[i] ? &own : &live);
	if (own > 0)
		return wait_for(arena,
		    arena_printf(arena, "%s to answer", ci_api_of(lane->receiver->system)->title),
		    0);
	if (live == LANE_WIDTH) {
		wait = wait_for(arena, "the requests for new pipelines, which go first", 0);
		wait->tasks = tasks_count_live();
		return wait;
	}

	int64_t delay = tasks_delay(backfill_running(lane->receiver));

	return delay > 0 ? wait_for_retry(arena, backfill_retry_reason(), delay)
			 : wait_for(arena, "the daemon's parser process", 0);
}

Progress
standing_of_backfill(struct arena *arena, const struct chan *client)
{
	const struct lane *lane = lane_of(backfill_receiver(), false);
	Progress progress = PROGRESS__INIT;

	if (!backfill_is_for(client)) {
		progress.queued = true;
		progress.wait = wait_for(
		    arena, arena_printf(arena, "the backfill of %s to end", backfill_scope()), 0);
		return progress;
	}
	progress = backfill_progress();
	progress.trouble = (char *)trouble_of(lane);
	progress.stalls = lane->stalls;
	progress.wait = wait_of_backfill(arena, lane);
	return progress;
}
