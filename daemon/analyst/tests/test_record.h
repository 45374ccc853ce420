/* The test reports of a period's attempts. Only their sums stay in memory. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/stored_tests.h"

/* All reports of one attempt. */
struct test_run {
	const struct period_attempt *attempt;
	int64_t pipeline; /* the key of the attempt's own, which may be a child */
	uint32_t ran, failed, flaky; /* tests */
	float seconds, longest;
	uint64_t longest_id;
	uint32_t index; /* among the record's runs */

	/* Set by test_flakes.h. */
	bool outage;
	uint32_t flakes,
	    culprits; /* tests that flaked, and those of them that failed the attempt */
	const struct test_run *again; /* the family's next run on the same code */
};

/* An attempt's results, as stored_tests.h lists them. An id may appear several times. */
struct test_results {
	struct test_result *items; /* sorted by id */
	size_t count, reports;
	float unlisted; /* no pass that is not listed took longer; negative if all are listed */
};

/* Zeroed, it is empty. */
struct test_record {
	struct arena arena;
	struct query *query;
	const struct period *period;
	struct lookup reported; /* a run under each attempt's digest */
	struct test_run **runs; /* by their pipelines' age */
	size_t n_runs;
	/*
	 * By a job's index. Shards of one piece of work share a pool; the legs of a
	 * matrix do not.
	 */
	uint32_t *pools;
	const struct period_pipeline *cached;
	struct lookup cache; /* that pipeline's results, under each attempt's digest */
};

/* For a project with no reports, this is one query, and the record stays empty. */
void test_record_load(struct test_record *, struct query *, const struct period *);
void test_record_free(struct test_record *);

/* NULL for an attempt with no report. */
struct test_run *test_record_run(const struct test_record *, const struct period_attempt *);
/* The results are valid until those of another pipeline are requested. */
struct test_results test_record_results(struct test_record *, const struct test_run *);
/* A bit for each TestOutcome that is listed for the test. */
unsigned test_record_outcomes(struct test_results, uint64_t id);
#define TEST_RECORD_FAILED (1U << TEST_OUTCOME__TEST_FAILED | 1U << TEST_OUTCOME__TEST_ERROR)
#define TEST_RECORD_FLAKY (1U << TEST_OUTCOME__TEST_FLAKY)
#define TEST_RECORD_PASSED (1U << TEST_OUTCOME__TEST_PASSED | TEST_RECORD_FLAKY)

/* The job that a day's summary is of, or NULL. */
const struct period_job *test_record_job_of(
    const struct test_record *, const struct stored_tests_day *);
TestName *test_record_name(const struct test_record *, struct arena *, uint64_t id);
