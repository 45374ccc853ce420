/*
 * Keeps readers from harming the writer. The write-ahead log cannot restart while a read is open,
 * so at the log's limit a backup is told to give up and an analyst is killed.
 */
#pragma once

#include <stdbool.h>

#include "proto/wire.pb-c.h"

/* Before the database is opened: removes an analyst whose lock would keep it from opening. */
void guard_clear_way(void);

/* Takes over checkpoints, at the connection's wal_autocheckpoint, which must not be set again. */
void guard_setup(void);

/* Moves the whole log into the file. False if a reader is in the way, or a write fails. */
bool guard_empty_log(void);

/* Whether a reader keeps the log at its limit. */
bool guard_log_is_full(void);

/* Records which processes are the analysts. */
void guard_note_roster(const Roster *);

/* After a commit. If a checkpoint is due, it sends the answers first, and then runs it. */
void guard_checkpoint(void);
