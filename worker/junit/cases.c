#include "worker/junit/cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/table.h"
#include "common/text.h"
#include "common/wire.h"

#define PASSED TEST_OUTCOME__TEST_PASSED
#define FAILED TEST_OUTCOME__TEST_FAILED
#define ERROR TEST_OUTCOME__TEST_ERROR
#define SKIPPED TEST_OUTCOME__TEST_SKIPPED
#define FLAKY TEST_OUTCOME__TEST_FLAKY
#define UNKNOWN (-1.0F)

struct suite {
	struct table_entry entry;
	uint32_t index;
};

struct test {
	struct table_entry entry; /* its number is the test's id */
	struct test *next; /* in the report's order */
	char *name;
	uint32_t suite;
	float seconds;
	uint8_t outcome;

	/* In the present suite: */
	uint8_t last_outcome;
	uint32_t runs, with[CASES_OUTCOMES];
	float sum_seconds, last_seconds;
	struct test *next_open;
};

struct cases {
	struct arena *kept, scratch;
	struct table tests, suites;
	struct test *first, **end, *open;
	char **suite_names;
	size_t n_suites, name_bytes, open_cases, open_names;
	struct cases_totals totals;
};

struct cases *
cases_new(struct arena *arena)
{
	struct cases *cases = base_calloc(1, sizeof(*cases));

	cases->kept = arena;
	cases->end = &cases->first;
	return cases;
}

void
cases_free(struct cases *cases)
{
	if (cases == NULL)
		return;
	table_free(&cases->tests);
	table_free(&cases->suites);
	arena_free(&cases->scratch);
	free(cases);
}

/* Uses the full names, so that names that are equal once truncated stay distinct. */
static struct table_key
key_of(const char *suite, const char *name)
{
	char *const names[] = {(char *)suite, (char *)name};

	return (struct table_key){table_fingerprint((struct table_key){0, names, COUNT(names)})};
}

static char *
keep_name(struct cases *cases, const char *name)
{
	char *kept = text_clean(cases->kept, name, strlen(name), WIRE_TEST_NAME_MAX);

	cases->name_bytes += strlen(kept) + 1;
	return kept;
}

static uint32_t
suite_index(struct cases *cases, const char *name)
{
	struct table_key key = key_of(name, "");
	struct suite *suite = table_find(&cases->suites, key);

	if (suite == NULL) {
		suite = ARENA_ARRAY(&cases->scratch, struct suite, 1);
		*suite = (struct suite){{.key = key}, (uint32_t)cases->n_suites};
		table_add(&cases->suites, &suite->entry);
		ARENA_PUSH(
		    cases->kept, cases->suite_names, cases->n_suites, keep_name(cases, name));
	}
	return suite->index;
}

static struct test *
test_named(struct cases *cases, const char *suite, const char *name)
{
	struct table_key key = key_of(suite, name);
	struct test *test = table_find(&cases->tests, key);

	if (test != NULL)
		return test;
	test = ARENA_ARRAY(&cases->scratch, struct test, 1);
	*test = (struct test){.entry.key = key,
	    .name = keep_name(cases, name[0] != '\0' ? name : "(unnamed)"),
	    .suite = suite_index(cases, suite),
	    .seconds = UNKNOWN,
	    .outcome = SKIPPED};
	table_add(&cases->tests, &test->entry);
	*cases->end = test;
	cases->end = &test->next;
	return test;
}

static float
plus(float seconds, float more)
{
	return seconds < 0 ? more : seconds + fmaxf(more, 0);
}

const char *
cases_add(
    struct cases *cases, const char *suite, const char *name, TestOutcome outcome, double seconds)
{
	struct test *test = test_named(cases, suite, name);

	if (test->runs++ == 0) {
		test->sum_seconds = UNKNOWN;
		test->next_open = cases->open;
		cases->open = test;
		cases->open_names++;
	}
	cases->open_cases++;
	test->with[outcome]++;
	test->last_outcome = (uint8_t)outcome;
	test->last_seconds = seconds >= 0 ? (float)seconds : UNKNOWN;
	test->sum_seconds = plus(test->sum_seconds, test->last_seconds);
	if (cases->tests.count > WIRE_TESTS_MAX)
		return arena_printf(
		    &cases->scratch, "the report has more than %d tests", WIRE_TESTS_MAX);
	if (cases->name_bytes > WIRE_TEST_NAMES_BYTES)
		return arena_printf(&cases->scratch, "the tests' names take more than %zu MiB",
		    WIRE_TEST_NAMES_BYTES / MIB);
	return NULL;
}

size_t
cases_in_suite(const struct cases *cases, size_t *names)
{
	*names = cases->open_names;
	return cases->open_cases;
}

static TestOutcome
worse(TestOutcome a, TestOutcome b)
{
	static const int ranks[] = {
	    [SKIPPED] = 0, [PASSED] = 1, [FLAKY] = 2, [ERROR] = 3, [FAILED] = 4};

	return ranks[a] > ranks[b] ? a : b;
}

static TestOutcome
outcome_in_suite(const struct test *test, enum cases_repeat repeat)
{
	TestOutcome worst = SKIPPED;

	for (TestOutcome outcome = 0; outcome < CASES_OUTCOMES; outcome++)
		if (test->with[outcome] > 0)
			worst = worse(worst, outcome);
	bool failed = worst == FAILED || worst == ERROR;

	if (repeat == CASES_RERUNS && failed && test->with[PASSED] > 0)
		return FLAKY;
	if (repeat == CASES_BLANK_RERUNS && !failed && test->runs > 1)
		return test->last_outcome == SKIPPED ? SKIPPED : FLAKY;
	return worst;
}

void
cases_end_suite(struct cases *cases, enum cases_repeat repeat)
{
	struct cases_totals *totals = &cases->totals;

	for (struct test *test = cases->open; test != NULL; test = test->next_open) {
		TestOutcome outcome = outcome_in_suite(test, repeat);
		float seconds = repeat == CASES_NAMESAKES ? test->sum_seconds : test->last_seconds;

		if (repeat == CASES_NAMESAKES) {
			totals->tests += test->runs;
			for (size_t i = 0; i < CASES_OUTCOMES; i++)
				totals->with[i] += test->with[i];
		} else {
			totals->tests++;
			totals->with[outcome]++;
		}
		totals->seconds += fmaxf(seconds, 0);
		test->outcome = (uint8_t)worse(test->outcome, outcome);
		test->seconds = plus(test->seconds, seconds);
		test->runs = 0;
		memset(test->with, 0, sizeof(test->with));
	}
	cases->open = NULL;
	cases->open_cases = cases->open_names = 0;
}

/* The report's digest is the sum of these, so that neither its format nor its order counts. */
static uint64_t
digest_of(const struct test *test)
{
	uint64_t micros = (uint64_t)llround(fmin(test->seconds, 1e9) * 1e6);

	return table_fingerprint((struct table_key){
	    test->entry.key.number ^ (micros * CASES_OUTCOMES + test->outcome), &test->name, 1});
}

struct cases_totals
cases_finish(struct cases *cases, TestReport *report)
{
	size_t count = cases->tests.count, i = 0;
	uint64_t digest = 0;

	cases_end_suite(cases, CASES_NAMESAKES);
	report->suites = cases->suite_names;
	report->n_suites = cases->n_suites;
	report->n_ids = report->n_suite_indexes = report->n_names = report->n_seconds = count;
	report->ids = ARENA_ARRAY(cases->kept, uint64_t, count);
	report->suite_indexes = ARENA_ARRAY(cases->kept, uint32_t, count);
	report->names = ARENA_ARRAY(cases->kept, char *, count);
	report->seconds = ARENA_ARRAY(cases->kept, float, count);
	report->outcomes = (ProtobufCBinaryData){count, arena_alloc(cases->kept, count)};
	for (const struct test *test = cases->first; test != NULL; test = test->next, i++) {
		report->ids[i] = test->entry.key.number;
		report->suite_indexes[i] = test->suite;
		report->names[i] = test->name;
		report->seconds[i] = test->seconds;
		report->outcomes.data[i] = test->outcome;
		digest += digest_of(test);
	}
	report->digest =
	    (ProtobufCBinaryData){sizeof(digest), arena_copy(cases->kept, &digest, sizeof(digest))};
	cases->totals.names = count;
	return cases->totals;
}

size_t
cases_memory(const struct cases *cases)
{
	return cases->kept->used + cases->scratch.used +
	    (cases->tests.n_chains + cases->suites.n_chains) * sizeof(void *);
}
