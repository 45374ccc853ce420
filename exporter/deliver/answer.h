/* What a backend's answer means for the data that was sent. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base.h"
#include "common/buf.h"

#define ANSWER_BODY_MAX (64 * KIB)
#define ANSWER_WAIT_MAX_MS (3600 * INT64_C(1000))

enum answer_kind {
	ANSWER_DELIVERED,
	ANSWER_RETRY, /* a temporary fault */
	ANSWER_RETRY_LESS, /* cut short or timed out; a smaller request may succeed */
	ANSWER_PAUSE, /* a fault that the operator must fix */
	ANSWER_DENIED, /* a destination refused this notice, or perhaps all */
	ANSWER_REFUSED, /* this data, as it is, will never be accepted */
};

struct answer {
	enum answer_kind kind;
	int64_t wait_ms; /* as the server asked, or 0 */
	int64_t rejected; /* spans or points, in a partial success */
	long status; /* of HTTP, from a destination */
	char text[512]; /* the cause, or a partial success's message */
};

void answer_from_failure(struct answer *, CURLcode, const char *error);
void answer_from_http(struct answer *, long status, int64_t retry_after_s, const struct buf *body);

/* gRPC's trailers. */
struct answer_trailers {
	bool present;
	long status;
	struct buf message, details; /* still percent-encoded, and base64 */
};

/* `body` is the reply's message, out of its frame. */
void answer_from_grpc(
    struct answer *, long http_status, const struct answer_trailers *, const struct buf *body);

/* The pause that a server asked for, within bounds. */
int64_t answer_wait_ms(int64_t seconds);
