/* A GitHub App's installations: which one reaches a project, and its token. */
#pragma once

#include <event2/event.h>

#include "common/model.h"
#include "exporter/fetch/budget.h"

struct installations;

/* What a request is about. It has an owner, or a repository's id, or both. */
struct installations_subject {
	char owner[MODEL_NAME_MAX + 1], repository[MODEL_ID_MAX + 1];
	int64_t began; /* steady milliseconds */
	int64_t moved_at; /* when the owner's installation did not find it, or 0 */
};

/* Valid until the event loop runs again. */
struct installations_access {
	enum { ACCESS_PENDING, ACCESS_GRANTED, ACCESS_REFUSED } state;

	/* If granted. The budget is the installation's, and stays valid. */
	const char *token;
	uint64_t token_serial;
	struct budget *budget;

	/* If refused. */
	Done__Code code;
	const char *reason;
	int64_t delay; /* with WAITING */
	bool needs_operator;
};

/* `wake` is armed whenever what was pending may be asked for again. */
struct installations *installations_open(const Receiver *, bool comments, struct event *wake);
/* False if the query names neither an owner nor a repository. */
bool installations_subject_of(struct installations_subject *, const Query *);
struct installations_access installations_access(
    struct installations *, const struct installations_subject *);
/* Drops a token that was refused, unless a newer one has replaced it. */
void installations_doubt_token(struct installations *, uint64_t token_serial);
