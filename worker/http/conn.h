/*
 * One HTTP connection, with or without TLS. Each stage has a deadline that counts from its start,
 * so a trickle of bytes buys no time.
 */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>

#include "common/network.h"
#include "worker/http/admission.h"
#include "worker/http/request.h"

enum conn_stage {
	CONN_HANDSHAKE,
	CONN_IDLE,
	CONN_HEAD,
	CONN_BODY,
	CONN_SERVING,
	CONN_REPLY,
	CONN_LINGER
};

struct conn;

/* Takes a body in parts, where it is too large to hold. The service's body() gets the last. */
struct conn_reader {
	size_t part_size; /* at least */
	/*
	 * Takes ownership of request.body, and must not reply. Nothing is read until conn_resume().
	 */
	void (*part)(struct conn *);
	/* The request has had its reply, or the connection is gone. */
	void (*over)(struct conn *);
};

struct conn {
	struct request request;
	char peer[48];
	struct network address; /* the peer's, in full */
	int listener; /* index of the one that accepted it; -1 for pipetracectl's */
	bool local; /* handed over by the ledger, for pipetracectl */

	/* The service sets these in its head(): */
	size_t max_body;
	bool verified; /* the request needs no further proof */
	int route;
	const struct conn_reader *reader; /* may stay NULL */
	void *reader_context;

	/* Private to conn.c. */
	int fd;
	SSL_CTX *tls;
	SSL *ssl;
	enum conn_stage stage;
	struct event *readable, *writable, *deadline;
	struct buf early; /* pipelined bytes of the next request */
	struct buf out;
	size_t sent;
	bool advancing, unread_input, paused;
	int64_t due; /* the deadline, in steady milliseconds; while paused, the time left */
	bool closing, wound_down;
	int64_t began; /* when the request's first byte came, in Unix nanoseconds */
	struct admission_seat seat;
};

struct conn_service {
	/* Replies at once to refuse the request; else sets max_body. */
	void (*head)(struct conn *);
	/* Must reply, now or later. The connection stays until then, but the body does not. */
	void (*body)(struct conn *);
	/* Called after each reply. May be NULL. */
	void (*replied)(const struct conn *, int status, const char *line);
};

void conn_setup(const struct conn_service *);

/* Takes ownership of `fd`, and takes a seat (admission.h). Reads nothing yet. */
struct conn *conn_open(int fd, SSL_CTX *, const struct network *address, const char *peer);
void conn_free(struct conn *);

/* Reads and writes what it can without waiting. The connection may be gone afterwards. */
void conn_advance(struct conn *);

/* One line of text. `headers` is "" or whole lines. The connection may be gone afterwards. */
void conn_reply(struct conn *, int status, const char *headers, const char *line);
void conn_send(struct conn *, int status, const char *headers, const char *type, const void *body,
    size_t size);

/* Resumes reading after a part. The time in between does not count against body_timeout. */
void conn_resume(struct conn *);

/* The next reply is the last, and a connection with no request under way has `grace_ms` left. */
void conn_wind_down(struct conn *, int64_t grace_ms);
