/* A request to a CI system's API. relay.c sends it, and reply.c judges what comes back. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/ci_api.h"
#include "common/wire.h"
#include "exporter/fetch/budget.h"
#include "exporter/fetch/headers.h"
#include "exporter/fetch/installations.h"
#include "exporter/net/transfer.h"
#include "proto/config.pb-c.h"

struct request {
	struct api *api;
	uint64_t id; /* 0 if the slot is free */
	struct transfer transfer;
	bool is_log, is_stream, is_write, is_optional, paused, too_large;
	const struct ci_api_route *route;
	bool is_by_name; /* as the operator typed it */
	bool is_redirected;
	bool was_throttled; /* as the parser found; no budget has recorded it yet */
	int throttles;
	struct budget *budget; /* of the token that it was last sent with */
	struct curl_slist *sent;
	size_t passed, unacknowledged;
	struct headers headers;

	/* With a GitHub App. */
	struct installations_subject subject;
	uint64_t token_serial;
	long doubted; /* the status of an answer that is held back, or 0 */
	bool has_doubted;
};

/* Each token has requests and a budget of its own, so that none waits for another. */
struct api {
	const Receiver *receiver;
	const struct ci_api *ci_api;
	bool comments; /* the token is comments.token */
	struct installations *app; /* NULL with a token */
	struct budget budget; /* with a token */
	struct event *timer;
	struct request requests[WIRE_QUERIES_MAX];
};
