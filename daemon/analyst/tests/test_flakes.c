#include "daemon/analyst/tests/test_flakes.h"

#include <stdlib.h>

#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/analyst/tests/limits.h"

#define LATER_MAX 200 /* runs that are searched for a pass */

struct finder {
	struct test_record *record;
	const struct test_run **by_code;
	struct test_flakes found;
};

/* A test that failed in the run in hand. */
struct suspect {
	uint64_t id;
	bool flaked, within;
};

static int
order_by_work(const struct test_run *x, const struct test_run *y)
{
	const struct period_attempt *a = x->attempt, *b = y->attempt;

	return a->pipeline->code != b->pipeline->code
	    ? ORDER(a->pipeline->code, b->pipeline->code)
	    : ORDER(a->job->family->index, b->job->family->index);
}

static int
by_code(const void *a, const void *b)
{
	const struct test_run *x = *(const struct test_run *const *)a,
			      *y = *(const struct test_run *const *)b;

	return order_by_work(x, y) != 0 ? order_by_work(x, y) : ORDER(x, y);
}

/* A fault of the runner, or one that lay outside the job for many commits, is none of a test's. */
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
			test_record_pool(record, later->job) ==
			    test_record_pool(record, failed->job));
	for (uint32_t next = failed->next; next != PERIOD_NONE;
	     next = failed->pipeline->attempts[next].next)
		if (&failed->pipeline->attempts[next] == later)
			return true;
	return false;
}

/*
 * A pass is listed if its report came after the failure's. In the other order, it takes a retry
 * that passed with just as many tests: one that is no longer run has not passed.
 */
static bool
has_passed(const struct test_run *failed, const struct test_run *later, unsigned outcomes)
{
	if (outcomes != 0)
		return (outcomes & TEST_RECORD_PASSED) != 0 && (outcomes & TEST_RECORD_FAILED) == 0;
	return later->attempt->pipeline == failed->attempt->pipeline &&
	    later->attempt->result == RESULT__SUCCESS && later->ran == failed->ran;
}

static size_t
list_suspects(struct finder *finder, const struct test_run *run, struct suspect **suspects)
{
	struct test_results results = test_record_results(finder->record, run);
	size_t count = 0;

	*suspects = base_calloc(results.count + 1, sizeof(**suspects));
	for (size_t i = 0; i < results.count; i++) {
		uint64_t id = results.items[i].id;

		if (i > 0 && results.items[i - 1].id == id)
			continue;

		unsigned outcomes = test_record_outcomes(results, id);
		/* In a job that failed, the two may be namesakes, or runs in different settings. */
		bool rerun =
		    (outcomes & TEST_RECORD_PASSED) != 0 && run->attempt->result == RESULT__SUCCESS;
		bool within = (outcomes & TEST_RECORD_FAILED) == 0 || rerun;

		if ((outcomes & (TEST_RECORD_FAILED | TEST_RECORD_FLAKY)) != 0)
			(*suspects)[count++] = (struct suspect){id, within, within};
	}
	return count;
}

static void
examine(struct finder *finder, size_t index)
{
	struct test_record *record = finder->record;
	const struct test_run *run = finder->by_code[index];
	struct suspect *suspects;
	size_t count = list_suspects(finder, run, &suspects);

	for (size_t i = index + 1; i < LESSER(record->n_runs, index + LATER_MAX); i++) {
		const struct test_run *later = finder->by_code[i];

		if (order_by_work(run, later) != 0)
			break;
		if (!is_rerun(record, run->attempt, later->attempt))
			continue;

		struct test_results results = test_record_results(record, later);

		for (size_t k = 0; k < count; k++)
			suspects[k].flaked |=
			    has_passed(run, later, test_record_outcomes(results, suspects[k].id));
	}
	for (size_t i = 0; i < count; i++)
		if (suspects[i].flaked)
			ARENA_PUSH(&record->arena, finder->found.items, finder->found.count,
			    ((struct test_flake){
				suspects[i].id, run, run->attempt->flaked && !suspects[i].within}));
	free(suspects);
}

/* Tests that flake each by itself seldom do so many more at once than is usual in their job. */
static void
drop_outages(struct finder *finder)
{
	struct test_record *record = finder->record;
	struct test_flakes *found = &finder->found;
	struct arena arena = {0};
	float *counts = ARENA_ARRAY(&arena, float, record->n_runs);
	struct job {
		float *counts, most;
		size_t n_counts;
	} *jobs = ARENA_ARRAY(&arena, struct job, record->period->n_jobs);
	size_t kept = 0;

	for (size_t i = 0; i < found->count; i++)
		counts[found->items[i].run - record->runs]++;
	for (size_t i = 0; i < record->n_runs; i++) {
		struct job *job = &jobs[record->runs[i].attempt->job->index];

		if (record->runs[i].attempt->previous == PERIOD_NONE)
			ARENA_PUSH(&arena, job->counts, job->n_counts, counts[i]);
	}
	for (struct job *job = jobs; job < jobs + record->period->n_jobs; job++) {
		double usual = job->n_counts >= TESTS_USUAL_RUNS
		    ? sample_quantile(job->counts, job->n_counts, 0.5)
		    : 0;

		job->most = (float)(TESTS_OUTAGE_FLAKES + TESTS_OUTAGE_FACTOR * usual);
	}
	for (size_t i = 0; i < record->n_runs; i++)
		record->runs[i].outage |=
		    counts[i] > jobs[record->runs[i].attempt->job->index].most;
	for (size_t i = 0; i < found->count; i++)
		if (!found->items[i].run->outage)
			found->items[kept++] = found->items[i];
	found->count = kept;
	arena_free(&arena);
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

	return order_by_test(x, y) != 0 ? order_by_test(x, y) : ORDER(x->run, y->run);
}

struct test_flakes
test_flakes_find(struct test_record *record)
{
	if (record->n_runs == 0)
		return (struct test_flakes){0};

	struct finder finder = {record, base_calloc(record->n_runs, sizeof(struct test_run *))};

	for (size_t i = 0; i < record->n_runs; i++) {
		struct test_run *run = &record->runs[i];
		uint32_t failed = run->failed + run->flaky;

		run->outage =
		    failed >= TESTS_OUTAGE_LEAST && failed > TESTS_OUTAGE_SHARE * run->ran;
		finder.by_code[i] = run;
	}
	SORT(finder.by_code, record->n_runs, by_code);
	for (size_t i = 0; i < record->n_runs; i++) {
		const struct test_run *run = finder.by_code[i];

		if (run->failed + run->flaky > 0 && !run->outage && !is_excused(run->attempt))
			examine(&finder, i);
	}
	free(finder.by_code);
	drop_outages(&finder);
	SORT(finder.found.items, finder.found.count, by_test);
	return finder.found;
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
