/*
 * Reads test results from the database. Failures are kept one by one, with their reports, and
 * passes only in a summary for each day. A visitor's arguments are valid only until it returns.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "daemon/analyst/history/query.h"
#include "daemon/store/test_tally.h"
#include "proto/finding.pb-c.h"
#include "proto/junit.pb-c.h"

/* One report of one attempt, which may have several. */
struct stored_tests_report {
	int64_t pipeline; /* the key of the attempt's own pipeline, which may be a child */
	const char *job_id; /* the attempt's */
	uint32_t tests, failed, skipped, flaky; /* `failed` includes errors */
	double seconds; /* of all its tests */
	/*
	 * Sorted by id: each test that failed, was flaky or was skipped; the slowest
	 * TEST_TALLY_SLOWEST; and each that passed here after failing in an earlier report of the
	 * same commit. Any other test passed, or did not run.
	 */
	const struct test_result *results;
	size_t n_results;
};

/* What one job's tests did in one kind of run on one day. There may be several for the same. */
struct stored_tests_day {
	int64_t day; /* its start, in UTC; a run belongs to the day when its pipeline was created */
	/* The shards of a job share a summary. This is the name of one of them, in `pipeline`. */
	const char *job;
	const char
	    *child; /* the trigger job of a child pipeline, whose kind of run is its root's */
	int64_t
	    pipeline; /* the key of the latest pipeline that added to it, if it is still stored */
	const char *workflow;
	const char *branch; /* the label, as in the table of pipelines */
	int origin; /* a RunOrigin, which may be UNTOLD */
	const struct test_tally *tallies; /* sorted by id */
	size_t n_tallies;
};

typedef void stored_tests_report_visitor(const struct stored_tests_report *, void *arg);
typedef void stored_tests_day_visitor(const struct stored_tests_day *, void *arg);

bool stored_tests_exist(struct query *, int64_t project);
/* The reports of the pipelines that were created from `from` to `until`, oldest first. */
void stored_tests_reports(struct query *, int64_t project, int64_t from, int64_t until,
    stored_tests_report_visitor *, void *arg);
/* Those of one pipeline, without its children's. A visitor may run other queries. */
void stored_tests_of_pipeline(
    struct query *, int64_t pipeline, stored_tests_report_visitor *, void *arg);
/* The days that overlap the time from `from` to `until`, oldest first. */
void stored_tests_days(struct query *, int64_t project, int64_t from, int64_t until,
    stored_tests_day_visitor *, void *arg);

/* Its texts are "" for an unknown id. One query for each call. */
TestName *stored_tests_name(struct query *, struct arena *, int64_t project, uint64_t id);
