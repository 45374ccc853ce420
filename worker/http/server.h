/* Accepts connections, and keeps them within the limits on their number and their memory. */
#pragma once

#include "worker/http/conn.h"

/* `tls` is NULL for plain HTTP. Nothing is accepted before server_accept(true). */
void server_setup(int listener, SSL_CTX *tls, const struct conn_service *);
void server_accept(bool);

/* Serves a connection that needs neither TLS nor authentication. */
void server_adopt(int fd);

/* Stops accepting, and calls `done` when the open requests are answered or time is up. */
void server_drain(bool ending, void (*done)(void));

/* The peer has authenticated, so strangers make way before it does. */
void server_trust(struct conn *);

/* For conn.c. Sets the size of the body that a connection holds; false if there is no room. */
bool server_charge(struct conn *, size_t size);
void server_forget(struct conn *);
