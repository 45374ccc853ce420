#include "daemon/analyst/tests/test_flakes.h"

#include <stdlib.h>

#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

#define LATER_MAX 200 /* runs that are searched for a pass */

/* A runner's fault, or an outside fault that lasted many commits, is not blamed on a test. */
static bool
is_excused(const struct period_attempt *attempt)
{
	return attempt->infrastructure || attempt->hung ||
	    (attempt->passed_later && !attempt->flaked);
}

/* Another pipeline may give the test to another shard, but never to another leg of a matrix. */
static bool
is_rerun(const struct test_record *record, const struct period_attempt *failed,
    const struct period_attempt *later)
{
	if (later->finished_at - failed->finished_at > FLAKES_RERUN_WITHIN_MS)
		return false;
	if (later->pipeline != failed->pipeline)
		return later->job == failed->job ||
		    (failed->flaked &&
			record->pools[later->job->index] == record->pools[failed->job->index]);
	for (uint32_t next = failed->next; next != PERIOD_NONE;
	     next = failed->pipeline->attempts[next].next)
		if (&failed->pipeline->attempts[next] == later)
			return true;
	return false;
}

/*
 * A pass is listed if its report came after the failure's. Otherwise we require a retry that passed
 * with just as many tests, since a test that was removed has not passed.
 */
static bool
has_passed(const struct test_run *failed, const struct test_run *later, unsigned outcomes)
{
	if (outcomes != 0)
		return (outcomes & TEST_RECORD_PASSED) != 0 && (outcomes & TEST_RECORD_FAILED) == 0;
	return later->attempt->pipeline == failed->attempt->pipeline &&
	    later->attempt->result == RESULT__SUCCESS && later->ran == failed->ran;
}

/* Lists the tests that failed in the run, and keeps those that passed within it or later. */
static void
examine(struct test_record *record, struct test_run *run, struct test_flakes *found)
{
	struct test_results results = test_record_results(record, run);
	struct suspect {
		uint64_t id;
		bool within, later;
	} *suspects = base_calloc(results.count + 1, sizeof(*suspects));
	const struct test_run *later = run->again;
	size_t count = 0;

	for (size_t i = 0; i < results.count; i++) {
		uint64_t id = results.items[i].id;

		if (i > 0 && results.items[i - 1].id == id)
			continue;

		unsigned outcomes = test_record_outcomes(results, id);
		/*
		 * In a job that failed, the two may be different tests of one name, or runs in
		 * different settings.
		 */
		bool rerun =
		    (outcomes & TEST_RECORD_PASSED) != 0 && run->attempt->result == RESULT__SUCCESS;

		if ((outcomes & (TEST_RECORD_FAILED | TEST_RECORD_FLAKY)) != 0)
			suspects[count++] =
			    (struct suspect){id, (outcomes & TEST_RECORD_FAILED) == 0 || rerun};
	}
	for (size_t i = 1; later != NULL && i < LATER_MAX; i++, later = later->again) {
		if (!is_rerun(record, run->attempt, later->attempt))
			continue;
		results = test_record_results(record, later);
		for (size_t k = 0; k < count; k++)
			suspects[k].later |=
			    has_passed(run, later, test_record_outcomes(results, suspects[k].id));
	}
	for (size_t i = 0; i < count; i++) {
		struct test_flake flake = {
		    suspects[i].id, run, run->attempt->flaked && !suspects[i].within};

		if (!suspects[i].within && !suspects[i].later)
			continue;
		run->flakes++;
		run->culprits += flake.failed_job;
		ARENA_PUSH(&record->arena, found->items, found->count, flake);
	}
	free(suspects);
}

/* Independent flakes seldom happen many more at once than usual, so such a run is an outage. */
static void
mark_outages(const struct test_record *record, const struct period_job *job)
{
	float *counts = base_calloc(job->n_attempts + 1, sizeof(float));
	size_t count = 0;
	struct test_run *run;

	for (size_t i = 0; i < job->n_attempts; i++)
		if (job->attempts[i]->previous == PERIOD_NONE &&
		    (run = test_record_run(record, job->attempts[i])) != NULL)
			counts[count++] = (float)run->flakes;

	double usual = count >= TESTS_USUAL_RUNS ? sample_quantile(counts, count, 0.5) : 0;

	for (size_t i = 0; i < job->n_attempts; i++)
		if ((run = test_record_run(record, job->attempts[i])) != NULL)
			run->outage |=
			    run->flakes > TESTS_OUTAGE_FLAKES + TESTS_OUTAGE_FACTOR * usual;
	free(counts);
}

static int
order_by_test(const struct test_flake *x, const struct test_flake *y)
{
	uint32_t first = x->run->attempt->job->family->jobs[0]->index,
		 second = y->run->attempt->job->family->jobs[0]->index;

	return first != second ? ORDER(first, second) : ORDER(x->id, y->id);
}

static int
by_test(const void *a, const void *b)
{
	const struct test_flake *x = a, *y = b;

	return order_by_test(x, y) != 0 ? order_by_test(x, y) : ORDER(x->run->index, y->run->index);
}

struct test_flakes
test_flakes_find(struct test_record *record)
{
	struct test_flakes found = {0};
	struct lookup next_runs = {0}; /* by code and family */
	size_t kept = 0;

	for (size_t i = record->n_runs; i-- > 0;) {
		struct test_run *run = record->runs[i];
		uint64_t work =
		    (uint64_t)run->attempt->pipeline->code << 32 | run->attempt->job->family->index;
		const struct test_run **next =
		    lookup_record(&next_runs, (struct table_key){work}, sizeof(void *));
		uint32_t failed = run->failed + run->flaky;

		run->again = *next;
		*next = run;
		run->outage =
		    failed >= TESTS_OUTAGE_LEAST && failed > TESTS_OUTAGE_SHARE * run->ran;
		if (failed > 0 && !run->outage && !is_excused(run->attempt))
			examine(record, run, &found);
	}
	lookup_free(&next_runs);
	for (size_t i = 0; found.count > 0 && i < record->period->n_jobs; i++)
		mark_outages(record, record->period->jobs[i]);
	for (size_t i = 0; i < found.count; i++)
		if (!found.items[i].run->outage)
			found.items[kept++] = found.items[i];
	found.count = kept;
	SORT(found.items, found.count, by_test);
	return found;
}

struct test_flakes
test_flakes_group(struct test_flakes all, size_t first)
{
	struct test_flakes group = {all.items + first, 1};

	while (first + group.count < all.count &&
	    order_by_test(group.items, group.items + group.count) == 0)
		group.count++;
	return group;
}
