#include "worker/webhook/activity.h"

#include <event2/event.h>
#include <string.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/model.h"
#include "common/outcome.h"
#include "common/role.h"
#include "common/system.h"
#include "common/text.h"
#include "common/wire.h"
#include "proto/wire.pb-c.h"
#include "worker/http/request.h"
#include "worker/submit/submit.h"
#include "worker/trace/ids.h"
#include "worker/trace/otlp.h"

#define FLUSH_MS 100
#define SPANS_MAX 512 /* between flushes */
#define KINDS_MAX 64 /* likewise */
#define EVENT_MAX 64
#define REPLY_MAX 400

static struct event *timer;
static uint64_t outcomes[OUTCOME_COUNT];
static bool authenticated;
static struct arena arena;
static Record **records;
static size_t n_records;
static Refused **refused;
static size_t n_refused;

void
activity_flush(void)
{
	Activity activity = ACTIVITY__INIT;

	if (submit_channel() == NULL) {
		base_arm(timer, FLUSH_MS);
		return;
	}
	activity.outcomes = outcomes;
	activity.n_outcomes = OUTCOME_COUNT;
	activity.authenticated = authenticated;
	activity.records = records;
	activity.n_records = n_records;
	activity.refused = refused;
	activity.n_refused = n_refused;
	chan_send(submit_channel(), HISTORY_ACTIVITY, &activity);
	memset(outcomes, 0, sizeof(outcomes));
	authenticated = false;
	arena_free(&arena);
	records = NULL;
	n_records = 0;
	refused = NULL;
	n_refused = 0;
}

static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	activity_flush();
}

/* A 200's reply begins with its outcome. */
static enum outcome
outcome_of(int status, const char *reply)
{
	if (status != 200)
		return status == 401 || status == 403 ? OUTCOME_UNAUTHORIZED
		    : status == 503		      ? OUTCOME_UNAVAILABLE
						      : OUTCOME_INVALID;
	for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		if (text_after(reply, outcome_names[outcome]) != NULL)
			return outcome;
	return OUTCOME_IGNORED;
}

/* Follows the caller's decision if there is one, and else samples at the configured rate. */
static bool
place_span(struct arena *scratch, const struct conn *conn, struct otlp_place *place)
{
	const char *header = request_header(&conn->request, "traceparent");

	struct {
		uint8_t trace[MODEL_TRACE_ID_SIZE], span[IDS_SPAN_SIZE];
		uint64_t dice;
	} *fresh = arena_alloc(scratch, sizeof(*fresh));
	bool sampled;

	if (getentropy(fresh, sizeof(*fresh)) < 0)
		return false;
	place->span = (ids_bytes){IDS_SPAN_SIZE, fresh->span};
	if (header != NULL &&
	    ids_traceparent(scratch, header, &place->trace, &place->parent, &sampled))
		return sampled;
	place->trace = (ids_bytes){MODEL_TRACE_ID_SIZE, fresh->trace};
	place->parent = (ids_bytes){0};
	return fresh->dice >> 8 >= ids_threshold(role_config->self_percentage);
}

static void
trace(const struct conn *conn, const Receiver *receiver, int status, enum outcome outcome)
{
	struct arena scratch = {0};
	struct otlp_place place = {.serves = true};
	struct otlp otlp;

	if (place_span(&scratch, conn, &place)) {
		otlp_begin(&otlp, &arena, "");
		otlp_text(&otlp, "service.name", "pipetrace");
		otlp_text(&otlp, "service.version", VERSION);
		otlp_span(&otlp, "request", place,
		    arena_printf(&scratch, "POST %s", receiver->url_path), conn->began,
		    base_wall_ns());
		otlp_text(&otlp, "http.request.method", "POST");
		otlp_text(&otlp, "http.route", receiver->url_path);
		otlp_text(&otlp, "url.path", receiver->url_path);
		otlp_text(&otlp, "url.scheme", conn->tls != NULL ? "https" : "http");
		otlp_text(&otlp, "client.address", conn->peer);
		otlp_integer(&otlp, "http.response.status_code", status);
		otlp_text(&otlp, "pipetrace.outcome", outcome_names[outcome]);
		if (status >= 500)
			otlp_error(&otlp, arena_printf(&scratch, "%d", status));
		otlp_pack(&otlp, receiver, &records, &n_records);
	}
	arena_free(&scratch);
}

static Refused *
account_of(const Receiver *receiver, const char *event)
{
	for (size_t i = 0; i < n_refused; i++)
		if (model_same(refused[i]->receiver, receiver->name) &&
		    strncmp(refused[i]->event, event, EVENT_MAX) == 0)
			return refused[i];
	if (n_refused == KINDS_MAX)
		return NULL;

	Refused *account = arena_message(&arena, &refused__descriptor);

	account->receiver = receiver->name;
	account->event = arena_printf(&arena, "%.*s", EVENT_MAX, event);
	ARENA_PUSH(&arena, refused, n_refused, account);
	return account;
}

/*
 * Refusals are counted by kind, since job events may be accepted while every pipeline event is
 * refused. An unfinished or filtered event does not show that a stop would be accepted.
 */
static void
note_refusal(const struct conn *conn, const Receiver *receiver, int status, const char *reply)
{
	enum outcome outcome = outcome_of(status, reply);
	bool taken =
	    outcome == OUTCOME_STORED || outcome == OUTCOME_DUPLICATE || outcome == OUTCOME_IGNORED;

	if (!taken && outcome != OUTCOME_INVALID)
		return;

	const char *event = request_header(&conn->request, system_events(receiver->system)->header);
	Refused *account = account_of(receiver, event != NULL ? event : "");

	if (account == NULL)
		return;
	account->interrupted |= taken;
	account->count = taken ? 0 : account->count + 1;
	account->status = (uint32_t)status;
	account->reply = taken ? "" : arena_printf(&arena, "%.*s", REPLY_MAX, reply);
}

void
activity_note(const struct conn *conn, const Receiver *receiver, int status, const char *reply)
{
	enum outcome outcome = outcome_of(status, reply);

	outcomes[outcome]++;
	authenticated |= conn->verified && outcome != OUTCOME_UNAUTHORIZED;
	if (conn->verified && !conn->local)
		note_refusal(conn, receiver, status, reply);
	if (role_config->self_tracing && conn->verified && !conn->local && status != 401 &&
	    n_records < SPANS_MAX && receiver->sends_spans)
		trace(conn, receiver, status, outcome);
	if (!evtimer_pending(timer, NULL))
		base_arm(timer, FLUSH_MS);
}

void
activity_setup(void)
{
	timer = evtimer_new(role_loop, on_timer, NULL);
}
