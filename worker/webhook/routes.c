#include "worker/webhook/routes.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/log.h"
#include "common/outcome.h"
#include "common/receiver.h"
#include "common/role.h"
#include "common/system.h"
#include "common/text.h"
#include "common/wire.h"
#include "worker/http/conn.h"
#include "worker/http/request.h"
#include "worker/http/secret.h"
#include "worker/http/server.h"
#include "worker/sources/sources.h"
#include "worker/submit/submit.h"
#include "worker/webhook/activity.h"
#include "worker/webhook/auth.h"
#include "worker/webhook/push.h"
#include "worker/webhook/upload.h"

#define NOT_ALLOWED "this address is not in allow_from"

/* A webhook's route is ROUTE_WEBHOOK plus the index of its receiver. */
enum route { ROUTE_NONE, ROUTE_HEALTH, ROUTE_STEPS, ROUTE_TESTS, ROUTE_WEBHOOK };

static const Receiver *
receiver_of(const struct conn *conn)
{
	return role_config->receivers[conn->route - ROUTE_WEBHOOK];
}

static void
reply_filtered(struct conn *conn, struct arena *arena, const char *instance)
{
	struct buf shown = {0};

	text_visible(&shown, instance);
	conn_reply(conn, 200, "",
	    arena_printf(arena, "%s: by instances, this receiver does not accept %s",
		outcome_names[OUTCOME_FILTERED], buf_text(&shown)));
	buf_free(&shown);
}

static void
health_head(struct conn *conn)
{
	conn->max_body = 0;
}

static void
health_body(struct conn *conn)
{
	/* The cause is for the operator's log, not for strangers. */
	if (submit_trouble() != NULL)
		conn_reply(conn, 503, "", "events cannot be stored now");
	else
		conn_reply(conn, 200, "", "ok");
}

/* Its receiver is not known until its body is read. */
static void
local_head(struct conn *conn)
{
	conn->verified = true;
	conn->max_body = 0;
	for (size_t i = 0; i < role_config->n_receivers; i++)
		conn->max_body =
		    GREATER(conn->max_body, (size_t)role_config->receivers[i]->max_body_size);
}

static void
webhook_head(struct conn *conn)
{
	const Receiver *receiver = receiver_of(conn);

	if (conn->local) {
		local_head(conn);
		return;
	}
	bool allowed = auth_allows(receiver, &conn->address), proven = false;
	const char *refusal = allowed
	    ? auth_check_head(receiver, &conn->request, base_wall_ms() / 1000, &proven)
	    : NOT_ALLOWED;

	/*
	 * Anyone can claim a signature, so only a token authenticates a request before its body is
	 * read.
	 */
	conn->verified = refusal == NULL && proven;
	conn->max_body = (size_t)receiver->max_body_size;
	if (refusal != NULL)
		conn_reply(conn, allowed ? 401 : 403, "", refusal);
}

static void
on_submitted(void *context, enum outcome outcome, const char *reply)
{
	conn_reply(context,
	    outcome == OUTCOME_UNAVAILABLE   ? 503
		: outcome == OUTCOME_INVALID ? 413
					     : 200,
	    "", reply);
}

static const char *
instance_of(const Event *event)
{
	return event->pipeline->instance;
}

/*
 * An event from pipetracectl has no receiver. If one receiver filters it out, a later one may
 * accept it.
 */
struct saved {
	struct conn *conn;
	struct buf body;
	size_t next; /* among the receivers */
};

static void
on_saved(void *context, enum outcome outcome, const char *reply)
{
	struct saved *saved = context;
	Config only = *role_config;

	only.n_receivers = 1;
	while (outcome == OUTCOME_FILTERED && saved->next < role_config->n_receivers) {
		const Receiver *receiver;
		struct arena arena = {0};

		only.receivers = &role_config->receivers[saved->next++];

		struct hook hook =
		    sources_read_saved(&arena, &only, false, &saved->body, &receiver);

		if (hook.event != NULL && receiver != NULL &&
		    receiver_speaks_for(role_config, receiver, instance_of(hook.event))) {
			submit_event(&arena, receiver, hook.event, UPDATE_LIVE, on_saved, saved);
			return;
		}
		arena_free(&arena);
	}
	on_submitted(saved->conn, outcome, reply);
	buf_free(&saved->body);
	free(saved);
}

static void
submit_saved(struct conn *conn, struct arena *arena, const Receiver *receiver, const Event *event)
{
	struct saved *saved = base_calloc(1, sizeof(*saved));

	*saved = (struct saved){conn, conn->request.body, 1};
	conn->request.body = (struct buf){0};
	while (role_config->receivers[saved->next - 1] != receiver)
		saved->next++;
	submit_event(arena, receiver, event, UPDATE_LIVE, on_saved, saved);
}

static void
webhook_body(struct conn *conn)
{
	struct buf *body = &conn->request.body;
	const Receiver *receiver = receiver_of(conn);
	const char *refusal = conn->local ? NULL : auth_check_body(receiver, &conn->request);
	struct arena arena = {0};

	if (refusal != NULL) {
		conn_reply(conn, 401, "", refusal);
		return;
	}
	conn->verified = true;
	server_trust(conn);
	server_charge(conn, body->length);
	struct hook hook = conn->local
	    ? sources_read_saved(&arena, role_config, false, body, &receiver)
	    : sources_read(&arena, receiver, body);
	if (hook.event == NULL)
		conn_reply(conn, hook.status, "", hook.reason);
	else if (receiver == NULL ||
	    !receiver_speaks_for(role_config, receiver, instance_of(hook.event)))
		reply_filtered(conn, &arena, instance_of(hook.event));
	else if (conn->local)
		submit_saved(conn, &arena, receiver, hook.event);
	else
		submit_event(&arena, receiver, hook.event, UPDATE_LIVE, on_submitted, conn);
	arena_free(&arena);
}

/* A second's worth of requests may come at once. */
static bool
within_job_rate(void)
{
	static int64_t paid_until; /* in microseconds */
	int64_t now = base_steady_ms() * 1000,
		next = GREATER(paid_until, now) + 1000000 / role_config->push_rate;

	if (next > now + 1000000)
		return false;
	paid_until = next;
	return true;
}

static bool
takes_job_token(const Receiver *receiver, const struct conn *conn)
{
	return (int)receiver->listener == conn->listener &&
	    secret_is_borne(receiver->job_tokens, receiver->n_job_tokens, &conn->request);
}

/*
 * Receivers may share a job token, so the ledger decides among those that the job may be from.
 * False if the token does not belong to that CI system.
 */
static bool
list_receivers(struct arena *arena, const struct conn *conn, Push *push)
{
	bool takes_system = false;

	for (size_t i = 0; i < role_config->n_receivers; i++) {
		const Receiver *receiver = role_config->receivers[i];

		if (receiver->system != push->system || !takes_job_token(receiver, conn) ||
		    !auth_allows(receiver, &conn->address))
			continue;
		takes_system = true;
		if (receiver_speaks_for(role_config, receiver, push->instance))
			ARENA_PUSH(arena, push->receivers, push->n_receivers, receiver->name);
	}
	return takes_system;
}

/*
 * Every job has this token, so its holders count as unauthenticated and are evicted before
 * webhooks.
 */
static void
job_head(struct conn *conn)
{
	bool known = false, allowed = false;

	for (size_t i = 0; i < role_config->n_receivers; i++) {
		if (takes_job_token(role_config->receivers[i], conn)) {
			known = true;
			allowed |= auth_allows(role_config->receivers[i], &conn->address);
		}
	}
	conn->max_body = PUSH_BODY_MAX;
	if (!known)
		conn_reply(conn, 401, "WWW-Authenticate: Bearer\r\n",
		    "expected \"Authorization: Bearer\" and the value of jobs.token");
	else if (!allowed)
		conn_reply(conn, 403, "", NOT_ALLOWED);
	else if (!within_job_rate())
		conn_reply(conn, 429, "Retry-After: 1\r\n", "over jobs.requests_per_second");
}

static void
on_pushed(void *context, enum outcome outcome, const char *reply)
{
	conn_reply(context,
	    outcome == OUTCOME_UNAVAILABLE   ? 503
		: outcome == OUTCOME_IGNORED ? 429
					     : 200,
	    "", reply);
}

/* Lists the job's receivers. False, after a reply, if it has none or there is a fault. */
static bool
job_is_ours(struct conn *conn, struct arena *arena, Push *push, const char *fault)
{
	if (fault != NULL)
		conn_reply(conn, 400, "", fault);
	else if (!list_receivers(arena, conn, push))
		conn_reply(conn, 200, "",
		    arena_printf(arena, "%s: this is the jobs.token of no %s receiver",
			outcome_names[OUTCOME_FILTERED], system_of(push->system)->name));
	else if (push->n_receivers == 0)
		reply_filtered(conn, arena, push->instance);
	return push->n_receivers > 0;
}

static void
steps_body(struct conn *conn)
{
	struct arena arena = {0};
	Push *push = arena_message(&arena, &push__descriptor);
	const char *fault = push_parse(&arena, push, conn->request.query,
	    buf_text(&conn->request.body), conn->request.body.length);

	if (job_is_ours(conn, &arena, push, fault))
		submit_push(&arena, push, on_pushed, conn);
	arena_free(&arena);
}

/* The body's first bytes show whether it is gzipped, since tools often omit the header. */
static bool
is_bare_or_gzipped(const struct request *request)
{
	const char *coding = request_header(request, "content-encoding"),
		   *type = request_header(request, "content-type");

	return (coding == NULL || strcasestr(coding, "gzip") != NULL ||
		   strcasecmp(coding, "identity") == 0) &&
	    (type == NULL || strcasestr(type, "multipart/") != type);
}

static void
tests_head(struct conn *conn)
{
	job_head(conn);
	if (conn->stage != CONN_HEAD)
		return;

	struct arena arena = {0};
	Push *job = arena_message(&arena, &push__descriptor);

	if (!is_bare_or_gzipped(&conn->request))
		conn_reply(conn, 415, "",
		    "expected the XML itself, gzipped or not, as curl --data-binary sends it");
	else if (!upload_has_room())
		conn_reply(conn, 429, "Retry-After: 2\r\n", "too many reports at once");
	else if (job_is_ours(conn, &arena, job, push_address(&arena, job, conn->request.query)))
		upload_begin(conn, &arena, job, on_pushed);
	arena_free(&arena);
}

static const struct {
	enum http_method method;
	const char *allow;
	void (*head)(struct conn *);
	void (*body)(struct conn *);
} routes[] = {

    [ROUTE_HEALTH] = {HTTP_GET, "Allow: GET, HEAD\r\n", health_head, health_body},
    [ROUTE_WEBHOOK] = {HTTP_POST, "Allow: POST\r\n", webhook_head, webhook_body},
    [ROUTE_STEPS] = {HTTP_POST, "Allow: POST\r\n", job_head, steps_body},
    [ROUTE_TESTS] = {HTTP_POST, "Allow: POST\r\n", tests_head, upload_end},
};

static int
route_of(const struct conn *conn)
{
	const char *path = conn->request.path;
	bool takes_tests = false;

	if (conn->local)
		return ROUTE_WEBHOOK;
	for (size_t i = 0; i < role_config->n_receivers; i++) {
		const Receiver *receiver = role_config->receivers[i];

		if ((int)receiver->listener != conn->listener)
			continue;
		if (strcmp(path, receiver->url_path) == 0)
			return ROUTE_WEBHOOK + (int)i;
		if (receiver->takes_steps && strcmp(path, WIRE_STEPS_PATH) == 0)
			return ROUTE_STEPS;
		takes_tests |= receiver->takes_steps;
	}
	if (strcmp(path, role_config->listeners[conn->listener]->health_path) == 0)
		return ROUTE_HEALTH;
	return takes_tests && strcmp(path, WIRE_TESTS_PATH) == 0 ? ROUTE_TESTS : ROUTE_NONE;
}

static enum route
kind_of(const struct conn *conn)
{
	return LESSER(conn->route, ROUTE_WEBHOOK);
}

static void
on_head(struct conn *conn)
{
	unsigned method =
	    conn->request.parser.method == HTTP_HEAD ? HTTP_GET : conn->request.parser.method;

	if ((conn->route = route_of(conn)) == ROUTE_NONE) {
		conn_reply(
		    conn, 404, "", "no such path; the hook's URL must end in traces.url_path");
		return;
	}
	if (method != routes[kind_of(conn)].method) {
		conn_reply(
		    conn, 405, routes[kind_of(conn)].allow, "this path does not take that method");
		return;
	}
	routes[kind_of(conn)].head(conn);
	if (conn->stage == CONN_HEAD && method == HTTP_POST && !conn->request.has_length)
		conn_reply(conn, 411, "", "the request has no Content-Length");
}

static void
on_body(struct conn *conn)
{
	routes[kind_of(conn)].body(conn);
}

static void
on_replied(const struct conn *conn, int status, const char *line)
{
	if (kind_of(conn) == ROUTE_WEBHOOK)
		activity_note(conn, receiver_of(conn), status, line);
	/*
	 * Unauthenticated peers have their own log limit, so that they cannot crowd out what
	 * matters.
	 */
	if (status == 200)
		log_debug("%s: %d %s", conn->peer, status, line);
	else if (conn->verified)
		log_limited(LOG_LEVEL_WARN, "%s: %d %s", conn->peer, status, line);
	else
		log_limited(LOG_LEVEL_INFO, "%s: %d %s", conn->peer, status, line);
}

const struct conn_service routes_service = {on_head, on_body, on_replied};
