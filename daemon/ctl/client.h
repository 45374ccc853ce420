/*
 * What pipetracectl's commands share: the configuration and the control socket. These exit on
 * failure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/role.h"
#include "proto/wire.pb-c.h"

struct client {
	const char *argv0;
	const char *config_path; /* "" for the default */
	struct arena arena; /* owns the answers */
	struct event_base *loop;
	struct chan *chan;
	int fd; /* that came with the last answer, or -1 */
	const char *state_dir; /* once connected */
};

/* A memory file with one part of the configuration. */
int client_config(const struct client *, const char *part);
/* Reads the configuration to find the state directory. */
const char *client_state_dir(struct client *);

/*
 * Sends a request, and returns the answer of the same type. `answer` is NULL if it has no body. If
 * the ledger exits first, the request is sent to its replacement, if it is safe to repeat.
 */
void *client_ask(
    struct client *, uint32_t type, const void *request, const ProtobufCMessageDescriptor *answer);

/* The handler of CONTROL_ERROR. */
bool client_on_error(struct chan *, void *message);

/* Sleeps before a retry. Returns false once the time since `since` exceeds what a restart takes. */
bool client_bides(int64_t since);

void client_print(const struct buf *);

/* The Unix milliseconds that "30d", "2026-07-01" or a time of RFC 3339 means. */
int64_t client_since(const char *text);
/* The same, but a date means its last moment, and the result is never 0. */
int64_t client_until(const char *text);
/* Appends one line, with all of it made safe for a terminal. */
void client_line(struct buf *, const char *format, ...) PRINTF(2, 3);
/* Appends how much of a wait is left, as in " (9m 58s left)", if that is known. */
void client_wait_left(struct buf *, const Wait *);
