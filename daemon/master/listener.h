/*
 * The listening sockets. They are bound once, so a later configuration finds each by its
 * endpoint's text, wherever that stands in the file.
 */
#pragma once

#include "daemon/master/keeper.h"

/* Pairs the service manager's sockets with endpoints. Call it first. Exits on failure. */
void listener_setup(const Config *);

/* Binds the rest, and fills in the assets of each role that listens. Exits on failure. */
void listener_open_all(struct keeper_assets[ROLE_COUNT]);

/* Sets of listeners have a bit for each. */
#define LISTENER_FIRST 1U
#define LISTENER_ALL (~0U)

/* The listeners that have a passed socket, or whose address is in use, as by a running daemon. */
unsigned listener_taken(void);
/* Exits unless this user can bind all listeners except those in `excused`. It leaves none bound. */
void listener_check(unsigned excused);

/* Logs where the daemon listens. The first listener's line comes last, and says "ready". */
void listener_announce(void);

/* Why these sockets cannot serve that configuration, or NULL. Valid until the next call. */
const char *listener_objection(const Config *old, const Config *);
