/*
 * A request that authenticates as a GitHub App itself: the signer gives its JWT, and the minter
 * reads its answer. Each App makes one at a time.
 */
#pragma once

#include <sys/queue.h>

#include "common/buf.h"
#include "exporter/fetch/budget.h"
#include "exporter/net/transfer.h"
#include "proto/minter.pb-c.h"

struct errand_outcome {
	Done__Code code; /* FINISHED for any answer that the caller must judge */
	const char *reason; /* for the other codes */
	long status;
	const AppReading *reading;
	int64_t server_now; /* Unix milliseconds by GitHub's clock */
};

struct errand {
	const Receiver *receiver;
	bool comments;
	void (*done)(void *owner, const struct errand_outcome *);
	void *owner;

	enum { ERRAND_IDLE, ERRAND_PACING, ERRAND_SIGNING, ERRAND_ASKING, ERRAND_READING } stage;
	uint64_t serial;
	int64_t clock_offset; /* seconds by which GitHub's clock is ahead */
	bool is_second_try;
	struct transfer transfer;
	struct curl_slist *sent;
	struct headers headers;
	struct buf body;
	struct budget budget;
	struct event *timer;
	SLIST_ENTRY(errand) entry;
};

/* The first four members must be set, and the others zero. */
void errand_init(struct errand *);
/* `path` follows api.url. With `json` it is a POST. `done` is called later, never from here. */
void errand_start(struct errand *, const char *path, const char *json);
/* "api.app" or "comments.app". */
const char *errand_key(const struct errand *);
