#include "daemon/ledger/tasks/tasks.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/text.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define FAILURES_LIVE 17 /* a day and a half */
#define FAILURES_BACKFILL 5 /* half a minute, since someone waits; a later backfill tries again */
#define PAUSE_FIRST_MS 1000
#define LIFE_MS (7 * MS_PER_DAY)
#define INTO \
	"INTO tasks (backfill, kind, subject, due, failures, arrived, detail, instance, " \
	"receiver) VALUES (?, ?, ?, ?, 0, ?, ?, ?, ?)"

static bool stirred;

static const char *
or_zero(const char *id)
{
	return id[0] != '\0' ? id : "0";
}

static char *
subject_of(struct arena *arena, const Task *task)
{
	/* A parent that names its child replaces the child's task as an orphan. */
	Task__Kind kind = task->kind == TASK__KIND__ORPHAN ? TASK__KIND__PIPELINE : task->kind;

	return arena_printf(arena, "%d %s %s %s %" PRId64 " %d %s", kind, or_zero(task->project_id),
	    or_zero(task->pipeline_id), or_zero(task->job_id), task->page, task->children,
	    task->instance);
}

static bool
write_task(struct db_query *query, const Task *task, int64_t delay)
{
	bool needs_api = task->kind != TASK__KIND__STEPS && task->kind != TASK__KIND__TESTS;
	struct arena arena = {0};
	const char *subject = subject_of(&arena, task);
	ProtobufCBinaryData detail = arena_pack(&arena, task);

	if (task->until != 0)
		subject = arena_printf(&arena, "%s %" PRId64, subject, task->until);
	if (task->remark != NULL)
		subject = arena_printf(&arena, "%s %s", subject, task->remark->merge_request);
	if (task->tests != NULL) {
		ProtobufCBinaryData digest = task->tests->digest;

		subject = arena_printf(&arena, "%s %s", subject,
		    text_hex(arena_alloc(&arena, 2 * digest.len + 1), digest.data, digest.len));
	}

	int added = db_write(query, "iisiibss", task->backfill, (int64_t)task->kind, subject,
	    clock_now() + delay, clock_stamp(), detail, needs_api ? task->instance : "",
	    needs_api && task->backfill == 0 ? task->receiver : "");
	capacity_charge(2 * strlen(subject) + detail.len);
	stirred = true;
	arena_free(&arena);
	return added > 0;
}

bool
tasks_add(const Task *task, int64_t delay)
{
	DB_QUERY(query, "INSERT OR IGNORE " INTO);

	return write_task(&query, task, delay);
}

void
tasks_replace(const Task *task, int64_t delay)
{
	DB_QUERY(query, "REPLACE " INTO);

	write_task(&query, task, delay);
}

void
tasks_hasten(const Task *like)
{
	DB_QUERY(query,
	    "UPDATE tasks SET due = ?1 WHERE backfill = 0 AND subject > ?2 || ' ' AND "
	    "subject < ?2 || '!'");
	struct arena arena = {0};

	stirred |= db_write(&query, "is", clock_now(), subject_of(&arena, like)) > 0;
	arena_free(&arena);
}

bool
tasks_exist_for_pipeline(const Task *like)
{
	DB_QUERY(query,
	    "SELECT 1 FROM tasks WHERE backfill = 0 AND subject > ?1 || ' ' AND subject < ?1 || '!'");
	struct arena arena = {0};
	const char *prefix = arena_printf(
	    &arena, "%d %s %s", like->kind, or_zero(like->project_id), or_zero(like->pipeline_id));
	bool found = db_number(&query, "s", prefix) != 0;

	arena_free(&arena);
	return found;
}

bool
tasks_precede(int64_t backfill, const char *instance, Task__Kind kind)
{
	DB_QUERY(
	    query, "SELECT 1 FROM tasks WHERE backfill = ? AND instance = ? AND kind < ? LIMIT 1");

	return db_number(&query, "isi", backfill, instance, (int64_t)kind) != 0;
}

int64_t
tasks_delay(int64_t backfill)
{
	DB_QUERY(query, "SELECT min(due) - ?2 FROM tasks WHERE backfill = ?1 AND due > ?2");

	return db_number(&query, "ii", backfill, clock_now());
}

void
tasks_cancel(int64_t backfill)
{
	DB_QUERY(query, "DELETE FROM tasks WHERE backfill = ?");

	db_write(&query, "i", backfill);
}

int64_t
tasks_count_live(void)
{
	DB_QUERY(query,
	    "SELECT count(*) FROM tasks WHERE backfill = 0 AND kind != ? AND "
	    "(kind != ? OR due <= ?)");

	return db_number(
	    &query, "iii", (int64_t)TASK__KIND__COMMENT, (int64_t)TASK__KIND__TESTS, clock_now());
}

int64_t
tasks_count_comments(const char *instance)
{
	DB_QUERY(
	    query, "SELECT count(*) FROM tasks WHERE backfill = 0 AND instance = ? AND kind = ?");

	return db_number(&query, "si", instance, (int64_t)TASK__KIND__COMMENT);
}

char *
tasks_instance_after(struct arena *arena, const char *previous, int64_t *count)
{
	DB_QUERY(next,
	    "SELECT instance FROM tasks WHERE backfill = 0 AND instance > ? AND kind != ? "
	    "ORDER BY instance LIMIT 1");
	DB_QUERY(size, "SELECT count(*) FROM tasks WHERE backfill = 0 AND instance = ?");
	sqlite3_stmt *row = db_select(&next, "si", previous, (int64_t)TASK__KIND__COMMENT);

	if (!db_row(row))
		return NULL;
	char *instance = db_text(arena, row, 0);

	db_done(row);
	*count = db_number(&size, "s", instance) - tasks_count_comments(instance);
	return instance;
}

/* A subject begins with the kind, which is one digit, and then the project. */
bool
tasks_cancel_some(const char *instance, const char *project_id)
{
	DB_QUERY(query,
	    "DELETE FROM tasks WHERE id IN (SELECT id FROM tasks WHERE (instance = ?1 OR "
	    "(instance = '' AND instr(subject, ' ' || ?1 || ' '))) AND "
	    "substr(subject, 3) GLOB ?2 || ' *' LIMIT 1000)");

	return db_write(&query, "ss", instance, project_id) > 0;
}

bool
tasks_stirred(void)
{
	bool was = stirred;

	stirred = false;
	return was;
}

Task *
tasks_find(struct arena *arena, int64_t id)
{
	DB_QUERY(query, "SELECT detail FROM tasks WHERE id = ?");
	sqlite3_stmt *row = db_select(&query, "i", id);

	if (!db_row(row))
		return NULL;
	ProtobufCBinaryData detail = db_blob(arena, row, 0);
	Task *task = arena_unpack(arena, &task__descriptor, detail.data, detail.len);

	db_done(row);
	if (task != NULL)
		task->id = id;
	return task;
}

Task *
tasks_next(struct arena *arena, int64_t backfill, const Receiver *receiver, Task__Kind kind,
    bool (*busy)(int64_t))
{
	DB_QUERY(query,
	    "SELECT id FROM tasks WHERE backfill = ? AND instance = ? AND kind = ? AND "
	    "receiver = ? AND due <= ? ORDER BY due");
	const char *instance = receiver != NULL ? receiver->api_instance : "";
	const char *name = receiver != NULL && backfill == 0 ? receiver->name : "";

	for (sqlite3_stmt *row =
		 db_select(&query, "isisi", backfill, instance, (int64_t)kind, name, clock_now());
	     db_row(row);) {
		int64_t id = sqlite3_column_int64(row, 0);
		Task *task = busy(id) ? NULL : tasks_find(arena, id);

		if (task != NULL) {
			db_done(row);
			return task;
		}
	}
	return NULL;
}

void
tasks_remove(int64_t id)
{
	DB_QUERY(query, "DELETE FROM tasks WHERE id = ?");
	db_write(&query, "i", id);
}

void
tasks_postpone(int64_t id, int64_t delay)
{
	DB_QUERY(query, "UPDATE tasks SET due = ? WHERE id = ?");
	db_write(&query, "ii", clock_now() + delay, id);
}

bool
tasks_fail(const Task *task)
{
	DB_QUERY(query,
	    "UPDATE tasks SET due = ? + (? << failures), failures = failures + 1 WHERE id = ? AND "
	    "failures < ?");
	return db_write(&query, "iiii", clock_now(), (int64_t)PAUSE_FIRST_MS, task->id,
		   (int64_t)(task->backfill != 0 ? FAILURES_BACKFILL : FAILURES_LIVE)) > 0;
}

int
tasks_expire(void)
{
	DB_QUERY(query, "DELETE FROM tasks WHERE backfill = 0 AND arrived < ?");
	return db_write(&query, "i", clock_now() - LIFE_MS);
}
