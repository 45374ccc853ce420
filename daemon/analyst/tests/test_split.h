/* How long a set of shards would take in one push if their work were split evenly. */
#pragma once

#include "daemon/analyst/tests/test_record.h"

/* Zeroed, it is empty. */
struct test_split {
	size_t count, timed; /* shards, and those whose tests' times account for their work */
	double seconds, test_seconds;
	const struct test_run *longest; /* that has the longest test */
};

void test_split_add(struct test_split *, const struct test_record *, const struct period_attempt *);
/* If true, only the tests' time moves and each shard keeps its set-up. Otherwise all time moves. */
bool test_split_is_timed(const struct test_split *);
/* Whether one test is longer than an even share. */
bool test_split_is_bound(const struct test_split *);
/* How much shorter one of the added attempts would be; negative if longer. */
double test_split_saving(
    const struct test_split *, const struct test_record *, const struct period_attempt *);
