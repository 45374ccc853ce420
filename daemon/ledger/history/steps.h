/* The steps and cache results of exported attempts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/ledger/history/packing.h"
#include "proto/intake.pb-c.h"
#include "proto/model.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

bool steps_are_valid(Step *const *steps, size_t count);
/* For a pipeline that was only history, and is now exported. */
void steps_forget(int64_t key);
/* Keeps a task's steps under the pipeline `key`. Of two with one name in a job, the first stays. */
void steps_store(int64_t key, const Task *, const Done *);
/* The same for the steps inside the attempts that a commit exports. `packing` may be NULL. */
void steps_store_reported(int64_t key, struct packing *, const Commit *);
