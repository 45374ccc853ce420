/* What to read from the API next, given what a webhook or an earlier read has brought. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/intake.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

/* For the commit of a webhook whose receiver has an API for its instance. */
void followup_hook(const Commit *);
/* Whether a parser's answer may follow from this task. */
bool followup_is_valid(const Done *);
/*
 * Records that a task of the API is done, and queues what follows. `key` is its pipeline's, or 0.
 */
void followup_finish(const Task *, int64_t key, const Done *);
/* False if the job's log had been read before. */
bool followup_claim_log(int64_t key, const char *job_id);
/* Leaves in a REPORT task only the attempts that are exported and have no test report yet. */
void followup_describe_reports(Task *, int64_t key);
/* Makes the next backfill read the task's pipeline again, and so find what it lacks. */
void followup_reopen(const Task *);
