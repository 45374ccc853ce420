/* Finds where a test failed and passed on the same code. */
#pragma once

#include "daemon/analyst/tests/test_record.h"

struct test_flake {
	uint64_t id;
	const struct test_run *run; /* in which it failed */
	bool failed_job; /* else it passed within the attempt, or the job did not flake */
	float wait; /* set by flaky_tests.h */
};

struct test_flakes {
	struct test_flake *items; /* by family, test and age */
	size_t count;
};

/* They are in the record's arena. This also marks the runs that were outages, which have none. */
struct test_flakes test_flakes_find(struct test_record *);
/* The flakes with the same test and family as the one at `first`. */
struct test_flakes test_flakes_group(struct test_flakes, size_t first);
