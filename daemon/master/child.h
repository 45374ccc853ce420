/*
 * The master's record of its children, its orders to their keepers, and the channels between them.
 */
#pragma once

#include "common/arena.h"
#include "daemon/master/keeper.h"
#include "proto/wire.pb-c.h"

struct child {
	bool used, ready, stopping, evicted;
	enum role role;
	unsigned generation; /* of the configuration that it started with */
	unsigned wants; /* roles to which it awaits a channel */
	unsigned wants_seen;
	int64_t wants_since;
	pid_t pid;
	int64_t started;
	const Ready *said; /* once ready; in `arena` */
	struct arena arena;
	int64_t warned_at; /* about its certificates, in Unix milliseconds */
	const char *fatal_error; /* as it reported before it exited, or NULL; in `arena` */
	struct chan *chan;
	struct event *deadline;
};

struct child_events {
	void (*ready)(struct child *);
	void (*exited)(const struct child *, int wait_status);
	void (*need_changed)(void);
	void (*configured)(enum role, const struct keeper_message *, int fd);
};

extern struct child child_table[ROLE_PROCESSES_MAX];

#define CHILD_FOREACH(c) \
	for (struct child * (c) = child_next(NULL); (c) != NULL; (c) = child_next(c))

void child_setup(struct event_base *, const int keepers[ROLE_COUNT], const struct child_events *);
struct child *child_next(const struct child *previous);
void child_spawn(enum role, unsigned generation, bool trial);

/* Asks a child to finish, and kills it after `deadline_ms`. An analyst is killed at once. */
void child_stop(struct child *, bool flush, int64_t deadline_ms);
void child_order(enum role, enum keeper_verb, int32_t value);

/* Makes the ledger report a failed reload, until this is called with NULL. */
void child_note_reload(const char *failure);

/* Sends this process's log, and what children forward, to syslog or back to stderr. */
void child_use_syslog(bool);

/* Whether a role needs no process for now: it reported being idle, and has not been woken since. */
bool child_may_rest(enum role);

/* Whether one role may have a channel to another. */
bool child_may_ask(enum role client, enum role server);
/* How many of `said->certificates` the child is using. */
size_t child_certificates(const struct child *);
