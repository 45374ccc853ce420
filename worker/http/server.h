/* Accepts connections on any number of listeners, which share one set of limits. */
#pragma once

#include "worker/http/conn.h"

struct server_listener {
	int fd;
	SSL_CTX *tls; /* NULL for plain HTTP */
	struct network *allowed; /* empty allows everyone */
	size_t n_allowed;
};

/* Adds the networks of an allow_from list. */
void server_allow(struct server_listener *, char *const *networks, size_t count);

/* A connection's `listener` is an index into these. Nothing is accepted before server_accept(). */
void server_setup(const struct server_listener *, size_t count, const struct conn_service *);
void server_accept(bool);

/* While paused, connections to TLS listeners wait in the kernel's queue. */
void server_pause_tls(bool);

/* Serves a connection that needs neither TLS nor authentication. */
void server_adopt(int fd);

/* Stops accepting, and calls `done` when the open requests are answered or time is up. */
void server_drain(bool ending, void (*done)(void));

/* The peer has authenticated, so unauthenticated connections are evicted before it. */
void server_trust(struct conn *);

/* Sets the size of the body that a connection holds; false if there is no room. */
bool server_charge(struct conn *, size_t size);
