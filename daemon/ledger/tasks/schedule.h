/* Hands queued tasks to the parser, a few at a time, and stores their results. */
#pragma once

#include <stdbool.h>

#include "common/chan.h"
#include "proto/intake.pb-c.h"
#include "proto/remark.pb-c.h"

void schedule_setup(void);
/* The parser's channel, or NULL once it is lost. */
void schedule_attach(struct chan *);
/* Queues the work that follows from a commit. */
void schedule_follow(const Commit *, bool from_hook);
/* Queues a comment in place of any that waits for its merge request, or says why not. */
void schedule_remark(const Remark *);
/* Ends the pause after a stall of the backfill's API. */
void schedule_retry_now(void);
/* Handles a Done from the parser. */
bool schedule_on_done(struct chan *, void *message);
/* To be called after each commit. */
void schedule_committed(void);
