/* Hands queued tasks to the parser, a few at a time, and stores what it makes of them. */
#pragma once

#include "common/chan.h"
#include "proto/wire.pb-c.h"

void dispatch_setup(void);
/* The parser's channel, or NULL once it is lost. */
void dispatch_attach(struct chan *);
/* Queues the work that follows from a commit to the pipeline `key`. */
void dispatch_follow(const Commit *, int64_t key);
/* Handles a Done from the parser. */
bool dispatch_on_done(struct chan *, void *message);
/* To be called after each commit. */
void dispatch_settled(void);
