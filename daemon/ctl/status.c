/* status: the daemon's processes, events and exporters, for people or as JSON. */

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/outcome.h"
#include "common/text.h"
#include "common/view/emit.h"
#include "common/wire.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"
#include "proto/otlp.pb-c.h"
#include "proto/wire.pb-c.h"

#define REFUSALS_OF_CONCERN 4 /* GitLab pauses a hook after as many failures */
#define FAILURES_OF_CONCERN 3
#define FAILING_SECONDS 60 /* enough for a backend to restart */
#define BACKLOG_SECONDS 600 /* as in the alert PipetraceBacklogGrowing */

static double
seconds_since(int64_t unix_ms)
{
	return GREATER((double)base_wall_ms() - (double)unix_ms, 0) / 1000;
}

/* Problems that the operator must fix, although events can still be stored. */
struct concerns {
	struct arena arena;
	char **lines;
	size_t count;
};

#define CONCERN(c, ...) \
	ARENA_PUSH(&(c)->arena, (c)->lines, (c)->count, arena_printf(&(c)->arena, __VA_ARGS__))

static void
find_lost_events(struct concerns *found, const Status *status)
{
	if (status->refused_in_a_row >= REFUSALS_OF_CONCERN)
		CONCERN(found,
		    "the last %" PRIu64 " webhooks were unauthorized; compare the hook's token "
		    "with the configuration",
		    status->refused_in_a_row);
	for (size_t i = 0; i < status->n_refused; i++) {
		const Refused *each = status->refused[i];

		if (each->count >= REFUSALS_OF_CONCERN)
			CONCERN(found,
			    "receiver %s refused the last %" PRIu64
			    " %s%sevents; the reply was %" PRIu32 " %s",
			    each->receiver, each->count, each->event,
			    each->event[0] != '\0' ? " " : "", each->status, each->reply);
	}
	for (size_t i = 0; i < status->n_strays; i++) {
		const Status__Strays *each = status->strays[i];

		CONCERN(found,
		    "receiver %s has had job events but no %s event for %" PRId64
		    " pipelines, the latest in %s; they get no trace until the hook sends that too",
		    each->receiver, each->event, each->pipelines, each->project);
	}
	if (status->strays_given_up > 0)
		CONCERN(found,
		    "the jobs of %" PRId64 " pipeline%s that sent no event were deleted to stay "
		    "within daemon.storage.max_size",
		    status->strays_given_up, text_plural(status->strays_given_up));
}

/* `sent` is what it takes. The first cause that applies explains those after it. */
static void
find_stuck_queue(struct concerns *found, const Status__Queue *queue, const char *sent)
{
	double waited = queue->oldest != 0 ? seconds_since(queue->oldest) : 0;

	if (strcmp(queue->state, "paused") == 0 || strcmp(queue->state, "refusing") == 0)
		CONCERN(found, "%s does not take %s: %s", queue->name, sent, queue->last_error);
	else if (queue->failures >= FAILURES_OF_CONCERN && waited >= FAILING_SECONDS)
		CONCERN(found, "%s keeps failing, and %s have waited %s: %s", queue->name, sent,
		    text_duration(waited).text, queue->last_error);
	else if (waited > BACKLOG_SECONDS)
		CONCERN(found, "%s is behind: its oldest %s have waited %s", queue->name, sent,
		    text_duration(waited).text);
	else if (queue->backlog_bytes > queue->quota_bytes / 2)
		CONCERN(found, "%s is behind: its backlog is %s of at most %s", queue->name,
		    text_size((double)queue->backlog_bytes).text,
		    text_size((double)queue->quota_bytes).text);
}

static void
find_held_work(struct concerns *found, const Status *status)
{
	for (size_t i = 0; i < status->n_queues; i++)
		find_stuck_queue(found, status->queues[i], "spans");
	if (status->api != NULL && status->api->trouble[0] != '\0')
		CONCERN(found, "job logs and catch-up wait: %s", status->api->trouble);
	if (status->tasks_given_up > 0)
		CONCERN(found,
		    "%" PRId64 " job logs or other API tasks were dropped to stay within "
		    "daemon.storage.max_size",
		    status->tasks_given_up);
}

static void
find_concerns(struct concerns *found, const Status *status)
{
	int64_t now = base_wall_ms();

	for (size_t i = 0; i < status->n_crash_loops; i++) {
		const CrashLoop *each = status->crash_loops[i];

		if (now < each->until)
			CONCERN(found, "the %s process has died %" PRIu32 " times, last at %s: %s",
			    each->role, each->deaths, text_time(each->last).text, each->reason);
	}
	if (status->reload_failure[0] != '\0')
		CONCERN(found, "the reload at %s failed, so the old configuration serves: %s",
		    text_time(status->reload_failed_at).text, status->reload_failure);
	for (size_t i = 0; i < status->n_certificates; i++) {
		const Certificate *each = status->certificates[i];

		if (now >= each->warn_from)
			CONCERN(found, "%s %s at %s; renew it and reload", each->key,
			    now < each->ends ? "expires" : "expired", text_time(each->ends).text);
	}
	find_lost_events(found, status);
	find_held_work(found, status);
	for (size_t i = 0; i < status->n_destinations; i++)
		find_stuck_queue(found, status->destinations[i], "notices");
	if (status->comments != NULL && status->comments->trouble[0] != '\0')
		CONCERN(found, "comments wait: %s", status->comments->trouble);
	if (status->n_folds > 0)
		CONCERN(found,
		    "metrics have lost detail to metrics.max_series or to their share of storage");
}

/* The JSON keys that differ between an exporter and a destination, which sets nothing aside. */
static const struct queue_keys {
	const char *list, *backlog, *aside, *delivered, *dropped, *rejected;
} exporter_keys = {"exporters", "backlog_records", "aside_bytes", "delivered_spans",
    "dropped_spans", "rejected_spans"},
  destination_keys = {"destinations", "backlog_notices", NULL, "delivered_notices",
      "dropped_notices", "rejected_notices"};

static void
queues_as_json(
    struct buf *out, const struct queue_keys *keys, Status__Queue *const *queues, size_t count)
{
	emit_open(out, keys->list, '[');
	for (size_t i = 0; i < count; i++) {
		const Status__Queue *queue = queues[i];

		emit_open(out, NULL, '{');
		emit_text(out, "name", queue->name);
		emit_text(out, "state", queue->state);
		emit_integer(out, keys->backlog, queue->backlog_records);
		emit_integer(out, "backlog_bytes", queue->backlog_bytes);
		if (keys->aside != NULL)
			emit_integer(out, keys->aside, queue->aside_bytes);
		emit_integer(out, "quota_bytes", queue->quota_bytes);
		emit_real(out, "oldest_age_seconds",
		    queue->oldest != 0 ? seconds_since(queue->oldest) : 0);
		emit_integer(out, keys->delivered, queue->delivered_spans);
		emit_integer(out, keys->dropped, queue->dropped_spans);
		emit_integer(out, keys->rejected, queue->rejected_spans);
		emit_text(out, "last_error", queue->last_error);
		emit_time(out, "last_error_at", queue->last_error_at);
		emit_close(out, '}');
	}
	emit_close(out, ']');
}

static void
errors_as_json(struct buf *out, const Status__Api *api)
{
	emit_text(out, "trouble", api->trouble);
	emit_text(out, "waiting_for", api->limit != NULL ? api->limit->reason : "");
	emit_time(out, "waiting_until", api->limit != NULL ? api->limit->until : 0);
	emit_text(out, "last_error", api->last_error);
	emit_time(out, "last_error_at", api->last_error_at);
}

static void
fold_as_json(struct buf *out, const Status__Fold *fold)
{
	emit_open(out, NULL, '{');
	emit_text(out, "metric", fold->metric);
	emit_integer(out, "max_series", fold->max_series);
	emit_integer(out, "projects", fold->projects);
	emit_flag(out, "merges_projects", fold->merges_projects);
	emit_close(out, '}');
}

static void
storage_as_json(struct buf *out, const Status *status)
{
	emit_integer(out, "database_bytes", status->database_bytes);
	emit_integer(out, "database_limit_bytes", status->database_limit);
	emit_open(out, "storage", '[');
	for (size_t i = 0; i < status->n_shares; i++) {
		const Status__Share *share = status->shares[i];

		emit_open(out, NULL, '{');
		emit_text(out, "name", share->name);
		if (share->limit > 0)
			emit_integer(out, "share_bytes", share->limit);
		if (share->held > 0)
			emit_integer(out, "held_bytes", share->held);
		emit_text(out, "when_short", share->policy);
		emit_open(out, "tables", '[');
		for (size_t t = 0; t < share->n_tables; t++)
			emit_text(out, NULL, share->tables[t]);
		emit_close(out, ']');
		emit_close(out, '}');
	}
	emit_close(out, ']');
	emit_integer(out, "aside_records", status->aside_records);
	emit_open(out, "damaged_databases", '[');
	for (size_t i = 0; i < status->n_damaged; i++)
		emit_text(out, NULL, status->damaged[i]);
	emit_close(out, ']');
}

static void
as_json(struct buf *out, const Status *status, const struct concerns *concerns)
{
	emit_open(out, NULL, '{');
	emit_text(out, "version", status->version);
	emit_flag(out, "healthy", status->trouble[0] == '\0' && concerns->count == 0);
	emit_text(out, "trouble", status->trouble);
	emit_open(out, "concerns", '[');
	for (size_t i = 0; i < concerns->count; i++)
		emit_text(out, NULL, concerns->lines[i]);
	emit_close(out, ']');
	emit_open(out, "certificates", '[');
	for (size_t i = 0; i < status->n_certificates; i++) {
		emit_open(out, NULL, '{');
		emit_text(out, "key", status->certificates[i]->key);
		emit_time(out, "expires", status->certificates[i]->ends);
		emit_close(out, '}');
	}
	emit_close(out, ']');
	emit_open(out, "processes", '[');
	for (size_t i = 0; i < status->n_processes; i++) {
		emit_open(out, NULL, '{');
		emit_text(out, "role", status->processes[i]->role);
		emit_integer(out, "pid", status->processes[i]->pid);
		emit_time(out, "started", status->processes[i]->started);
		emit_flag(out, "leaving", status->processes[i]->leaving);
		emit_close(out, '}');
	}
	emit_close(out, ']');
	emit_time(out, "events_since", status->counted_since);
	emit_open(out, "events", '{');
	for (size_t i = 0; i < LESSER(status->n_outcomes, OUTCOME_COUNT); i++)
		emit_integer(out, outcome_names[i], (int64_t)status->outcomes[i]);
	emit_close(out, '}');
	queues_as_json(out, &exporter_keys, status->queues, status->n_queues);
	queues_as_json(out, &destination_keys, status->destinations, status->n_destinations);
	if (status->api != NULL) {
		emit_open(out, "api", '{');
		emit_integer(out, "waiting_tasks", status->api->waiting);
		emit_integer(out, "tasks_given_up", status->tasks_given_up);
		emit_integer(out, "projects", status->api->projects);
		errors_as_json(out, status->api);
		emit_close(out, '}');
	}
	if (status->comments != NULL) {
		emit_open(out, "comments", '{');
		emit_integer(out, "waiting", status->comments->waiting);
		errors_as_json(out, status->comments);
		emit_close(out, '}');
	}
	emit_open(out, "folded_metrics", '[');
	for (size_t i = 0; i < status->n_folds; i++)
		fold_as_json(out, status->folds[i]);
	emit_close(out, ']');
	storage_as_json(out, status);
	emit_close(out, '}');
	buf_puts(out, "\n");
}

static void
queue_as_text(struct buf *out, const Status__Queue *queue, const char *held, const char *sent)
{
	client_line(out, "  %s: %s", queue->name, queue->state);
	client_line(out, "    backlog %" PRId64 " %s%s, %s of %s%s%s", queue->backlog_records, held,
	    text_plural(queue->backlog_records), text_size((double)queue->backlog_bytes).text,
	    text_size((double)queue->quota_bytes).text, queue->oldest != 0 ? ", oldest " : "",
	    queue->oldest != 0 ? text_duration(seconds_since(queue->oldest)).text : "");
	if (queue->aside_bytes > 0)
		client_line(out, "    set aside %s, which counts as backlog",
		    text_size((double)queue->aside_bytes).text);
	client_line(out, "    %s: %" PRId64 " delivered, %" PRId64 " rejected, %" PRId64 " dropped",
	    sent, queue->delivered_spans, queue->rejected_spans, queue->dropped_spans);
	if (queue->last_error_at != 0)
		client_line(out, "    last error, %s ago: %s",
		    text_duration(seconds_since(queue->last_error_at)).text, queue->last_error);
}

static void
errors_as_text(struct buf *out, const Status__Api *api)
{
	if (api->limit != NULL) {
		buf_puts(out, "  waiting for ");
		text_visible(out, api->limit->reason);
		client_wait_left(out, api->limit);
		buf_puts(out, "\n");
	}
	if (api->trouble[0] != '\0')
		client_line(out, "  PAUSED: %s", api->trouble);
	else if (api->last_error_at != 0)
		client_line(out, "  last error, %s ago: %s",
		    text_duration(seconds_since(api->last_error_at)).text, api->last_error);
}

static void
api_as_text(struct buf *out, const Status__Api *api)
{
	buf_puts(out, "\nCI systems' APIs\n");
	client_line(out, "  %" PRId64 " known project%s, %" PRId64 " task%s waiting", api->projects,
	    text_plural(api->projects), api->waiting, text_plural(api->waiting));
	errors_as_text(out, api);
}

static void
comments_as_text(struct buf *out, const Status__Api *comments)
{
	buf_puts(out, "\nComments on merge requests\n");
	client_line(out, "  %" PRId64 " waiting", comments->waiting);
	errors_as_text(out, comments);
}

static void
folds_as_text(struct buf *out, const Status *status)
{
	buf_puts(out, "\nFolded metrics\n");
	for (size_t i = 0; i < status->n_folds; i++) {
		const Status__Fold *fold = status->folds[i];

		client_line(out, "  %s: %" PRId64 " project%s with branches and names folded%s",
		    fold->metric, fold->projects, text_plural(fold->projects),
		    fold->merges_projects ? "; FURTHER PROJECTS ARE MERGED" : "");
	}
	client_line(out,
	    "  raise metrics.max_series, now %" PRId64
	    ", or daemon.storage.max_size; or list fewer metrics.branches",
	    status->folds[0]->max_series);
}

static void
as_text(struct buf *out, const Status *status, const struct concerns *concerns)
{
	if (status->trouble[0] != '\0')
		client_line(out, "pipetrace %s: EVENTS CANNOT BE STORED: %s", status->version,
		    status->trouble);
	else
		client_line(out, "pipetrace %s: %s", status->version,
		    concerns->count > 0 ? "NEEDS ATTENTION" : "healthy");
	for (size_t i = 0; i < concerns->count; i++)
		client_line(out, "  %s", concerns->lines[i]);
	buf_puts(out, "\nProcesses\n");
	for (size_t i = 0; i < status->n_processes; i++) {
		const Process *process = status->processes[i];

		client_line(out, "  %-12s %7" PRId64 "  up %s%s", process->role, process->pid,
		    text_duration(seconds_since(process->started)).text,
		    process->leaving ? ", leaving" : "");
	}
	client_line(out, "%s", "");
	client_line(out, "Events since %s", text_time(status->counted_since).text);
	for (size_t i = 0; i < LESSER(status->n_outcomes, OUTCOME_COUNT); i++)
		client_line(out, "  %-13s %" PRIu64, outcome_names[i], status->outcomes[i]);
	buf_puts(out, "\nExporters\n");
	for (size_t i = 0; i < status->n_queues; i++)
		queue_as_text(out, status->queues[i], "record", "spans");
	if (status->n_destinations > 0)
		buf_puts(out, "\nDestinations of notices\n");
	for (size_t i = 0; i < status->n_destinations; i++)
		queue_as_text(out, status->destinations[i], "notice", "notices");
	if (status->api != NULL)
		api_as_text(out, status->api);
	if (status->comments != NULL)
		comments_as_text(out, status->comments);
	if (status->n_folds > 0)
		folds_as_text(out, status);
	buf_puts(out, "\nDatabase\n");
	client_line(out, "  %s of %s", text_size((double)status->database_bytes).text,
	    text_size((double)status->database_limit).text);
	if (status->aside_records > 0)
		client_line(out, "  %" PRId64 " record%s set aside; see \"pipetracectl aside\"",
		    status->aside_records, status->aside_records == 1 ? " is" : "s are");
	for (size_t i = 0; i < status->n_damaged; i++)
		client_line(out, "  a damaged database is kept as %s", status->damaged[i]);
}

int
commands_status(struct client *client, int argc, char *argv[])
{
	bool json = commands_wants_json(argc, argv);
	const Status *status = client_ask(client, CONTROL_STATUS, NULL, &status__descriptor);
	struct concerns concerns = {0};
	struct buf out = {0};

	find_concerns(&concerns, status);
	(json ? as_json : as_text)(&out, status, &concerns);
	arena_free(&concerns.arena);
	client_print(&out);
	buf_free(&out);
	return 0;
}
