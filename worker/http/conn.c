#include "worker/http/conn.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/role.h"
#include "common/text.h"

#define LINGER_MS 2000
#define STEPS_PER_TURN 32 /* before other connections get theirs */

/* How a step ended. */
enum progress { GO_ON, WANT_READ, WANT_WRITE, WAIT, GONE };

static const struct conn_service *service;
static char inbox[64 * KIB];

void
conn_setup(const struct conn_service *given)
{
	service = given;
}

static void
enter(struct conn *conn, enum conn_stage stage)
{
	const int64_t limits[] = {
	    [CONN_HANDSHAKE] = role_config->handshake_timeout,
	    [CONN_IDLE] = role_config->idle_timeout,
	    [CONN_HEAD] = role_config->header_timeout,
	    [CONN_BODY] = role_config->body_timeout,
	    [CONN_SERVING] = 0,
	    [CONN_REPLY] = role_config->body_timeout,
	    [CONN_LINGER] = LINGER_MS,
	};
	static const enum admission_activity activities[] = {[CONN_IDLE] = ADMISSION_RESTING,
	    [CONN_SERVING] = ADMISSION_BEING_SERVED,
	    [CONN_REPLY] = ADMISSION_BEING_ANSWERED,
	    [CONN_LINGER] = ADMISSION_RESTING};

	conn->stage = stage;
	conn->seat.activity = activities[stage];
	conn->paused = false;
	conn->due = base_steady_ms() + limits[stage];
	if (stage == CONN_SERVING)
		event_del(conn->deadline);
	else
		base_arm(conn->deadline, limits[stage]);
}

/* What a read, write or handshake that moved nothing means. */
static enum progress
stalled(const struct conn *conn, int result, enum progress plain)
{
	if (conn->ssl == NULL)
		return result < 0 && (errno == EAGAIN || errno == EINTR) ? plain : GONE;
	int error = SSL_get_error(conn->ssl, result);
	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return error == SSL_ERROR_WANT_READ ? WANT_READ : WANT_WRITE;
	const char *reason = ERR_reason_error_string(ERR_peek_error());
	if (conn->stage == CONN_HANDSHAKE && reason != NULL)
		log_limited(LOG_LEVEL_WARN, "%s: TLS handshake failed: %s", conn->peer, reason);
	ERR_clear_error(); /* the queue is shared, and would be blamed on the next connection */
	return GONE;
}

static enum progress
shake_hands(struct conn *conn)
{
	/* Made only now, so that a silent stranger costs no TLS state. */
	if (conn->ssl == NULL &&
	    ((conn->ssl = SSL_new(conn->tls)) == NULL || !SSL_set_fd(conn->ssl, conn->fd)))
		return GONE;
	int result = SSL_accept(conn->ssl);
	if (result <= 0)
		return stalled(conn, result, WANT_READ);
	admission_begin(&conn->seat);
	enter(conn, CONN_HEAD);
	return GO_ON;
}

static enum progress
flush(struct conn *conn)
{
	const char *data = conn->out.data + conn->sent;
	int size = (int)LESSER(conn->out.length - conn->sent, MIB);
	int n = conn->ssl != NULL ? SSL_write(conn->ssl, data, size)
				  : (int)write(conn->fd, data, (size_t)size);

	if (n <= 0)
		return stalled(conn, n, WANT_WRITE);
	if ((conn->sent += (size_t)n) == conn->out.length) {
		buf_free(&conn->out);
		conn->sent = 0;
	}
	return GO_ON;
}

static void
begin_body(struct conn *conn)
{
	const char *expect = request_header(&conn->request, "expect");

	service->head(conn);
	if (conn->stage != CONN_HEAD)
		return;
	if (!request_admit(&conn->request, conn->max_body)) {
		conn_reply(conn, conn->request.status, "", conn->request.reason);
		return;
	}
	if (conn->verified)
		admission_trust(&conn->seat);
	if (expect != NULL && strcasecmp(expect, "100-continue") == 0 &&
	    conn->request.parser.http_minor == 1)
		buf_puts(&conn->out, "HTTP/1.1 100 Continue\r\n\r\n");
	enter(conn, CONN_BODY);
}

static void
hand_over_part(struct conn *conn)
{
	conn->paused = true;
	conn->due -= base_steady_ms();
	event_del(conn->deadline);
	conn->reader->part(conn);
}

static void
dismiss_reader(struct conn *conn)
{
	if (conn->reader != NULL)
		conn->reader->over(conn);
	conn->reader = NULL;
}

/* Returns how many of the bytes belong to the present request. */
static size_t
parse(struct conn *conn, const char *data, size_t size)
{
	size_t total = 0, used;

	if (conn->stage == CONN_IDLE)
		enter(conn, CONN_HEAD);
	if (conn->began == 0) {
		conn->began = base_wall_ns();
		admission_begin(&conn->seat);
	}
	admission_received(&conn->seat, size);
	while (total < size && (conn->stage == CONN_HEAD || conn->stage == CONN_BODY)) {
		enum request_step step =
		    request_feed(&conn->request, data + total, size - total, &used);

		total += used;
		if (step == REQUEST_REFUSED) {
			conn_reply(conn, conn->request.status, "", conn->request.reason);
		} else if (step == REQUEST_HEAD) {
			begin_body(conn);
		} else if (!admission_charge(
			       &conn->seat, conn->request.body.length, conn->verified)) {
			conn_reply(
			    conn, 503, "", "cannot be stored now: too many large bodies at once");
		} else if (step == REQUEST_DONE) {
			enter(conn, CONN_SERVING);
			service->body(conn);
			buf_free(&conn->request.body);
		}
	}
	if (conn->stage == CONN_BODY && conn->reader != NULL &&
	    conn->request.body.length >= conn->reader->part_size)
		hand_over_part(conn);
	/* A peer that does not read its refusal must not keep the memory meanwhile. */
	if (conn->stage == CONN_REPLY) {
		buf_free(&conn->request.body);
		admission_charge(&conn->seat, 0, false);
	}
	return total;
}

static enum progress
receive(struct conn *conn)
{
	if (conn->paused)
		return WAIT;
	if (conn->early.length > 0) {
		buf_drop(&conn->early, parse(conn, conn->early.data, conn->early.length));
		return GO_ON;
	}
	int n = conn->ssl != NULL ? SSL_read(conn->ssl, inbox, sizeof(inbox))
				  : (int)read(conn->fd, inbox, sizeof(inbox));
	if (n <= 0)
		return stalled(conn, n, WANT_READ);
	size_t used = parse(conn, inbox, (size_t)n);
	if (used < (size_t)n && !conn->unread_input)
		buf_add(&conn->early, inbox + used, (size_t)n - used);
	return GO_ON;
}

/* Whether bytes may wait that the socket's readiness does not show. */
static bool
has_read_ahead(const struct conn *conn)
{
#ifdef LIBRESSL_VERSION_NUMBER /* LibreSSL cannot report this */
	return conn->early.length > 0 || conn->ssl != NULL;
#else
	return conn->early.length > 0 || (conn->ssl != NULL && SSL_has_pending(conn->ssl));
#endif
}

static enum progress
finish_reply(struct conn *conn)
{
	admission_charge(&conn->seat, 0, false);
	request_free(&conn->request);
	if (!conn->closing) {
		request_init(&conn->request, (size_t)role_config->max_header_size);
		conn->verified = false;
		conn->began = 0;
		conn->route = 0;
		enter(conn, CONN_IDLE);
		return has_read_ahead(conn) ? GO_ON : WANT_READ;
	}
	if (conn->ssl != NULL) {
		SSL_shutdown(conn->ssl);
		ERR_clear_error();
		SSL_free(conn->ssl);
		conn->ssl = NULL;
	}
	if (!conn->unread_input && conn->early.length == 0)
		return GONE;
	/* Closing over unread bytes sends a reset, which could destroy the reply on its way. */
	shutdown(conn->fd, SHUT_WR);
	enter(conn, CONN_LINGER);
	return GO_ON;
}

static enum progress
linger(struct conn *conn)
{
	int n = (int)read(conn->fd, inbox, sizeof(inbox));

	return n > 0 ? GO_ON : stalled(conn, n, WANT_READ);
}

static enum progress
await_service(struct conn *conn)
{
	return WAIT;
}

void
conn_advance(struct conn *conn)
{
	static enum progress (*const steps[])(struct conn *) = {[CONN_HANDSHAKE] = shake_hands,
	    [CONN_IDLE] = receive,
	    [CONN_HEAD] = receive,
	    [CONN_BODY] = receive,
	    [CONN_SERVING] = await_service,
	    [CONN_REPLY] = finish_reply,
	    [CONN_LINGER] = linger};
	enum progress progress = GO_ON;

	conn->advancing = true;
	for (int n = 0; n < STEPS_PER_TURN && progress == GO_ON; n++)
		progress = conn->out.length > 0 && conn->stage != CONN_SERVING
		    ? flush(conn)
		    : steps[conn->stage](conn);
	conn->advancing = false;
	if (progress == GONE) {
		conn_free(conn);
	} else if (progress == WANT_READ) {
		event_add(conn->readable, NULL);
	} else if (progress != WAIT) {
		/* A connection that used up its turn comes back when the loop has polled again. */
		event_del(conn->readable);
		event_add(conn->writable, progress == GO_ON ? &(struct timeval){0} : NULL);
	}
}

static void
on_ready(evutil_socket_t fd, short what, void *arg)
{
	struct conn *conn = arg;

	if (conn->stage == CONN_SERVING || conn->paused)
		event_del(conn->readable); /* or it would spin */
	else
		conn_advance(conn);
}

static void
on_deadline(evutil_socket_t unused, short what, void *arg)
{
	static const char *const awaited[] = {[CONN_HANDSHAKE] = "handshake",
	    [CONN_HEAD] = "headers",
	    [CONN_BODY] = "body",
	    [CONN_LINGER] = NULL};
	struct conn *conn = arg;

	if (awaited[conn->stage] != NULL && !conn->closing)
		log_limited(LOG_LEVEL_WARN, "%s: closed because its %s took too long", conn->peer,
		    awaited[conn->stage]);
	conn_free(conn);
}

struct conn *
conn_open(int fd, SSL_CTX *tls, const struct network *address, const char *peer)
{
	struct conn *conn = base_calloc(1, sizeof(*conn));

	conn->fd = fd;
	conn->tls = tls;
	conn->address = *address;
	snprintf(conn->peer, sizeof(conn->peer), "%s", peer);
	conn->readable = event_new(role_loop, fd, EV_READ | EV_PERSIST, on_ready, conn);
	conn->writable = event_new(role_loop, fd, EV_WRITE, on_ready, conn);
	conn->deadline = evtimer_new(role_loop, on_deadline, conn);
	request_init(&conn->request, (size_t)role_config->max_header_size);
	admission_enter(&conn->seat, conn, address);
	enter(conn, conn->tls != NULL ? CONN_HANDSHAKE : CONN_HEAD);
	event_add(conn->readable, NULL);
	return conn;
}

void
conn_free(struct conn *conn)
{
	dismiss_reader(conn);
	event_free(conn->readable);
	event_free(conn->writable);
	event_free(conn->deadline);
	SSL_free(conn->ssl);
	close(conn->fd);
	request_free(&conn->request);
	buf_free(&conn->early);
	buf_free(&conn->out);
	admission_leave(&conn->seat);
	free(conn);
}

void
conn_send(struct conn *conn, int status, const char *headers, const char *type, const void *body,
    size_t size)
{
	conn->unread_input = conn->stage != CONN_SERVING;
	conn->closing |= conn->unread_input || !conn->request.keep_alive;
	buf_printf(&conn->out,
	    "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nX-Content-Type-Options: "
	    "nosniff\r\n%s%s\r\n",
	    status, http_status_str(status), type, size, headers,
	    conn->closing ? "Connection: close\r\n" : "");
	if (conn->request.parser.method != HTTP_HEAD)
		buf_add(&conn->out, body, size);
	dismiss_reader(conn);
	enter(conn, CONN_REPLY);
	if (!conn->advancing)
		conn_advance(conn);
}

void
conn_reply(struct conn *conn, int status, const char *headers, const char *line)
{
	struct buf text = {0};

	if (service->replied != NULL)
		service->replied(conn, status, line);
	text_visible(&text, line);
	buf_puts(&text, "\n");
	conn_send(conn, status, headers, "text/plain; charset=utf-8", text.data, text.length);
	buf_free(&text);
}

void
conn_resume(struct conn *conn)
{
	conn->paused = false;
	base_arm(conn->deadline, GREATER(conn->due, 0));
	conn->due += base_steady_ms();
	conn_advance(conn);
}

void
conn_wind_down(struct conn *conn, int64_t grace_ms)
{
	bool silent = conn->stage == CONN_IDLE || conn->stage == CONN_LINGER ||
	    (conn->stage <= CONN_HEAD && conn->ssl == NULL && conn->began == 0);

	/* A reply in progress has promised keep-alive, so the server calls this again later. */
	if (conn->stage == CONN_REPLY || conn->wound_down)
		return;
	if (silent)
		base_arm(conn->deadline, grace_ms);
	conn->closing = conn->wound_down = true;
}
