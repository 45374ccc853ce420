/* Sums up one project's tests for an inquiry, over the pieces of its history. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/tests/test_record.h"
#include "proto/tests.pb-c.h"

#define TEST_ROWS_FAILURES 50 /* of a chosen test */

struct test_sum {
	struct table_entry entry; /* its number is the test's id */
	struct test_family *family;
	struct test_tally tally;
	int64_t flakes, last_flake;
	double wait;
	TestChange *flaky_since, *time_change;
	bool unwanted; /* the inquiry chooses another name */
	struct test_history *history; /* NULL unless it chooses this one */
};

struct test_history {
	struct test_tally *days;
	TestDay **shown; /* one for each of those */
	size_t n_days, n_shown;
	TestFailure **failures; /* newest first */
	size_t n_failures;
};

/* Under its workflow, place and name. */
struct test_family {
	struct table tests;
	bool listed;
};

/* Set the first three. Of the answer, this sets only the totals. */
struct test_rows {
	struct query *query;
	const TestsInquiry *inquiry;
	Tests *answer;
	struct lookup lookup; /* its arena owns all the rest */
	struct test_family **families;
	struct test_sum **sums;
	size_t n_families, n_sums;
};

void test_rows_count(struct test_rows *, int64_t project);
void test_rows_free(struct test_rows *);
