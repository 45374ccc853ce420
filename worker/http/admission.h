/*
 * The connections and body memory that all listeners share, and which connection is evicted when
 * either runs out.
 */
#pragma once

#include <sys/queue.h>

#include "common/network.h"

enum admission_activity {
	ADMISSION_SENDING,
	ADMISSION_RESTING,
	ADMISSION_BEING_SERVED,
	ADMISSION_BEING_ANSWERED
};

/* One connection's place. */
struct admission_seat {
	enum admission_activity activity; /* the owner keeps this up to date */

	/* Private to admission.c. */
	void *owner;
	LIST_ENTRY(admission_seat) among_all, in_slot;
	struct admission_slot *slot;
	uint8_t source[16];
	uint64_t serial;
	int64_t began, paid_until; /* in steady microseconds */
	int64_t received;
	size_t charged;
	bool trusted, verified;
};

struct admission_limits {
	int64_t seats, seats_per_source;
	size_t unverified_bytes, verified_bytes;
};

/* `evict` must call admission_leave(). `limit` names what ran out. */
void admission_setup(
    const struct admission_limits *, void (*evict)(void *owner, const char *limit));

/* Frees a seat for a newcomer from `address`, if need be. NULL, or the limit that forbids it. */
const char *admission_make(const struct network *address);
/* Frees a seat even below the limit. False if no connection can be evicted. */
bool admission_shed(const char *limit);

void admission_enter(struct admission_seat *, void *owner, const struct network *address);
void admission_leave(struct admission_seat *);

/* A request begins, and its progress is measured from now. */
void admission_begin(struct admission_seat *);
void admission_received(struct admission_seat *, size_t size);

/* The peer has authenticated. For a while, this also favors other connections from its address. */
void admission_trust(struct admission_seat *);

/*
 * Sets the size of the body that a seat holds, evicting others. False if it must be evicted itself.
 */
bool admission_charge(struct admission_seat *, size_t size, bool verified);

int64_t admission_count(void);
/* `visit` must not close any connection. */
void admission_each(void (*visit)(void *owner));
