/* Finds the tests whose time changed on the default branch, whichever shard ran them. */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/tests/test_record.h"

/* A pass whose own time is stored. */
struct slow_tests_pass {
	const struct period_attempt *attempt;
	float seconds;
};

struct slow_test {
	const struct period_family *family;
	uint64_t id;
	double before, after; /* seconds; the first is NaN for a test that is new */
	bool creeps;
	int64_t start, time, end; /* of the runs compared; `end` is after the last */
	bool ongoing;
	struct blame blame; /* unless it creeps */
	struct samples times;
	const struct slow_tests_pass *passes; /* on the default branch, oldest first */
	size_t n_passes;
};

struct slow_tests {
	struct slow_test *items; /* one test's are together, in order */
	size_t count;
};

/* They are in the record's arena. */
struct slow_tests slow_tests_find(struct test_record *);
/* Sets a finding's times and numbers, and its commit. */
void slow_tests_describe(struct search *, Finding *, const struct slow_test *);

static inline bool
slow_tests_is_worse(const struct slow_test *test)
{
	return !(test->after < test->before);
}
