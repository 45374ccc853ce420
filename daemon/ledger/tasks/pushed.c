#include "daemon/ledger/tasks/pushed.h"

#include <stdio.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/model.h"
#include "common/role.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/history/address.h"
#include "daemon/ledger/history/attempts.h"
#include "daemon/ledger/history/findable.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/ledger/tasks/allowance.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define ROW_BYTES 80 /* not counting the names */
#define INDEX_ROW_BYTES 32
#define TOUCHED_BYTES 512 /* of a clean-up step's budget, for each row */
#define STEP_MS 20
#define PAUSE_MS 10
#define RETRY_MS 1000

#define OF_JOB " FROM pushed WHERE job = ?1 AND instance = ?2" ADDRESS_FOR("?3")
/* A step's start may come ahead of its duration. */
#define COMPLETE " AND (kind != 0 OR duration >= 0)"

static struct event *sweep, *indexing;

static void
queue_task(char *receiver, char *instance, char *pipeline_id, char *job_id)
{
	Task task = TASK__INIT;

	task.receiver = receiver;
	task.instance = instance;
	task.pipeline_id = pipeline_id;
	task.job_id = job_id;
	tasks_replace(&task, 0);
}

static bool
is_waiting(const Push *push, const char *receivers, const Step *step)
{
	DB_QUERY(query,
	    "SELECT 1 FROM pushed WHERE job = ? AND instance = ? AND kind = ? AND name = ?"
	    " AND receivers = ?");

	return db_number(&query, "dsiss", push->job_id, push->instance, (int64_t)step->kind,
		   step->name, receivers) != 0;
}

static bool
is_spent(int64_t key, const Push *push, const Step *step)
{
	DB_QUERY(query,
	    "SELECT pushed FROM steps WHERE pipeline = ? AND job = ? AND kind = ? AND name = ?");
	return key != 0 &&
	    db_number(&query, "idis", key, push->job_id, (int64_t)step->kind, step->name) != 0;
}

static int64_t
size_of(const Push *push, const char *receivers, const Step *step)
{
	return (int64_t)(strlen(push->instance) + strlen(receivers) + strlen(step->name)) +
	    ROW_BYTES;
}

/* Returns NULL, or the limit that the push is over. */
static const char *
store(struct arena *arena, const Push *push, const struct address_target *target)
{
	DB_QUERY(count,
	    "SELECT (SELECT count(*)" OF_JOB
	    ") + (SELECT count(*) FROM steps WHERE pipeline = ?4 AND job = ?1 AND pushed)");
	DB_QUERY(upsert,
	    "INSERT INTO pushed VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
	    "SET"
	    " start = iif(excluded.start, excluded.start, start), hits = excluded.hits,"
	    " duration = iif(excluded.duration < 0, duration, excluded.duration), misses = "
	    "excluded.misses");
	const char *receivers = attempts_join(arena, push->receivers, push->n_receivers);
	int64_t key = target->exported ? target->pipeline : 0, bytes = 0;
	int64_t share = allowance_share(target->project, push->instance, push->path);
	int64_t names =
	    db_number(&count, "dssi", push->job_id, push->instance, target->receiver, key);

	for (size_t i = 0; i < push->n_steps; i++) {
		if (is_waiting(push, receivers, push->steps[i]) ||
		    is_spent(key, push, push->steps[i]))
			continue;
		names++;
		bytes += size_of(push, receivers, push->steps[i]);
	}
	const char *limit = names > role_config->push_names
	    ? "the job would have more names than jobs.max_names"
	    : capacity_refusal(false) != NULL ? "the daemon has no room for steps now"
					      : allowance_refusal(share, bytes);

	if (limit != NULL)
		return limit;
	for (size_t i = 0; i < push->n_steps; i++) {
		const Step *step = push->steps[i];

		if (!is_spent(key, push, step))
			db_write(&upsert, "dsisiiiiisii", push->job_id, push->instance,
			    (int64_t)step->kind, step->name, clock_stamp(), step->start,
			    step->duration, (int64_t)step->hits, (int64_t)step->misses, receivers,
			    share, size_of(push, receivers, step));
	}
	capacity_charge((size_t)bytes);
	if (key != 0)
		queue_task(target->receiver, push->instance, target->pipeline_id, push->job_id);
	return NULL;
}

void
pushed_take(struct arena *arena, const Push *push, Verdict *verdict)
{
	struct address_target target;
	const char *refusal = address_find(arena, &ADDRESS_OF(push), &target);

	if (refusal != NULL)
		verdict->code = VERDICT__CODE__FOREIGN;
	else if ((refusal = store(arena, push, &target)) != NULL)
		verdict->code = VERDICT__CODE__LIMITED;
	if (refusal != NULL)
		verdict->reason = (char *)refusal;
}

void
pushed_release(const Commit *commit, const Attempt *attempt)
{
	DB_QUERY(query, "SELECT 1" OF_JOB);
	char *receiver = commit->origin->receiver;

	if (role_config->takes_steps &&
	    db_number(&query, "dss", attempt->id, commit->instance, receiver) != 0)
		queue_task(receiver, commit->instance, commit->pipeline_id, attempt->id);
}

void
pushed_describe(struct arena *arena, Task *task)
{
	/* If a token's receivers have changed, a name may have been stored twice. */
	DB_QUERY(query,
	    "SELECT kind, name, start, duration, hits, misses, max(arrived)" OF_JOB COMPLETE
	    " GROUP BY kind, name");

	for (sqlite3_stmt *row =
		 db_select(&query, "dss", task->job_id, task->instance, task->receiver);
	     db_row(row);) {
		Step *step = arena_message(arena, &step__descriptor);

		step->kind = sqlite3_column_int(row, 0);
		step->name = db_text(arena, row, 1);
		step->start = sqlite3_column_int64(row, 2);
		step->duration = sqlite3_column_int64(row, 3);
		step->hits = (uint32_t)sqlite3_column_int(row, 4);
		step->misses = (uint32_t)sqlite3_column_int(row, 5);
		step->saving = -1;
		ARENA_PUSH(arena, task->steps, task->n_steps, step);
	}
}

void
pushed_forget(const Task *task)
{
	DB_QUERY(delete, "DELETE" OF_JOB COMPLETE);

	db_write(&delete, "dss", task->job_id, task->instance, task->receiver);
}

/* Checks the rows of the next few jobs. False once it has passed the last. */
static bool
expire_some(void)
{
	DB_QUERY(last,
	    "SELECT max(job) FROM (SELECT job FROM pushed WHERE job > ? ORDER BY job LIMIT ?)");
	DB_QUERY(expire, "DELETE FROM pushed WHERE job > ? AND job <= ? AND arrived < ?");
	static char after[MODEL_ID_MAX + 1];
	struct arena arena = {0};
	sqlite3_stmt *row = db_select(&last, "di", after, budget_step() / TOUCHED_BYTES);
	const char *until = db_row(row) ? db_id(&arena, row, 0) : "";

	db_done(row);
	if (until[0] != '\0')
		db_write(&expire, "ddi", after, until, clock_now() - role_config->push_expiry);
	snprintf(after, sizeof(after), "%s", until);
	arena_free(&arena);
	return after[0] != '\0';
}

static void
on_sweep(evutil_socket_t unused, short what, void *arg)
{
	bool more = !capacity_broken() && expire_some();

	commit_soon();
	base_arm(sweep, more ? PAUSE_MS : role_config->push_expiry / 24);
}

/* For steps that came while their exported jobs could not be found yet. */
static void
release_pipeline(int64_t key)
{
	DB_QUERY(query,
	    "SELECT DISTINCT receiver, p.instance, p.id, job FROM pipelines p"
	    " CROSS JOIN attempts a ON a.pipeline = p.key"
	    " CROSS JOIN pushed ON job = a.id AND pushed.instance = p.instance"
	    " WHERE p.key = ? AND run > 0" ADDRESS_FOR("receiver"));
	struct arena arena = {0};

	for (sqlite3_stmt *row = db_select(&query, "i", key); db_row(row);)
		queue_task(db_text(&arena, row, 0), db_text(&arena, row, 1), db_id(&arena, row, 2),
		    db_id(&arena, row, 3));
	arena_free(&arena);
}

static void
on_indexing(evutil_socket_t unused, short what, void *arg)
{
	struct findable_walk *walk = arg;
	int64_t deadline = base_steady_ms() + STEP_MS, all = budget_step() / TOUCHED_BYTES;
	int64_t rows = all;

	if (capacity_broken() || capacity_refusal(false) != NULL) {
		base_arm(indexing, RETRY_MS);
		return;
	}
	while (walk->key != 0 && rows > 0 && base_steady_ms() < deadline) {
		int64_t key = walk->key;

		rows -= findable_enter(walk, rows);
		if (walk->key != key)
			release_pipeline(key);
	}
	capacity_charge((size_t)(all - rows) * INDEX_ROW_BYTES);
	commit_soon();
	if (walk->key != 0)
		base_arm(indexing, PAUSE_MS);
}

void
pushed_setup(void)
{
	static struct findable_walk walk;

	base_arm(sweep = evtimer_new(role_loop, on_sweep, NULL), 0);
	if (!role_config->takes_steps)
		return;
	/* Steps wait push_expiry for their job, so a job must stay findable for as long. */
	walk = findable_begin(clock_now() - role_config->push_expiry);
	base_arm(indexing = evtimer_new(role_loop, on_indexing, &walk), 0);
}
