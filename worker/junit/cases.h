/* Collects the test cases of one report, whatever its format, into one result for each name. */
#pragma once

#include "common/arena.h"
#include "proto/junit.pb-c.h"

#define CASES_OUTCOMES (TEST_OUTCOME__TEST_FLAKY + 1)

struct cases;

/* What it means when a name appears more than once in a suite. */
enum cases_repeat {
	CASES_NAMESAKES, /* different tests: the worst outcome and the sum of the times, no flake */
	CASES_RERUNS, /* runs of one test, in any order */
	CASES_BLANK_RERUNS, /* the same, in order, but a failure that was rerun looks like a pass */
};

/* Different tests of one name count separately, and a test with its reruns counts once. */
struct cases_totals {
	size_t tests, names, with[CASES_OUTCOMES];
	double seconds;
};

/* The names go into `arena`, which must outlive this. */
struct cases *cases_new(struct arena *);
void cases_free(struct cases *);

/*
 * Names may be any bytes. `seconds` is negative if unknown. Returns NULL, or the limit that was
 * hit.
 */
const char *cases_add(
    struct cases *, const char *suite, const char *name, TestOutcome, double seconds);

/* How many cases, and how many names, the present suite has. */
size_t cases_in_suite(const struct cases *, size_t *names);

/* Ends the present suite. Across suites, and without this call, repeats are CASES_NAMESAKES. */
void cases_end_suite(struct cases *, enum cases_repeat);

/* Fills in the report's digest and tests, in the arena. The job's address is left as it is. */
struct cases_totals cases_finish(struct cases *, TestReport *);

/* The bytes that it holds, names included. */
size_t cases_memory(const struct cases *);
