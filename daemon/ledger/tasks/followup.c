#include "daemon/ledger/tasks/followup.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/base.h"
#include "common/model.h"
#include "common/wire.h"
#include "daemon/ledger/history/attempts.h"
#include "daemon/ledger/history/history.h"
#include "daemon/ledger/history/projects.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/backfill.h"
#include "daemon/ledger/tasks/catchup.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/store/columns.h"
#include "daemon/store/db.h"

#define HOOK_GRACE_MS 5000 /* a webhook has more detail, so a fresh change first waits for one */
#define ORPHAN_WAIT_MS (6 * 3600000) /* for its parent to stop */
#define NEXT_MAX 60000
#define GRAPH_MAX (8 * MIB)

static Task
task_like(const Task *model, Task__Kind kind)
{
	Task task = TASK__INIT;

	task.kind = kind;
	task.instance = model->instance;
	task.receiver = model->receiver;
	task.backfill = model->backfill;
	task.quiet = model->quiet;
	task.project_id = model->project_id;
	task.pipeline_id = model->pipeline_id;
	return task;
}

void
followup_hook(const Commit *commit)
{
	Task task = TASK__INIT;

	task.instance = commit->instance;
	task.receiver = commit->origin->receiver;
	task.pipeline_id = commit->pipeline_id;
	task.project_id = commit->origin->project->id;
	if (commit->quiet || task.project_id[0] == '\0')
		return;
	if (commit->run != NULL) {
		task.kind = TASK__KIND__PIPELINE;
		tasks_replace(&task, 0);
	}
	task.kind = TASK__KIND__LOG;
	for (size_t i = 0; i < commit->n_attempts; i++) {
		const Attempt *attempt = commit->attempts[i];
		task.job_id = attempt->id;
		if (attempt->run != 0 && attempt->started != 0 && !attempt->trigger)
			tasks_replace(&task, 0);
	}
}

static void
queue_unread_logs(const Task *about, int64_t key)
{
	DB_QUERY(
	    query, "SELECT id FROM attempts_of(?) WHERE run > 0 AND started > 0 AND flags & ? = 0");
	Task task = task_like(about, TASK__KIND__LOG);
	struct arena arena = {0};

	for (sqlite3_stmt *row =
		 db_select(&query, "ii", key, (int64_t)(ATTEMPT_TRIGGER | ATTEMPT_LOGGED));
	     db_row(row);) {
		task.job_id = db_id(&arena, row, 0);
		tasks_add(&task, 0);
	}
	arena_free(&arena);
}

/* A pipeline is packed only once all of its finished jobs are exported. */
static bool
lacks_report(int64_t key, const char *job_id)
{
	DB_QUERY(query,
	    "SELECT record NOTNULL OR (SELECT run > 0 FROM attempts WHERE pipeline = ?1 AND id = ?2)"
	    " FROM pipelines WHERE key = ?1 AND NOT EXISTS"
	    " (SELECT 1 FROM test_reports WHERE pipeline = ?1 AND job = ?2)");

	return db_number(&query, "id", key, job_id) != 0;
}

void
followup_describe_reports(Task *task, int64_t key)
{
	size_t kept = 0;

	for (size_t i = 0; i < task->n_reported; i++)
		if (lacks_report(key, task->reported[i]))
			task->reported[kept++] = task->reported[i];
	task->n_reported = kept;
}

static void
queue_reports(const Task *about, int64_t key, const Done *done)
{
	Task task = task_like(about, TASK__KIND__REPORT);

	if (about->kind != TASK__KIND__REPORT) {
		task.reported = done->reported;
		task.n_reported = done->n_reported;
		followup_describe_reports(&task, key);
		if (task.n_reported > 0)
			tasks_replace(&task, 0);
		return;
	}
	for (size_t i = 0; i < done->n_reported && about->job_id[0] == '\0'; i++) {
		task.job_id = done->reported[i];
		task.reported = &task.job_id;
		task.n_reported = 1;
		tasks_add(&task, 0);
	}
}

void
followup_reopen(const Task *task)
{
	DB_QUERY(query, "UPDATE pipelines SET synced = 0 WHERE id = ? AND instance = ?");

	db_write(&query, "ds", task->pipeline_id, task->instance);
}

bool
followup_claim_log(int64_t key, const char *job_id)
{
	DB_QUERY(query,
	    "UPDATE attempts SET flags = flags | ?1 WHERE pipeline = ?2 AND id = ?3 AND flags & ?1 "
	    "= 0");

	return db_write(&query, "iid", (int64_t)ATTEMPT_LOGGED, key, job_id) > 0;
}

static void
queue_pipeline(Task *task, bool sends)
{
	DB_QUERY(query,
	    "SELECT key, synced, quiet, history IS NOT NULL FROM pipelines WHERE id = ? AND "
	    "instance = ?");
	sqlite3_stmt *row = db_select(&query, "ds", task->pipeline_id, task->instance);
	bool exists = db_row(row), has_run = exists && sqlite3_column_int(row, 3) != 0;
	bool is_current = exists && task->updated > 0 &&
	    sqlite3_column_int64(row, 1) >= task->updated &&
	    !(sends && sqlite3_column_int(row, 2) != 0);
	int64_t key = exists ? sqlite3_column_int64(row, 0) : 0, now = base_wall_ms();
	int64_t delay = task->updated <= now ? GREATER(task->updated - now + HOOK_GRACE_MS, 0) : 0;
	Progress *counts = backfill_counts(task);

	db_done(row);
	if (is_current) {
		if (task->backfill != 0)
			queue_unread_logs(task, key);
	} else if (task->upstream != NULL && !has_run) {
		tasks_replace(task, delay);
	} else {
		if (has_run)
			task->kind = TASK__KIND__PIPELINE;
		tasks_add(task,
		    task->kind == TASK__KIND__ORPHAN && task->backfill == 0 ? ORPHAN_WAIT_MS
									    : delay);
	}
	/* Lists come first, and hold every pipeline once. */
	counts->found += task->upstream == NULL;
	counts->known += task->upstream == NULL && is_current;
}

static bool
graph_is_valid(const Done *done)
{
	size_t bytes = 0;

	for (size_t i = 0; i < done->n_graph; i++) {
		if (!model_is_id(done->graph[i]->id))
			return false;
		bytes += attempt__get_packed_size(done->graph[i]);
	}
	return done->n_graph <= NEXT_MAX && bytes <= GRAPH_MAX;
}

bool
followup_is_valid(const Done *done)
{
	for (size_t i = 0; i < done->n_next; i++) {
		const Task *next = done->next[i];
		if (next->kind < TASK__KIND__GROUP || next->kind > TASK__KIND__ORPHAN ||
		    task__get_packed_size(next) > WIRE_SMALL ||
		    (next->kind > TASK__KIND__LIST
			    ? !model_is_id(next->project_id) || !model_is_id(next->pipeline_id)
			    : next->project_id[0] != '\0' && !model_is_id(next->project_id)))
			return false;
	}
	for (size_t i = 0; i < done->n_projects; i++)
		if (!projects_is_valid(done->projects[i]))
			return false;
	for (size_t i = 0; i < done->n_reported; i++)
		if (!model_is_id(done->reported[i]))
			return false;
	return done->n_reported <= NEXT_MAX && done->n_next <= NEXT_MAX &&
	    done->n_projects <= NEXT_MAX && graph_is_valid(done);
}

/* The parser names the next task. Its owner and its instance are taken from the current task. */
static void
queue_next(const Task *task, const Task *named)
{
	Task next = task_like(task, named->kind);

	next.project_id = named->project_id;
	next.pipeline_id = named->pipeline_id;
	if (named->kind >= TASK__KIND__PIPELINE) {
		next.updated = named->updated;
		next.number = named->number;
		next.root_id = named->root_id;
		next.upstream = named->upstream;
		queue_pipeline(&next, task->backfill != 0 && !task->quiet);
	} else if (next.project_id[0] != '\0' || model_is_scope(task->scope)) {
		next.scope = task->scope;
		next.since = task->since;
		next.updated = task->updated;
		next.page = GREATER(named->page, 1);
		next.cursor = named->cursor;
		next.until = named->until;
		next.children = named->children;
		backfill_counts(task)->projects +=
		    next.kind == TASK__KIND__LIST && task->kind != TASK__KIND__LIST;
		tasks_add(&next, 0);
	}
}

void
followup_finish(const Task *task, int64_t key, const Done *done)
{
	DB_QUERY(mark, "UPDATE pipelines SET synced = max(synced, ?) WHERE key = ?");
	bool lists_on = false;

	for (size_t i = 0; i < done->n_next; i++) {
		queue_next(task, done->next[i]);
		lists_on |= done->next[i]->kind == TASK__KIND__LIST;
	}
	queue_reports(task, key, done);
	if (task->kind == TASK__KIND__LIST && task->backfill == 0 && !lists_on)
		catchup_advance(task->instance, task->project_id, task->updated);
	if (done->filtered) {
		backfill_counts(task)->found--;
	} else if (task->kind == TASK__KIND__PIPELINE || task->kind == TASK__KIND__ORPHAN) {
		db_write(&mark, "ii", done->updated, key);
		for (size_t i = 0; i < done->n_graph; i++)
			capacity_charge(attempts_write_needs(key, done->graph[i]));
		queue_unread_logs(task, key);
		backfill_counts(task)->loaded += task->history.len > 0 && done->updated > 0;
	}
}
