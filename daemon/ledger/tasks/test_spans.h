/* Queues the span of a report's failed and flaky tests, which must wait for that of its job. */
#pragma once

#include <stdint.h>

#include "proto/intake.pb-c.h"
#include "proto/junit.pb-c.h"

/* Once for each report that counts. Its attempt must be stored in the pipeline of that key. */
void test_spans_queue(int64_t key, const TestReport *);
/*
 * Before a commit is applied: if it exports a pipeline that was history only, queues
 * its reports.
 */
void test_spans_recall(const Commit *);
/* Releases the tasks that waited for the attempts that a commit exports. */
void test_spans_release(const Commit *);
