/* Decides whether the change is to blame for each test that failed an attempt. */
#pragma once

#include "daemon/analyst/tests/test_flakes.h"
#include "proto/tests.pb-c.h"

/* For the attempts of one push. Set the first two members, and zero the rest. */
struct failed_tests {
	struct query *query;
	const char *branch; /* stands for the default branch; see live/failures.h */
	struct period past; /* this and the rest are loaded when they are first needed */
	struct test_record record;
	struct test_flakes flakes;
};

/*
 * A test fails on the default branch too if it stayed failed in its job's last run there before
 * this pipeline. Else it is a known flake if it has recently failed and passed on the same code.
 * Else the failure is new.
 *
 * `on_default` is the attempt by which the job fails there, or NULL. If that one sent no report,
 * nothing shows that a test fails only here, so each has the blame of its job.
 *
 * The answer is in the query's arena. It is NULL if the attempt has no report with a failed test.
 */
FailedTests *failed_tests_of(
    struct failed_tests *, const struct period_attempt *, const struct period_attempt *on_default);
void failed_tests_free(struct failed_tests *);
