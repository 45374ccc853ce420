/*
 * Whether events can be stored: the exporters' quotas, the database's size limit, the disk, and
 * recovery from a failed commit. It also gives free pages back to the file system.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `changed` is called with each new problem, or with "" when there is none. */
void capacity_setup(void (*changed)(const char *trouble));

/* To be called after each commit, with its SQLite code. */
void capacity_committed(int code);

/* Measures, and deletes one batch if space is needed. True if it did. */
bool capacity_relieve(void);
/* Makes room for what was charged, so that clean-up keeps pace with any load. */
void capacity_keep_up(void);
void capacity_publish(void);
/* After a failed commit: true once a write and a sync work again. */
bool capacity_mend(void);
/* Gives some free pages back to the file system. True if there is more to do. */
bool capacity_give_back(void);

/* After a failed commit, nothing may be read or written until this is false again. */
bool capacity_broken(void);

/* Why a change cannot be taken now, or NULL. `spools` says that it adds to the spool. */
const char *capacity_refusal(bool spools);

/*
 * The same for a change that adds about `bytes`, which must fit into the log and the file at once.
 * It may first delete history, so call it before reading any. It never commits.
 */
const char *capacity_refusal_of(size_t bytes, bool spools);

/* Whether there is spare room for data that may be lost. Such data never gets the last half. */
bool capacity_spare(void);

/* Accounts for a change that was accepted, and sheds from the queues that drop their oldest. */
void capacity_charge(size_t bytes);
/* Whether the open transaction is too large to delay, since all of it must fit into the log. */
bool capacity_wants_commit(void);

/* All that was ever charged, which bounds how much anything has grown between two calls. */
int64_t capacity_charged(void);
/* Roughly the size of everything outside the spool. */
int64_t capacity_history(void);
/* The size of the database, its log and their index. */
int64_t capacity_used(void);
