#include "daemon/ledger/tasks/catchup.h"

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/pattern.h"
#include "common/receiver.h"
#include "common/role.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"
#include "proto/tasks.pb-c.h"

#define OVERLAP_MS 600000 /* for clocks that differ, and transactions that commit late */
#define RETRY_MS 1000
#define CONFIRMED_MS 3600000 /* a project may move to where the filters exclude it */
#define THE_PROJECT " WHERE instance = ? AND id = ?"

static struct event *timers[RECEIVERS_MAX];

static void
enter(const Receiver *receiver, const Project *project, int64_t since, bool takes_over)
{
	DB_QUERY(query,
	    "INSERT INTO api_projects (instance, id, cursor, detail, receiver) "
	    "VALUES (?1, ?2, ?3, ?4, ?5) "
	    "ON CONFLICT DO UPDATE SET detail = ?4, receiver = iif(?6, ?5, receiver) "
	    "WHERE detail != ?4 OR (?6 AND receiver != ?5)");
	struct arena arena = {0};

	if (project->id[0] != '\0')
		db_write(&query, "sdibsi", receiver->api_instance, project->id,
		    LESSER(since, clock_now()), arena_pack(&arena, project), receiver->name,
		    (int64_t)takes_over);
	arena_free(&arena);
}

void
catchup_note(const Receiver *receiver, const Project *project, int64_t since)
{
	enter(receiver, project, since, true);
}

void
catchup_confirm(const Receiver *receiver, const Project *project)
{
	DB_QUERY(query, "UPDATE api_projects SET path = ?, confirmed = ?" THE_PROJECT);

	enter(receiver, project, clock_now(), false);
	db_write(&query, "sisd", project->path, clock_now(), receiver->api_instance, project->id);
}

static bool
may_read(const Receiver *receiver, const char *instance, const Project *project)
{
	return receiver_reads(receiver, instance) &&
	    (project == NULL ||
		pattern_passes(receiver->projects, receiver->n_projects, project->path));
}

/*
 * After a change of receivers or filters, the first receiver that accepts the project takes over.
 */
const Receiver *
catchup_reader(struct arena *arena, const char *instance, const char *id)
{
	DB_QUERY(query,
	    "SELECT detail, coalesce(nullif(receiver, ''), (SELECT receiver FROM projects p "
	    "WHERE p.instance = ?1 AND p.id = ?2), '') FROM api_projects WHERE instance = ?1 AND "
	    "id = ?2");
	sqlite3_stmt *row = db_select(&query, "sd", instance, id);
	const Receiver *last = NULL;
	const Project *project = NULL;

	if (db_row(row)) {
		ProtobufCBinaryData detail = db_blob(arena, row, 0);

		project = arena_unpack(arena, &project__descriptor, detail.data, detail.len);
		last = receiver_named(role_config, db_text(arena, row, 1));
		db_done(row);
	}
	if (may_read(last, instance, project))
		return last;
	for (size_t i = 0; i < role_config->n_receivers; i++)
		if (may_read(role_config->receivers[i], instance, project))
			return role_config->receivers[i];
	return receiver_reads(last, instance) ? last : receiver_with_api(role_config, instance);
}

void
catchup_describe(struct arena *arena, Task *task)
{
	DB_QUERY(
	    query, "SELECT detail, iif(confirmed > ?, path, '') FROM api_projects" THE_PROJECT);
	sqlite3_stmt *row =
	    db_select(&query, "isd", clock_now() - CONFIRMED_MS, task->instance, task->project_id);

	if (!db_row(row))
		return;
	ProtobufCBinaryData detail = db_blob(arena, row, 0);
	task->confirmed_path = db_text(arena, row, 1);
	db_done(row);
	task->project = arena_unpack(arena, &project__descriptor, detail.data, detail.len);
}

void
catchup_advance(const char *instance, const char *id, int64_t time)
{
	DB_QUERY(query, "UPDATE api_projects SET cursor = max(cursor, ?)" THE_PROJECT);

	db_write(&query, "isd", time, instance, id);
}

void
catchup_forget(const char *instance, const char *id)
{
	DB_QUERY(query, "DELETE FROM api_projects" THE_PROJECT);

	db_write(&query, "sd", instance, id);
}

int64_t
catchup_count(const char *instance)
{
	DB_QUERY(query, "SELECT count(*) FROM api_projects WHERE instance = ?");

	return db_number(&query, "s", instance);
}

static void
catch_up(evutil_socket_t unused, short what, void *arg)
{
	DB_QUERY(query, "SELECT id, cursor FROM api_projects WHERE instance = ?");
	struct event **timer = arg;
	const Receiver *receiver = role_config->receivers[timer - timers];
	bool able = !capacity_broken() && capacity_spare();
	struct arena arena = {0};
	Task task = TASK__INIT;

	base_arm(*timer, able ? receiver->catch_up_interval : RETRY_MS);
	if (!able)
		return;
	task.kind = TASK__KIND__LIST;
	task.instance = receiver->api_instance;
	task.receiver = receiver->name;
	task.page = 1;
	task.updated = clock_now();
	for (sqlite3_stmt *row = db_select(&query, "s", task.instance); db_row(row);) {
		int64_t cursor = sqlite3_column_int64(row, 1);

		task.project_id = db_id(&arena, row, 0);
		task.since = GREATER(cursor - OVERLAP_MS, task.updated - receiver->catch_up_age);
		if (catchup_reader(&arena, task.instance, task.project_id) == receiver)
			tasks_add(&task, 0);
	}
	arena_free(&arena);
	commit_soon();
}

void
catchup_setup(void)
{
	for (size_t i = 0; i < role_config->n_receivers; i++)
		if (role_config->receivers[i]->uses_api &&
		    role_config->receivers[i]->catch_up_interval > 0)
			base_arm(timers[i] = evtimer_new(role_loop, catch_up, &timers[i]), 0);
}
