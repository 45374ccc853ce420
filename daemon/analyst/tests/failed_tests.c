#include "daemon/analyst/tests/failed_tests.h"

#include "common/model.h"
#include "daemon/analyst/history/fold.h"
#include "daemon/analyst/history/load.h"
#include "daemon/analyst/stats/thresholds.h"

#define LISTED_MAX 20

struct failure {
	uint64_t id;
	FailedTests__Blame blame;
};

struct gathering {
	uint64_t digest;
	struct lookup failures; /* by their ids */
	bool has_report;
};

static void
gather(const struct stored_tests_report *report, void *arg)
{
	struct gathering *own = arg;

	if (fold_digest(report->job_id) != own->digest)
		return;
	own->has_report = true;
	for (size_t i = 0; i < report->n_results; i++)
		if (test_result_failed(&report->results[i]))
			*(struct failure *)lookup_record(&own->failures,
			    (struct table_key){report->results[i].id}, sizeof(struct failure)) =
			    (struct failure){report->results[i].id};
}

static struct gathering
gather_attempt(struct query *query, const struct period_attempt *attempt)
{
	const struct period_pipeline *pipeline = attempt->pipeline;
	struct gathering own = {.digest = attempt->digest};

	/* Its own pipeline may be a child, which was created between these two times. */
	stored_tests_reports(query, pipeline->series->project->key, pipeline->created,
	    GREATER(attempt->finished_at, pipeline->created), gather, &own);
	return own;
}

static bool
has_report(struct query *query, const struct period_attempt *attempt)
{
	struct gathering own = gather_attempt(query, attempt);

	lookup_free(&own.failures);
	return own.has_report;
}

static void
load_past(struct failed_tests *tests, const struct period_pipeline *pipeline)
{
	load_project(&tests->past, tests->query, pipeline->series->project->key,
	    pipeline->created - TESTS_KNOWN_MS, pipeline->created + MS_PER_DAY);
	test_record_load(&tests->record, tests->query, &tests->past);
	tests->flakes = test_flakes_find(&tests->record);
}

/* The attempt is of another period, so its job is found by name. */
static const struct test_run *
last_on_branch(
    const struct test_record *record, const struct period_attempt *failed, const char *branch)
{
	for (size_t i = record->n_runs; i-- > 0;) {
		const struct period_attempt *other = record->runs[i]->attempt;
		const struct period_series *series = other->pipeline->series;

		if (other->pipeline->on_default &&
		    other->pipeline->created < failed->pipeline->created &&
		    !other->infrastructure && other->result != RESULT__CANCELLATION &&
		    model_same(other->job->place, failed->job->place) &&
		    model_same(series->workflow, failed->pipeline->series->workflow) &&
		    model_same(series->branch, branch) &&
		    (model_same(other->name, failed->name) ||
			model_same(other->job->name, failed->job->name)))
			return record->runs[i];
	}
	return NULL;
}

static void
blame(struct gathering *own, uint64_t id, FailedTests__Blame whom)
{
	struct failure *failure = lookup_find(&own->failures, (struct table_key){id});

	if (failure != NULL)
		failure->blame = whom;
}

/* On the default branch, the test may have run in another shard. */
static void
mark_broken(struct failed_tests *tests, const struct period_attempt *failed, struct gathering *own)
{
	struct test_record *record = &tests->record;
	const struct test_run *last = last_on_branch(record, failed, tests->branch);
	const struct period_pipeline *pipeline = last != NULL ? last->attempt->pipeline : NULL;

	for (size_t i = 0; pipeline != NULL && i < pipeline->n_attempts; i++) {
		const struct period_attempt *other = &pipeline->attempts[i];
		const struct test_run *run = test_record_run(record, other);

		if (run == NULL || other->next != PERIOD_NONE || other->flaked ||
		    other->result == RESULT__SUCCESS ||
		    record->pools[other->job->index] != record->pools[last->attempt->job->index])
			continue;

		struct test_results results = test_record_results(record, run);

		for (size_t k = 0; k < results.count; k++)
			if (test_result_failed(&results.items[k]))
				blame(
				    own, results.items[k].id, FAILED_TESTS__BLAME__DEFAULT_BRANCH);
	}
}

static int
by_blame(const void *a, const void *b)
{
	const struct failure *x = *(void *const *)a, *y = *(void *const *)b;

	return x->blame != y->blame ? ORDER(x->blame, y->blame) : ORDER(x->id, y->id);
}

static void
mark_flaky(struct test_flakes flakes, const struct period_attempt *failed, struct gathering *own)
{
	for (size_t i = 0; i < flakes.count; i++) {
		const struct period_job *job = flakes.items[i].run->attempt->job;

		if (model_same(job->place, failed->job->place) &&
		    model_same(job->family->series->workflow, failed->pipeline->series->workflow) &&
		    (model_same(job->family->name, failed->job->family->name) ||
			model_same(job->name, failed->job->name) ||
			model_same(job->first_name, failed->job->name)))
			blame(own, flakes.items[i].id, FAILED_TESTS__BLAME__FLAKY);
	}
}

static FailedTests *
publish(struct query *query, int64_t project, const struct gathering *own)
{
	FailedTests *answer = arena_message(query->arena, &failed_tests__descriptor);

	for (size_t i = 0; i < LESSER(own->failures.count, LISTED_MAX); i++) {
		const struct failure *failure = own->failures.records[i];
		FailedTests__Test *test =
		    arena_message(query->arena, &failed_tests__test__descriptor);
		const TestName *name = stored_tests_name(query, query->arena, project, failure->id);

		test->suite = name->suite;
		test->name = name->name;
		test->blame = failure->blame;
		ARENA_PUSH(query->arena, answer->tests, answer->n_tests, test);
	}
	answer->blame = answer->tests[0]->blame;
	answer->left_out = (int64_t)(own->failures.count - answer->n_tests);
	return answer;
}

FailedTests *
failed_tests_of(struct failed_tests *tests, const struct period_attempt *failed,
    const struct period_attempt *on_default)
{
	const struct period_pipeline *pipeline = failed->pipeline;
	int64_t project = pipeline->series->project->key;
	struct gathering own = gather_attempt(tests->query, failed);
	FailedTests *answer = NULL;

	if (own.failures.count > 0) {
		if (on_default != NULL && !has_report(tests->query, on_default)) {
			for (size_t i = 0; i < own.failures.count; i++)
				((struct failure *)own.failures.records[i])->blame =
				    FAILED_TESTS__BLAME__DEFAULT_BRANCH;
		} else {
			if (tests->record.period == NULL)
				load_past(tests, pipeline);
			mark_flaky(tests->flakes, failed, &own);
			mark_broken(tests, failed, &own);
		}
		SORT(own.failures.records, own.failures.count, by_blame);
		answer = publish(tests->query, project, &own);
	}
	lookup_free(&own.failures);
	return answer;
}

void
failed_tests_free(struct failed_tests *tests)
{
	test_record_free(&tests->record);
	period_free(&tests->past);
}
