/*
 * A test report's way into history. It waits whole until its job is known (waiting.h), and is then
 * stored with its attempt (reports.h). Once the pipeline has stopped, so that its kind of run is
 * settled, its results are added to the day's summary (days.h). Each state is on disk, so a crash
 * loses nothing and counts nothing twice.
 */
#pragma once

#include "common/arena.h"
#include "proto/intake.pb-c.h"
#include "proto/junit.pb-c.h"

/* Stores all of a report, or stores none of it and gives the reason in the verdict. */
void arrivals_take(struct arena *, const TestReport *, Verdict *);
/*
 * Call it after a commit to the pipeline with this key. It may delete history, so call it last.
 * True if it leaves work for arrivals_work().
 */
bool arrivals_follow(int64_t pipeline, const Commit *);
/* Advances some reports to their next state. True if there may be more to do. */
bool arrivals_work(void);
