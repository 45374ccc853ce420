/*
 * Group commit. Everything that peers asked for in one turn of the loop shares a transaction and a
 * sync, and no answer that depends on that transaction is sent before the sync has returned.
 */
#pragma once

#include <stdint.h>

#include "common/chan.h"
#include "proto/intake.pb-c.h"

/* `done` runs after each commit, with its SQLite code. A failed one was rolled back. */
void commit_setup(void (*done)(int code));

/* Commits at the end of this turn, or under load within a few milliseconds. */
void commit_soon(void);
void commit_now(void);
/* Runs `write`, whose changes a crash may lose: no answer waits for them, and they join a later
 * commit. */
void commit_lazily(void (*write)(const Commit *), const Commit *);

/* Sends `message` once all is durable; if the commit fails, a FAILED verdict for `request`. */
void commit_answer(struct chan *, uint64_t request, uint32_t type, const void *message);
void commit_forget(const struct chan *);
