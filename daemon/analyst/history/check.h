/*
 * One periodic check. It reads the database and its memos, and decides what to remember and to
 * send. The ledger stores that in one commit or not at all, and a check starts only after the
 * previous one has committed or failed. So a notice that goes with a memo is sent once.
 */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/config.pb-c.h"
#include "proto/notice.pb-c.h"

struct check {
	struct query query; /* after a failure, set `code`: nothing of the check is then stored */
	const Config *config;
	int64_t now; /* Unix milliseconds */
	Decided decided;
};

struct check_memo {
	const char *key;
	void *message;
};

void check_begin(struct check *, struct arena *, sqlite3 *, const Config *, int64_t now);

/* Both read what earlier checks stored, not what this one has put. */
void *check_recall(struct check *, const char *key, const ProtobufCMessageDescriptor *);
struct check_memo *check_recall_all(
    struct check *, const char *prefix, const ProtobufCMessageDescriptor *, size_t *count);

/* `project` is a key of projects, or 0. A NULL message forgets the key. Each call costs a write. */
void check_remember(struct check *, const char *key, int64_t project, const void *message);

/* Renders a notice for one destination, whatever its filters say. */
void check_send(struct check *, const Exporter *destination, const Notice *);

/* Queues a new text for the merge request's comment, replacing any that is still unsent. */
void check_remark(struct check *, const Remark *);

/* Where keys are a prefix and a destination's name: forgets those that no longer take the event. */
void check_forget_departed(struct check *, const char *prefix, Notice__Event);
