#include "worker/gitlab/suites.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"

#define SUITE_DEPTH 2 /* {"test_suites": [ */
#define CASE_DEPTH 4 /* {"test_suites": [{"test_cases": [ */
#define HELD_MAX (32 * MIB) /* of all the wanted suites */

static const struct {
	const char *status, *count;
} words[] = {
    [TEST_OUTCOME__TEST_PASSED] = {"success", "success_count"},
    [TEST_OUTCOME__TEST_FAILED] = {"failed", "failed_count"},
    [TEST_OUTCOME__TEST_ERROR] = {"error", "error_count"},
    [TEST_OUTCOME__TEST_SKIPPED] = {"skipped", "skipped_count"},
};

/* The summary's entry that lists an attempt, or NULL. */
static const cJSON *
entry_of(const cJSON *summary, const char *job_id)
{
	const cJSON *entries = json_array(summary, "test_suites"), *entry, *id;
	double number = (double)model_id_number(job_id);

	cJSON_ArrayForEach(entry, entries) {
		const cJSON *ids = json_array(entry, "build_ids");

		cJSON_ArrayForEach(id, ids)
			if (cJSON_IsNumber(id) && id->valuedouble == number)
				return entry;
	}
	return NULL;
}

static bool
is_single(const cJSON *entry)
{
	return cJSON_GetArraySize(json_array(entry, "build_ids")) == 1;
}

void
suites_choose(struct suites *suites, struct arena *arena, const cJSON *summary,
    char *const *job_ids, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const cJSON *entry = entry_of(summary, job_ids[i]);

		if (!is_single(entry)) {
			suites->unlisted += entry == NULL;
			suites->merged += entry != NULL;
			continue;
		}
		struct suite suite = {arena_strdup(arena, json_raw(entry, "name")), job_ids[i],
		    .refusal = "GitLab's test report lacks a suite that its summary lists"};

		for (size_t k = 0; k < COUNT(words); k++)
			suite.counts[k] = json_whole(entry, words[k].count);
		if (json_raw(entry, "suite_error")[0] != '\0')
			suite.refusal = "GitLab could not read it";
		ARENA_PUSH(arena, suites->wanted, suites->n_wanted, suite);
	}
}

static void
take_case(struct suites *suites, const cJSON *object)
{
	struct suite *open = &suites->open;
	int64_t duration = json_duration(object, "execution_time");
	size_t outcome = 0;

	while (outcome < COUNT(words) &&
	    strcmp(json_raw(object, "status"), words[outcome].status) != 0)
		outcome++;
	if (outcome == COUNT(words))
		open->refusal = "a test has an unknown status";
	if (open->refusal != NULL)
		return;
	if (suites->cases == NULL)
		suites->cases = cases_new(&open->arena);
	open->counts[outcome]++;
	open->refusal =
	    cases_add(suites->cases, json_raw(object, "classname"), json_raw(object, "name"),
		(TestOutcome)outcome, duration < 0 ? -1 : (double)duration / 1e9);
}

static void
keep(struct suites *suites, struct suite *suite)
{
	struct suite *open = &suites->open;

	/*
	 * Other counts show that an attempt joined the suite, or took it over, since
	 * the summary.
	 */
	if (open->refusal != NULL)
		suite->refusal = arena_strdup(&suites->refusals, open->refusal);
	else if (memcmp(open->counts, suite->counts, sizeof(suite->counts)) != 0)
		suite->refusal = "GitLab's test report and its summary disagree";
	else if (suites->held > HELD_MAX)
		suite->refusal = "the pipeline's tests take over 32 MiB";
	else
		suite->refusal = NULL;
	if (suite->refusal != NULL)
		return;
	suite->report = arena_message(&open->arena, &test_report__descriptor);
	cases_finish(suites->cases, suite->report);
	suites->held += open->arena.used;
	suite->arena = open->arena;
	open->arena = (struct arena){0};
}

static void
close_suite(struct suites *suites)
{
	if (suites->cases != NULL)
		cases_free(suites->cases);
	suites->cases = NULL;
	arena_free(&suites->open.arena);
	suites->open = (struct suite){0};
}

static void
take_suite(struct suites *suites, const cJSON *object)
{
	for (size_t i = 0; i < suites->n_wanted; i++) {
		struct suite *suite = &suites->wanted[i];

		if (suite->report != NULL || strcmp(suite->name, json_raw(object, "name")) != 0)
			continue;
		if (suites->cases != NULL || suites->open.refusal != NULL)
			keep(suites, suite);
		else if (json_raw(object, "suite_error")[0] == '\0')
			suite->refusal = NULL; /* it has no tests */
		break;
	}
	close_suite(suites);
}

static void
take(void *context, size_t depth, const cJSON *object)
{
	if (depth == CASE_DEPTH)
		take_case(context, object);
	else if (depth == SUITE_DEPTH)
		take_suite(context, object);
}

void
suites_feed(struct suites *suites, const char *data, size_t size)
{
	suites->sieve.take = take;
	suites->sieve.context = suites;
	sieve_feed(&suites->sieve, data, size);
}

void
suites_confirm(struct suites *suites, const cJSON *summary)
{
	for (size_t i = 0; i < suites->n_wanted; i++) {
		struct suite *suite = &suites->wanted[i];

		if (!is_single(entry_of(summary, suite->job_id))) {
			suite->report = NULL;
			suite->refusal = NULL;
		}
	}
}

void
suites_free(struct suites *suites)
{
	close_suite(suites);
	arena_free(&suites->refusals);
	sieve_free(&suites->sieve);
	for (size_t i = 0; i < suites->n_wanted; i++)
		arena_free(&suites->wanted[i].arena);
}
