#include "daemon/analyst/live/failures.h"

#include "common/base.h"
#include "common/model.h"
#include "daemon/analyst/history/choose.h"
#include "daemon/store/columns.h"

#define SEARCHED_MAX "1000" /* of a project's latest pipelines, for flakes */
#define RECALLED_MAX 48 /* of them are loaded */
#define TESTS_MAX 100 /* once so many are listed, each further failure lists one */

/* Two failures at different steps are different faults. */
static bool
may_be_alike(const char *step, const struct period_attempt *other)
{
	return step[0] == '\0' || other->failed_step[0] == '\0' ||
	    model_same(step, other->failed_step);
}

/* The job's last earlier run there that says something about the code, if it failed alike. */
static const struct period_attempt *
failure_on_default(const struct period_attempt *failed)
{
	for (size_t i = failed->job->n_attempts; i-- > 0;) {
		const struct period_attempt *other = failed->job->attempts[i];

		if (!other->pipeline->on_default ||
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

/* A job's past says nothing of a test that has never failed, so its tests have the say. */
static ShownFailure__Blame
blame_of(const struct period_attempt *failed, const FailedTests *tests)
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
	if (failure_on_default(failed) != NULL)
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

	failure->job = (uint32_t)shown->n_jobs - 1;
	failure->step = arena_strdup(arena, last->failed_step);
	failure->runner = arena_strdup(arena, last->runner);
	failure->reason = arena_strdup(arena,
	    last->failure_reason[0] == '\0' && last->result != RESULT__FAILURE
		? model_result_name(last->result)
		: last->failure_reason);
	/* A test that a dying runner took with it is not to blame. */
	failure->tests =
	    last->infrastructure ? NULL : failed_tests_of(tests, last, failure_on_default(last));
	failure->blame = blame_of(last, failure->tests);
	ARENA_PUSH(arena, shown->failures, shown->n_failures, failure);
}

/* A failure of the answer's last pipeline that still seems new, by its job's name; or NULL. */
static ShownFailure *
find_new(const Shown *shown, const char *child, const char *name)
{
	for (size_t i = 0; i < shown->n_failures; i++) {
		const ShownJob *job = shown->jobs[shown->failures[i]->job];

		if (shown->failures[i]->blame == SHOWN_FAILURE__BLAME__NEW &&
		    shown->failures[i]->tests == NULL && job->pipeline == shown->n_pipelines - 1 &&
		    model_same(job->name, name) && (child == NULL || model_same(job->child, child)))
			return shown->failures[i];
	}
	return NULL;
}

/* What the metrics counted as a flake only says where to look. */
void
failures_recall_flakes(struct query *query, Shown *shown, const struct period_series *series)
{
	struct choices choices = {query};
	struct period period;
	sqlite3_stmt *row = query_start(query,
	    "SELECT p.key, name FROM (SELECT key, workflow FROM pipelines WHERE project = ?"
	    " ORDER BY created DESC LIMIT " SEARCHED_MAX
	    ") p CROSS JOIN attempts ON pipeline = p.key"
	    " WHERE coalesce(workflow, '') = ? AND flags & ?",
	    "isi", series->project->key, series->workflow, (int64_t)ATTEMPT_FLAKE);

	while (query_row(query, row))
		if (choices.count < RECALLED_MAX &&
		    find_new(shown, NULL, query_peek(row, 1)) != NULL)
			choose_stopped(&choices, choose_root(query, sqlite3_column_int64(row, 0)));
	if (choices.count == 0) {
		choose_free(&choices);
		return;
	}
	choose_load(&choices, &period);
	for (size_t i = 0; query->code == SQLITE_OK && i < period.n_jobs; i++) {
		ShownFailure *failure =
		    find_new(shown, period.jobs[i]->place, period.jobs[i]->name);

		if (failure != NULL && has_flaked(period.jobs[i], failure->step))
			failure->blame = SHOWN_FAILURE__BLAME__FLAKY;
	}
	period_free(&period);
}

static int
by_blame(const void *a, const void *b)
{
	const ShownFailure *x = *(ShownFailure *const *)a, *y = *(ShownFailure *const *)b;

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
