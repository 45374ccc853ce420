/* Sums up one project's tests for an inquiry, over the pieces of its history. */
#pragma once

#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/tests/test_record.h"
#include "proto/tests.pb-c.h"

struct test_sum {
	uint64_t id;
	const struct lookup *family;
	struct test_tally tally;
	TestRow *row; /* with its flakes, its change and its history; NULL while it has none */
	bool unwanted; /* the inquiry chooses another name */
	struct test_listed *listed; /* for test_list.c */
};

/* Set the first three. Of the answer, this sets only the totals. */
struct test_rows {
	struct query *query;
	const TestsInquiry *inquiry;
	Tests *answer;
	struct lookup families; /* each has a lookup of its tests. Its arena owns all the rest */
	struct test_sum **sums;
	size_t n_sums;
};

void test_rows_count(struct test_rows *, int64_t project);
/* In the query's arena. */
TestRow *test_rows_finish(struct test_rows *, const struct filter_project *, struct test_sum *);
void test_rows_free(struct test_rows *);
