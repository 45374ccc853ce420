#include "daemon/ledger/tasks/test_spans.h"

#include <stdbool.h>

#include "common/arena.h"
#include "common/role.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/store/db.h"
#include "daemon/store/test_tally.h"
#include "proto/tasks.pb-c.h"

#define NAMED_MAX 100

/* Failures are named in a first pass, and flakes in a second. */
static bool
is_named(TestOutcome outcome, bool flaky)
{
	return flaky ? outcome == TEST_OUTCOME__TEST_FLAKY
		     : outcome == TEST_OUTCOME__TEST_FAILED || outcome == TEST_OUTCOME__TEST_ERROR;
}

static void
add_test(struct arena *arena, TestSpan *span, char *suite, char *name, TestOutcome outcome,
    float seconds)
{
	TestSpan__Test *test = arena_message(arena, &test_span__test__descriptor);

	test->suite = suite;
	test->name = name;
	test->outcome = outcome;
	test->seconds = seconds;
	ARENA_PUSH(arena, span->tests, span->n_tests, test);
}

static void
name_some(struct arena *arena, TestSpan *span, const TestReport *report, bool flaky)
{
	for (size_t i = 0; i < report->outcomes.len && span->n_tests < NAMED_MAX; i++)
		if (is_named(report->outcomes.data[i], flaky))
			add_test(arena, span, report->suites[report->suite_indexes[i]],
			    report->names[i], report->outcomes.data[i], report->seconds[i]);
}

static TestSpan *
summarize(struct arena *arena, const TestReport *report)
{
	TestSpan *span = arena_message(arena, &test_span__descriptor);

	span->digest = report->digest;
	span->from_api = report->from_api;
	span->total = (uint32_t)report->outcomes.len;
	for (size_t i = 0; i < report->outcomes.len; i++) {
		TestOutcome outcome = report->outcomes.data[i];

		span->failed += is_named(outcome, false);
		span->flaky += outcome == TEST_OUTCOME__TEST_FLAKY;
		span->skipped += outcome == TEST_OUTCOME__TEST_SKIPPED;
	}
	name_some(arena, span, report, false);
	name_some(arena, span, report, true);
	return span;
}

/*
 * Queues the span, or with `waits` holds it until its job is exported. If that never happens, the
 * task runs when pushed steps would expire, and makes no span.
 */
static void
queue(struct arena *arena, int64_t key, char *job_id, TestSpan *span, bool waits)
{
	enum { INSTANCE, PIPELINE, RECEIVER, PROJECT };
	DB_QUERY(query,
	    "SELECT p.instance, p.id, p.receiver, projects.id FROM pipelines p"
	    " LEFT JOIN projects ON projects.key = p.project WHERE p.key = ?");
	Task task = TASK__INIT;

	if (span->n_tests == 0)
		return;
	sqlite3_stmt *row = db_select(&query, "i", key);

	if (!db_row(row))
		return;
	task.kind = TASK__KIND__TESTS;
	task.instance = db_text(arena, row, INSTANCE);
	task.receiver = db_text(arena, row, RECEIVER);
	task.project_id = db_id(arena, row, PROJECT);
	task.pipeline_id = db_id(arena, row, PIPELINE);
	task.job_id = job_id;
	task.tests = span;
	db_done(row);
	tasks_add(&task, waits ? role_config->push_expiry : 0);
}

void
test_spans_queue(int64_t key, const TestReport *report)
{
	DB_QUERY(is_quiet, "SELECT quiet FROM pipelines WHERE key = ?");
	DB_QUERY(is_exported, "SELECT run > 0 FROM attempts WHERE pipeline = ? AND id = ?");
	struct arena arena = {0};

	if (db_number(&is_quiet, "i", key) == 0)
		queue(&arena, key, report->job_id, summarize(&arena, report),
		    db_number(&is_exported, "id", key, report->job_id) == 0);
	arena_free(&arena);
}

static void
name_stored(struct arena *arena, TestSpan *span, int64_t project, struct test_blob blob, bool flaky)
{
	DB_QUERY(query, "SELECT suite, name FROM test_names WHERE project = ? AND id = ?");
	struct test_result result;

	while (span->n_tests < NAMED_MAX && test_result_unpack(&blob, &result)) {
		if (!is_named(result.outcome, flaky))
			continue;
		sqlite3_stmt *row = db_select(&query, "ii", project, (int64_t)result.id);

		if (db_row(row))
			add_test(arena, span, db_text(arena, row, 0), db_text(arena, row, 1),
			    result.outcome, result.seconds);
		db_done(row);
	}
}

void
test_spans_recall(const Commit *commit)
{
	enum { KEY, PROJECT, JOB, DIGEST, FROM_API, TOTAL, FAILED, FLAKY, SKIPPED, RESULTS };
	DB_QUERY(query,
	    "SELECT p.key, r.project, job, digest, from_api, tests, failed, flaky, skipped, results"
	    " FROM pipelines p CROSS JOIN test_reports r ON r.pipeline = p.key"
	    " WHERE p.id = ? AND instance = ? AND quiet AND failed + flaky > 0");

	if (commit->quiet || commit->history.len == 0)
		return;
	for (sqlite3_stmt *row = db_select(&query, "ds", commit->pipeline_id, commit->instance);
	     db_row(row);) {
		struct arena arena = {0};
		TestSpan span = TEST_SPAN__INIT;
		int64_t project = sqlite3_column_int64(row, PROJECT);

		span.digest = db_blob(&arena, row, DIGEST);
		span.from_api = sqlite3_column_int(row, FROM_API);
		span.total = (uint32_t)sqlite3_column_int(row, TOTAL);
		span.failed = (uint32_t)sqlite3_column_int(row, FAILED);
		span.flaky = (uint32_t)sqlite3_column_int(row, FLAKY);
		span.skipped = (uint32_t)sqlite3_column_int(row, SKIPPED);
		name_stored(&arena, &span, project, test_blob_of(row, RESULTS), false);
		name_stored(&arena, &span, project, test_blob_of(row, RESULTS), true);
		queue(&arena, sqlite3_column_int64(row, KEY), db_id(&arena, row, JOB), &span, true);
		arena_free(&arena);
	}
}

void
test_spans_release(const Commit *commit)
{
	Task like = TASK__INIT;

	like.kind = TASK__KIND__TESTS;
	like.instance = commit->instance;
	like.project_id = commit->origin->project->id;
	like.pipeline_id = commit->pipeline_id;
	/* One lookup spares a statement for each job. */
	if (commit->n_attempts > 1 && !tasks_exist_for_pipeline(&like))
		return;
	for (size_t i = 0; i < commit->n_attempts; i++) {
		like.job_id = commit->attempts[i]->id;
		if (commit->attempts[i]->run != 0)
			tasks_hasten(&like);
	}
}
