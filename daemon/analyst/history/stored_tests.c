#include "daemon/analyst/history/stored_tests.h"

#include "common/base.h"

#define SELECT_REPORTS \
	"SELECT p.key, r.job, tests, failed, skipped, flaky," \
	" r.duration, results FROM pipelines p CROSS JOIN test_reports r ON r.pipeline = p.key" \
	" WHERE "

bool
stored_tests_exist(struct query *query, int64_t project)
{
	return query_number(query,
		   query_start(query, "SELECT 1 FROM test_names WHERE project = ? LIMIT 1", "i",
		       project)) != 0;
}

static uint32_t
count_at(sqlite3_stmt *row, int column)
{
	return (uint32_t)sqlite3_column_int64(row, column);
}

static void
visit_reports(struct query *query, sqlite3_stmt *row, stored_tests_report_visitor *visit, void *arg)
{
	enum { KEY, ID, TESTS, FAILED, SKIPPED, FLAKY, DURATION, RESULTS };

	while (query_row(query, row)) {
		struct arena arena = {0};
		struct test_blob blob = test_blob_of(row, RESULTS);
		struct test_result *results =
		    ARENA_ARRAY(&arena, struct test_result, blob.left / TEST_RESULT_BYTES + 1);
		struct stored_tests_report report = {sqlite3_column_int64(row, KEY),
		    query_peek(row, ID), count_at(row, TESTS), count_at(row, FAILED),
		    count_at(row, SKIPPED), count_at(row, FLAKY),
		    sqlite3_column_double(row, DURATION) / 1000, results};

		while (test_result_unpack(&blob, &results[report.n_results]))
			report.n_results++;
		visit(&report, arg);
		arena_free(&arena);
	}
}

void
stored_tests_reports(struct query *query, int64_t project, int64_t from, int64_t until,
    stored_tests_report_visitor *visit, void *arg)
{
	visit_reports(query,
	    query_start(query,
		SELECT_REPORTS "p.project = ? AND p.created BETWEEN ? AND ? ORDER BY p.created",
		"iii", project, from, until),
	    visit, arg);
}

void
stored_tests_of_pipeline(
    struct query *query, int64_t pipeline, stored_tests_report_visitor *visit, void *arg)
{
	visit_reports(
	    query, query_start(query, SELECT_REPORTS "p.key = ?", "i", pipeline), visit, arg);
}

void
stored_tests_days(struct query *query, int64_t project, int64_t from, int64_t until,
    stored_tests_day_visitor *visit, void *arg)
{
	enum { DAY, JOB, PIPELINE, WORKFLOW, BRANCH, ORIGIN, TESTS, TALLIES, CHILD };
	sqlite3_stmt *row = query_start(query,
	    "SELECT day, job, pipeline, workflow, branch, origin, tests, tallies, child"
	    " FROM test_days WHERE project = ? AND day > ? - 86400000 AND day <= ? ORDER BY day",
	    "iii", project, from, until);

	while (query_row(query, row)) {
		struct arena arena = {0};
		struct test_blob blob = test_blob_of(row, TALLIES);
		size_t count = LESSER((size_t)count_at(row, TESTS), blob.left);
		struct test_tally *tallies = ARENA_ARRAY(&arena, struct test_tally, count);
		struct stored_tests_day day = {sqlite3_column_int64(row, DAY), query_peek(row, JOB),
		    query_peek(row, CHILD), sqlite3_column_int64(row, PIPELINE),
		    query_peek(row, WORKFLOW), query_peek(row, BRANCH),
		    sqlite3_column_int(row, ORIGIN), tallies};

		while (day.n_tallies < count && test_tally_unpack(&blob, &tallies[day.n_tallies]))
			day.n_tallies++;
		visit(&day, arg);
		arena_free(&arena);
	}
}

TestName *
stored_tests_name(struct query *query, struct arena *arena, int64_t project, uint64_t id)
{
	TestName *name = arena_message(arena, &test_name__descriptor);
	sqlite3_stmt *row =
	    query_start(query, "SELECT suite, name FROM test_names WHERE project = ? AND id = ?",
		"ii", project, (int64_t)id);

	while (query_row(query, row)) {
		name->suite = arena_strdup(arena, query_peek(row, 0));
		name->name = arena_strdup(arena, query_peek(row, 1));
	}
	return name;
}
