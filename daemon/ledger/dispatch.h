/* Hands queued tasks to the parser, a few at a time, and stores what it makes of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/chan.h"
#include "proto/wire.pb-c.h"

void dispatch_setup(void);
/* The parser's channel, or NULL once it is lost. */
void dispatch_attach(struct chan *);
/* Queues the work that follows from a commit. */
void dispatch_follow(const Commit *, bool from_hook);
/* Ends the pause after a stall. */
void dispatch_retry_now(void);
/* Why the API cannot be used now, or "". `*stalls` is how often in a row that has been so. */
const char *dispatch_trouble(int64_t *stalls);
void dispatch_describe(Status__Api *);
/* Handles a Done from the parser. */
bool dispatch_on_done(struct chan *, void *message);
/* To be called after each commit. */
void dispatch_settled(void);
