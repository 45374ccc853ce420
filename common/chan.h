/*
 * Typed, size-limited messages over a UNIX stream socket. The peer is not trusted: a message of
 * an unknown type, over its size, or refused by its handler closes the channel and nothing else.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/arena.h"

struct chan;

/* Before each body, in the host's byte order. */
struct chan_header {
	uint32_t type;
	uint32_t size;
};

struct chan_handler {
	uint32_t type; /* 0 ends a table */
	const ProtobufCMessageDescriptor *body; /* NULL for none */
	size_t max_size;
	/* The message lives until this returns. False means malformed. */
	bool (*handle)(struct chan *, void *message);
};

struct chan_spec {
	const char *peer;
	const struct chan_handler *handlers;
	bool takes_descriptors;
	/* The channel is freed when this returns. chan_close() does not call it. */
	void (*closed)(struct chan *);
};

struct chan *chan_open(struct event_base *, int fd, const struct chan_spec *, void *owner);
void chan_close(struct chan *);
void *chan_owner(const struct chan *);

/* Messages are queued, and are sent together later in the same turn of the loop. */
void chan_send(struct chan *, uint32_t type, const void *message);
void chan_send_packed(struct chan *, uint32_t type, ProtobufCBinaryData body);

/* Takes ownership of `fd`. */
void chan_send_fd(struct chan *, uint32_t type, const void *message, int fd);

/* The caller keeps `fd`, and keeps it open for as long as the channel. */
void chan_lend_fd(struct chan *, uint32_t type, const void *message, int fd);

/* The type of the message being handled. */
uint32_t chan_type(const struct chan *);

/* The descriptor that came with the message being handled, or -1. The caller owns it. */
int chan_take_fd(struct chan *);

/* Handles all that has arrived, and then closes the channel. */
void chan_finish(struct chan *);

/*
 * Handles all that has arrived, and may close the channel. Do not call it from the channel's own
 * handlers.
 */
void chan_poll(struct chan *);

/* The same, once something has arrived or `ms` have passed. */
void chan_await(struct chan *, int ms);

/* From now on, only chan_poll() and chan_finish() read it. */
void chan_unwatch(struct chan *);

/* Whether the peer has closed its end. It reads nothing. */
bool chan_has_hung_up(const struct chan *);

/* Writes what the socket takes now. True if nothing is left. */
bool chan_flush(struct chan *);
void chan_flush_all(void);

/* Frees the buffers that are empty. */
void chan_trim_all(void);

/* One sendmsg or recvmsg, with at most one descriptor, or -1. */
ssize_t chan_write_fd(int sock, const void *data, size_t size, int fd);
ssize_t chan_read_fd(int sock, void *data, size_t size, int *fd);

/* A close-on-exec stream pair. Exits on failure. */
void chan_pair(int pair[2]);
