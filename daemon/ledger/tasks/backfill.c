#include "daemon/ledger/tasks/backfill.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/log.h"
#include "common/model.h"
#include "common/role.h"
#include "common/url.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/lane.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define ABANDONED_MS (7 * MS_PER_DAY)
#define NAMED_MAX 20 /* the log names the rest */

static const struct chan *owner;
static const Receiver *receiver;
static int64_t id;
static bool of_group;

static Progress progress;
static char scope[MODEL_NAME_MAX + 1], linked_instance[MODEL_NAME_MAX + 1];
static char last_error[LANE_ERROR_MAX], retry_reason[LANE_ERROR_MAX];
static char skipped[NAMED_MAX][MODEL_NAME_MAX + 1], *skipped_paths[NAMED_MAX];

static void
name_skipped(const char *path)
{
	size_t at = progress.n_skipped_paths;

	if (at == NAMED_MAX)
		return;
	snprintf(skipped[at], sizeof(skipped[at]), "%s", path);
	skipped_paths[at] = skipped[at];
	progress.skipped_paths = skipped_paths;
	progress.n_skipped_paths++;
}

static void
forget(int64_t backfill)
{
	DB_QUERY(query, "DELETE FROM backfills WHERE id = ?");

	tasks_cancel(backfill);
	db_write(&query, "i", backfill);
}

static void
forget_abandoned(void)
{
	DB_QUERY(query, "SELECT id FROM backfills WHERE touched < ? LIMIT 1");

	for (int64_t old; (old = db_number(&query, "i", clock_now() - ABANDONED_MS)) != 0;)
		forget(old);
}

/*
 * Resumes the unfinished backfill of this subject, if there is one. Returns how far back it goes.
 */
static int64_t
resume(struct arena *arena, const char *subject)
{
	DB_QUERY(query, "SELECT id, since, progress FROM backfills WHERE subject = ?");
	sqlite3_stmt *row = db_select(&query, "s", subject);

	if (!db_row(row))
		return INT64_MAX;
	int64_t since = sqlite3_column_int64(row, 1);
	ProtobufCBinaryData packed = db_blob(arena, row, 2);
	const Progress *stored =
	    arena_unpack(arena, &progress__descriptor, packed.data, packed.len);
	id = sqlite3_column_int64(row, 0);
	db_done(row);
	if (stored != NULL) {
		progress.projects = stored->projects;
		progress.found = stored->found;
		progress.known = stored->known;
		progress.loaded = stored->loaded;
		progress.logs = stored->logs;
		progress.failed = stored->failed;
		progress.skipped = stored->skipped;
		for (size_t i = 0; i < stored->n_skipped_paths; i++)
			name_skipped(stored->skipped_paths[i]);
	}
	return since;
}

static void
start(const char *subject, const Backfill *request)
{
	DB_QUERY(insert, "INSERT INTO backfills (subject, since, touched) VALUES (?, ?, ?)");
	Task task = TASK__INIT;

	db_write(&insert, "sii", subject, request->since, clock_stamp());
	task.backfill = id = sqlite3_last_insert_rowid(db_handle);
	task.kind = request->group ? TASK__KIND__GROUP : TASK__KIND__PROJECT;
	task.instance = receiver->api_instance;
	task.scope = request->scope;
	task.since = request->since;
	task.page = 1;
	task.quiet = !request->exports;
	tasks_add(&task, 0);
	progress__init(&progress);
}

static const char *
choose(const char *name, const Receiver **chosen)
{
	static char refusal[1024];
	struct buf names = {0};
	size_t count = 0;

	for (size_t i = 0; i < role_config->n_receivers; i++) {
		const Receiver *each = role_config->receivers[i];

		if (!each->uses_api)
			continue;
		buf_printf(&names, "%s%s", names.length > 0 ? ", " : "", each->name);
		if (name[0] == '\0' || model_same(name, each->name) ||
		    model_same(name, each->api_instance)) {
			*chosen = each;
			count++;
		}
	}
	if (names.length == 0)
		return "a backfill needs a receiver with api.token or api.app, and for GitLab or Gitea api.url";
	snprintf(refusal, sizeof(refusal), "--receiver must name one of those with an API: %s",
	    names.data);
	buf_free(&names);
	return count == 1 ? NULL : refusal;
}

const char *
backfill_attach(const struct chan *client, const Backfill *request)
{
	struct arena arena = {0};

	const Receiver *chosen = NULL;
	const char *refusal = choose(request->receiver, &chosen);

	if (refusal != NULL)
		return refusal;
	if (!model_is_scope(request->scope))
		return "expected a path such as group/project, or an id";
	if (owner != NULL)
		return NULL;
	receiver = chosen;

	const char *subject = arena_printf(&arena, "%d %d %s %s", request->group, request->exports,
	    receiver->api_instance, request->scope);
	owner = client;
	of_group = request->group;

	id = 0;
	snprintf(scope, sizeof(scope), "%s", request->scope);
	last_error[0] = retry_reason[0] = linked_instance[0] = '\0';
	progress__init(&progress);
	forget_abandoned();
	/* Starting over costs only the lists, and is the way to retry what has failed. */
	progress.resumed = resume(&arena, subject) <= request->since && progress.failed == 0 &&
	    tasks_precede(id, receiver->api_instance, TASKS_ALL_KINDS);
	if (!progress.resumed) {
		if (id != 0)
			forget(id);
		start(subject, request);
	}
	arena_free(&arena);
	return NULL;
}

bool
backfill_is_for(const struct chan *client)
{
	return owner == client;
}

static void
save(void)
{
	DB_QUERY(query, "UPDATE backfills SET touched = ?, progress = ? WHERE id = ?");
	struct arena arena = {0};

	db_write(&query, "ibi", clock_stamp(), arena_pack(&arena, &progress), id);
	commit_soon();
	arena_free(&arena);
}

void
backfill_suspend(void)
{
	if (owner != NULL && !capacity_broken())
		save();
	owner = NULL;
}

int64_t
backfill_running(const Receiver *of)
{
	return owner != NULL && of == receiver ? id : 0;
}

const Receiver *
backfill_receiver(void)
{
	return receiver;
}

const char *
backfill_scope(void)
{
	return scope;
}

Progress *
backfill_counts(const Task *task)
{
	static Progress nowhere;

	return task->backfill != 0 && task->backfill == id ? &progress : &nowhere;
}

void
backfill_note_failure(const Task *task, const char *reason)
{
	if (backfill_counts(task) != &progress)
		return;
	progress.failed++;
	snprintf(last_error, sizeof(last_error), "%s", reason);
	if (owner == NULL)
		save();
}

/* A webhook's instance is the host in its project's address, except on CircleCI. */
void
backfill_note_project(const Task *task, const Project *project)
{
	struct arena arena = {0};
	struct url url;

	if (backfill_counts(task) == &progress && receiver->system != SYSTEM__CIRCLECI &&
	    url_parse(&arena, &url, project->url) && !model_same(url.instance, task->instance))
		snprintf(linked_instance, sizeof(linked_instance), "%s", url.instance);
	arena_free(&arena);
}

void
backfill_note_retry(const Task *task, const char *reason)
{
	if (backfill_counts(task) == &progress)
		snprintf(retry_reason, sizeof(retry_reason), "%s", reason);
}

const char *
backfill_retry_reason(void)
{
	return retry_reason;
}

bool
backfill_skip(const Task *task)
{
	const char *path = task->project != NULL ? task->project->path : task->project_id;

	/*
	 * A project that is refused partway has some pipelines and lacks others, so it is not
	 * skipped.
	 */
	if (backfill_counts(task) != &progress || !of_group || task->page > 1 || task->until != 0 ||
	    task->children)
		return false;
	log_info("the backfill skips %s, whose pipelines the API does not show", path);
	progress.skipped++;
	name_skipped(path);
	if (owner == NULL)
		save();
	return true;
}

Progress
backfill_progress(void)
{
	Progress now = progress;

	now.finished = !tasks_precede(id, receiver->api_instance, TASKS_ALL_KINDS) && !db_failed();
	now.system = receiver->system;
	now.instance = receiver->api_instance;
	now.linked_instance = linked_instance;
	now.last_error = last_error;
	if (now.finished)
		forget(id);
	else
		save();
	return now;
}
