/* The listener that a role has to itself: its TLS, its allow_from and its bearer tokens. */
#pragma once

#include "proto/config.pb-c.h"
#include "worker/http/conn.h"

/* Reads files, so it precedes confinement. */
void door_setup(const Listener *, const struct conn_service *);

/* Accepts from now on, or with TLS once the signer has proved its key; then calls role_ready(). */
void door_open(void);

/* For the service's head(). Replies 401 and returns false if a required token is missing. */
bool door_admits(struct conn *);
