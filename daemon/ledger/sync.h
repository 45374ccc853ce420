/* What to read from the API next, given what a webhook or an earlier read has brought. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/wire.pb-c.h"

/* For a webhook's commit. */
void sync_follow_hook(const Commit *);
/* Whether a parser's answer may follow from this task. */
bool sync_is_sound(const Done *);
/*
 * Records that a task of the API is done, and queues what follows. `key` is its pipeline's, or 0.
 */
void sync_finish(const Task *, int64_t key, const Done *);
/* False if the job's log had been read before. */
bool sync_claim_log(int64_t key, int64_t job_id);
