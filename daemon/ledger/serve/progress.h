/*
 * Events of unfinished jobs, which may be lost. Each worker leaves them in a tray: a socket that
 * the ledger does not watch, so that such an event wakes no other process and costs no sync. The
 * trays are emptied before anything that depends on these events, and every few seconds.
 */
#pragma once

#include "common/chan.h"
#include "proto/intake.pb-c.h"

struct progress_tray;

void progress_setup(void);

/* Sends a worker its end of a new tray. Closing one takes what is left in it. */
struct progress_tray *progress_open_tray(struct chan *worker);
void progress_close_tray(struct progress_tray *);

/* Empties every tray. What they held joins a later commit, unless it is large. */
void progress_collect(void);
/* The same with a commit at once, so that readers of the database see it. */
void progress_publish(void);

/* Stores a commit that may be lost, and for which there is room. It may commit. */
void progress_store(const Commit *);

/* Takes a PROGRESS commit that came on a worker's own channel, and gives the verdict. */
void progress_take(struct chan *, const Commit *);
