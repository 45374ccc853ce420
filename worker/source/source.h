/*
 * What a CI system's folder gives to the rest of the worker: how its webhooks are authenticated and
 * read.
 */
#pragma once

#include <string.h>

#include "common/arena.h"
#include "common/buf.h"
#include "common/url.h"
#include "proto/config.pb-c.h"
#include "worker/http/request.h"
#include "worker/json/json.h"
#include "worker/source/reference.h"

#define HOOK_JOBS_MAX 50000

struct hook {
	Event *event; /* NULL if there is nothing to use */
	int status; /* then: 200 for a kind that we do not use, else the HTTP refusal */
	const char *reason;
};

struct source {
	/*
	 * Each check returns NULL for a pass, or the reason for a 401. The first sets `proven`
	 * unless only the body can show who sent it. Without a secret, both pass everything.
	 */
	const char *(*check_head)(
	    const Receiver *, const struct request *, int64_t now_s, bool *proven);
	const char *(*check_body)(const Receiver *, const struct request *);

	/* Reduces a body that wraps JSON to that JSON. May be NULL. */
	void (*unwrap)(struct buf *body);
	/* Whether a JSON object is one of this system's deliveries, of any kind. */
	bool (*recognizes)(const cJSON *body);
	/* The result lives in the arena, and holds nothing that the receiver does not ask for. */
	struct hook (*read)(struct arena *, const Receiver *, const cJSON *body);
	/* The id of the attempt whose page has this URL, or NULL. It may amend `instance`. */
	char *(*job_of_page)(struct arena *, struct url *);
	/*
	 * Adds what a pasted id or URL would mean on this system. It may change the
	 * reader's URL.
	 */
	void (*read_pasted)(struct reference_reader *);
};

/*
 * GitHub names an app's account this way, and the systems that build its repositories pass that on.
 */
static inline bool
source_is_app(const char *login)
{
	return strstr(login, "[bot]") != NULL;
}

static inline struct hook
source_refuse(int status, const char *reason)
{
	return (struct hook){NULL, status, reason};
}
