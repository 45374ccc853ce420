/* Test reports that arrived before any event of their job. They expire as pushed steps do. */
#pragma once

#include "common/arena.h"
#include "proto/intake.pb-c.h"
#include "proto/junit.pb-c.h"

bool waiting_has(const TestReport *);
/* Why there is no room for it, or NULL. `project` is a key, or 0 if it is not known. */
const char *waiting_refusal(const TestReport *, int64_t project);
void waiting_add(const TestReport *, int64_t project);

/* Marks the reports of the commit's attempts as ready. False if there were none. */
bool waiting_release(const Commit *);
/* The oldest that is ready, with its pipeline_id set; or NULL. */
TestReport *waiting_next(struct arena *, int64_t *key);
void waiting_remove(int64_t key);
