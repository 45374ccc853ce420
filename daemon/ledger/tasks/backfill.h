/*
 * The one backfill that is running. Its tasks stay on disk when its client leaves, to be resumed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/chan.h"
#include "proto/config.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

/* Starts or resumes it for a control client, unless another client has it. Returns NULL, or why the
 * request is refused. */
const char *backfill_attach(const struct chan *client, const Backfill *);
bool backfill_is_for(const struct chan *client);
/* Saves its progress, when its client or the ledger exits. */
void backfill_suspend(void);
/* Its id if it reads this receiver's API, else 0. */
int64_t backfill_running(const Receiver *);
const Receiver *backfill_receiver(void);
const char *backfill_scope(void);

/* The running backfill's counts, to be added to; for any other task, a dummy. */
Progress *backfill_counts(const Task *);
void backfill_note_failure(const Task *, const char *reason);
void backfill_note_project(const Task *, const Project *);
void backfill_note_retry(const Task *, const char *reason);
/* Why the last of its tasks was postponed, or "". */
const char *backfill_retry_reason(void);
/* Valid until the next call to this module. */
Progress backfill_progress(void);
/* Skips the project of a refused list, if the backfill is a group's. */
bool backfill_skip(const Task *);
