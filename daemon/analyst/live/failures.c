#include "daemon/analyst/live/failures.h"

#include <inttypes.h>

#include "common/buf.h"
#include "common/model.h"
#include "daemon/analyst/history/branch.h"
#include "daemon/analyst/history/load.h"
#include "daemon/analyst/history/stored_push.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/store/columns.h"

#define SEARCHED_MAX "1000" /* of a project's latest pipelines, for flakes */
#define RECALLED_MAX "48" /* of them are loaded */
#define TESTS_MAX 100 /* once this many tests are listed, each further failure lists only one */

/* Two failures at different steps are different faults. */
static bool
may_be_alike(const char *step, const struct period_attempt *other)
{
	return step[0] == '\0' || other->failed_step[0] == '\0' ||
	    model_same(step, other->failed_step);
}

/*
 * The job's last earlier run on that branch that says something about the code, if it failed
 * in the same way.
 */
static const struct period_attempt *
failure_on_branch(const struct period_attempt *failed, const char *branch)
{
	for (size_t i = failed->job->n_attempts; i-- > 0;) {
		const struct period_attempt *other = failed->job->attempts[i];

		if (!model_same(other->pipeline->ref, branch) ||
		    !branch_has(other->pipeline->ref, other->pipeline) ||
		    other->pipeline->created >= failed->pipeline->created)
			continue;
		if (other->result == RESULT__SUCCESS || other->flaked)
			return NULL;
		if (model_result_failed(other->result) && !other->infrastructure && !other->echoes)
			return may_be_alike(failed->failed_step, other) ? other : NULL;
	}
	return NULL;
}

static bool
has_flaked(const struct period_job *job, const char *step)
{
	for (size_t i = 0; i < job->n_attempts; i++)
		if (job->attempts[i]->flaked && may_be_alike(step, job->attempts[i]))
			return true;
	return false;
}

/* A job's past says nothing of a test that has never failed, so its tests decide. */
static ShownFailure__Blame
blame_of(const struct period_attempt *failed, const FailedTests *tests, bool fails_on_branch)
{
	static const ShownFailure__Blame of_tests[] = {
	    [FAILED_TESTS__BLAME__NEW] = SHOWN_FAILURE__BLAME__NEW,
	    [FAILED_TESTS__BLAME__DEFAULT_BRANCH] = SHOWN_FAILURE__BLAME__DEFAULT_BRANCH,
	    [FAILED_TESTS__BLAME__FLAKY] = SHOWN_FAILURE__BLAME__FLAKY,
	};

	if (failed->infrastructure)
		return SHOWN_FAILURE__BLAME__INFRASTRUCTURE;
	if (tests != NULL)
		return of_tests[tests->blame];
	if (fails_on_branch)
		return SHOWN_FAILURE__BLAME__DEFAULT_BRANCH;
	return has_flaked(failed->job, failed->failed_step) ? SHOWN_FAILURE__BLAME__FLAKY
							    : SHOWN_FAILURE__BLAME__NEW;
}

void
failures_add(struct failed_tests *tests, Shown *shown, const struct period_attempt *last)
{
	if (!model_result_failed(last->result) || last->may_fail || last->echoes)
		return;
	struct arena *arena = tests->query->arena;
	ShownFailure *failure = arena_message(arena, &shown_failure__descriptor);
	const struct period_attempt *on_branch = failure_on_branch(last, tests->branch);
	const struct period_series *series = last->pipeline->series;

	failure->job = (uint32_t)shown->n_jobs - 1;
	failure->step = arena_strdup(arena, last->failed_step);
	failure->runner = arena_strdup(arena, last->runner);
	failure->reason = arena_strdup(arena,
	    last->failure_reason[0] == '\0' && last->result != RESULT__FAILURE
		? model_result_name(last->result)
		: last->failure_reason);
	/* A test that failed because its runner died is not to blame. */
	failure->tests = last->infrastructure ? NULL : failed_tests_of(tests, last, on_branch);
	failure->blame = blame_of(last, failure->tests, on_branch != NULL);
	failure->branch = (char *)tests->branch;
	failure->ignored = last->job->ignored || series->ignored || series->never_passes;
	ARENA_PUSH(arena, shown->failures, shown->n_failures, failure);
}

/*
 * A retry that the metrics counted as a flake, or a commit that ran again after the job failed,
 * only says where to look.
 */
void
failures_choose_flakes(struct choices *choices, int64_t root)
{
	struct query *query = choices->query;
	struct buf keys = {0};

	for (size_t i = 0; i < choices->count; i++)
		buf_printf(&keys, "%" PRId64 ",", choices->items[i].key);

	sqlite3_stmt *row = query_start(query,
	    "WITH failed AS (SELECT name FROM json_each('[' || ?1 || '0]') CROSS JOIN attempts_of(value)"
	    " WHERE result IN (?5, ?6, ?7)), recent AS MATERIALIZED (SELECT key, sha, ref FROM"
	    " (SELECT key, sha, ref, workflow FROM pipelines WHERE project = (SELECT project FROM"
	    " pipelines WHERE key = ?2) ORDER BY created DESC LIMIT iif(EXISTS (SELECT 1 FROM failed), " SEARCHED_MAX
	    ", 0)) WHERE coalesce(workflow, '') = ?3), runs AS MATERIALIZED (SELECT p.key,"
	    " sha, ref, max(flags & ?4) flaked, max(result = ?5) failed, max(result = ?8) passed"
	    " FROM recent p CROSS JOIN attempts_of(p.key) WHERE name IN failed GROUP BY p.key)"
	    " SELECT key FROM runs WHERE flaked OR (sha, ref) IN (SELECT sha, ref FROM runs"
	    " GROUP BY 1, 2 HAVING count(*) > 1 AND max(failed) AND max(passed))"
	    " ORDER BY key DESC LIMIT " RECALLED_MAX,
	    "sisiiiii", keys.data, root, choose_workflow(query, root), (int64_t)ATTEMPT_FLAKE,
	    (int64_t)RESULT__FAILURE, (int64_t)RESULT__ERROR, (int64_t)RESULT__TIMEOUT,
	    (int64_t)RESULT__SUCCESS);

	while (query_row(query, row))
		choose_stopped(choices, choose_root(query, sqlite3_column_int64(row, 0)));
	buf_free(&keys);
}

/* The usual pipelines include the default branch's, so only another branch's are added. */
const char *
failures_choose_branch(struct choices *choices, int64_t root, const char *other)
{
	enum { DEFAULT, PASSED };
	struct query *query = choices->query;
	const char *branch = "";
	bool passed = true;
	sqlite3_stmt *row = query_start(query,
	    "SELECT default_branch, result = ?2 FROM pipelines p"
	    " CROSS JOIN projects j ON j.key = project WHERE p.key = ?1",
	    "ii", root, (int64_t)RESULT__SUCCESS);

	while (query_row(query, row)) {
		branch = query_text(query, row, DEFAULT);
		passed = sqlite3_column_int(row, PASSED) != 0;
	}
	if (other == NULL)
		other = passed ? "" : stored_push_of(query, root, false).branch;
	if (other[0] == '\0' || model_same(other, branch))
		return branch;
	row = query_start(query,
	    "SELECT p.key FROM pipelines own CROSS JOIN pipelines p USING (project) WHERE own.key = ?1"
	    " AND p.created BETWEEN own.created - ?3 AND own.created - 1 AND p.ref = ?2 AND"
	    " p.branch IN (?2, 'other') AND p.parent_id = 0 AND p.trace_id NOTNULL AND"
	    " p.workflow IS own.workflow ORDER BY p.created DESC LIMIT ?4",
	    "isii", root, other, LOAD_CONTEXT_MS, (int64_t)USUAL_PIPELINES);
	for (; query_row(query, row); branch = other)
		choose_stopped(choices, sqlite3_column_int64(row, 0));
	return branch;
}

static int
by_blame(const void *a, const void *b)
{
	const ShownFailure *x = *(ShownFailure *const *)a, *y = *(ShownFailure *const *)b;

	if (x->ignored != y->ignored)
		return ORDER(x->ignored, y->ignored);
	return x->blame != y->blame ? ORDER(x->blame, y->blame) : ORDER(x->job, y->job);
}

static void
limit_tests(Shown *shown)
{
	size_t listed = 0;

	for (size_t i = 0; i < shown->n_failures; i++) {
		FailedTests *tests = shown->failures[i]->tests;

		if (tests == NULL)
			continue;
		size_t kept = LESSER(tests->n_tests, listed < TESTS_MAX ? TESTS_MAX - listed : 1);

		tests->left_out += (int64_t)(tests->n_tests - kept);
		tests->n_tests = kept;
		listed += kept;
	}
}

void
failures_settle(Shown *shown)
{
	size_t kept = 0;

	for (size_t i = 0; i < shown->n_failures; i++)
		if (!shown->pipelines[shown->jobs[shown->failures[i]->job]->pipeline]->repeated)
			shown->failures[kept++] = shown->failures[i];
	shown->n_failures = kept;
	SORT(shown->failures, kept, by_blame);
	limit_tests(shown);
}
