#include "daemon/ledger/cleanup/optional.h"

#include "common/base.h"
#include "common/log.h"
#include "common/role.h"
#include "daemon/ledger/cleanup/toll.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/ledger/tasks/backfill.h"
#include "daemon/store/db.h"
#include "proto/tasks.pb-c.h"

#define ROW_BYTES 1024 /* of a step's budget: a row's index entries lie on scattered pages */
#define MEMO_ROWS 8 /* a memo counts as this many rows */
#define DOOMED " FROM tasks WHERE id > ?1 AND id <= ?2 AND kind BETWEEN ?3 AND ?4"

/* A walk over the tasks, oldest first. Ids only rise, so it never has to start over. */
struct pass {
	int64_t first_kind, last_kind;
	int64_t after;
};

static struct toll tasks_lost;

static int64_t
rows_per_step(void)
{
	return budget_step() / ROW_BYTES;
}

static bool
is_over_share(enum share_id id)
{
	return share_held(id) > share_limit(id);
}

/* A backfill that lost tasks must not be reported as complete, or be resumed. */
static void
tell_backfills(const struct pass *pass, int64_t last)
{
	DB_QUERY(query, "SELECT backfill" DOOMED " AND +backfill != 0");
	DB_QUERY(spoil, "UPDATE backfills SET since = ?1 WHERE id = ?2 AND since != ?1");
	Task task = TASK__INIT;

	for (sqlite3_stmt *row =
		 db_select(&query, "iiii", pass->after, last, pass->first_kind, pass->last_kind);
	     db_row(row);) {
		task.backfill = sqlite3_column_int64(row, 0);
		db_write(&spoil, "ii", INT64_MAX, task.backfill);
		backfill_note_failure(
		    &task, "dropped for lack of space; raise daemon.storage.max_size");
	}
}

static bool
advance(struct pass *pass)
{
	DB_QUERY(
	    reach, "SELECT max(id) FROM (SELECT id FROM tasks WHERE id > ? ORDER BY id LIMIT ?)");
	DB_QUERY(drop, "DELETE" DOOMED);
	int64_t last = db_number(&reach, "ii", pass->after, rows_per_step());

	if (last == 0)
		return false;
	tell_backfills(pass, last);

	int count = db_write(&drop, "iiii", pass->after, last, pass->first_kind, pass->last_kind);

	pass->after = last;
	toll_add(&tasks_lost, count);
	if (count > 0)
		log_limited(LOG_LEVEL_WARN,
		    "the database nears daemon.storage.max_size, so job logs or other tasks that "
		    "wait for an API are dropped");
	return true;
}

/*
 * Log tasks are dropped first, since reading their pipeline queues them again. Pushed steps need no
 * API.
 */
bool
optional_drop_tasks(void)
{
	static struct pass logs = {TASK__KIND__LOG, TASK__KIND__LOG};
	static struct pass tests = {TASK__KIND__TESTS, TASK__KIND__REPORT};
	static struct pass others = {TASK__KIND__STEPS + 1, INT32_MAX};

	return is_over_share(SHARE_TASKS) &&
	    (advance(&logs) || advance(&tests) || advance(&others));
}

int64_t
optional_tasks_given_up(void)
{
	return toll_read(&tasks_lost);
}

bool
optional_drop_projects(void)
{
	DB_QUERY(drop,
	    "DELETE FROM projects WHERE key IN (SELECT key FROM projects WHERE NOT EXISTS"
	    " (SELECT 1 FROM pipelines WHERE project = projects.key) ORDER BY heard LIMIT ?)");
	DB_QUERY(end_catch_up,
	    "DELETE FROM api_projects WHERE (instance, id) IN (SELECT instance, id FROM "
	    "api_projects a"
	    " WHERE NOT EXISTS (SELECT 1 FROM projects WHERE instance = a.instance AND id = a.id)"
	    " LIMIT ?)");
	static int64_t search_at; /* a search reads every project, so a fruitless one pauses */

	if (!is_over_share(SHARE_PROJECTS) || capacity_charged() < search_at)
		return false;
	/* A backfill knows its projects before it has their history. */
	if (backfill_running(backfill_receiver()) == 0 &&
	    db_write(&end_catch_up, "i", rows_per_step()) > 0)
		return true;
	if (db_write(&drop, "i", rows_per_step()) > 0)
		return true;
	search_at = capacity_charged() + share_limit(SHARE_PROJECTS);
	return false;
}

bool
optional_drop_result(void)
{
	DB_QUERY(drop, "DELETE FROM results WHERE project = (SELECT min(project) FROM results)");

	return db_write(&drop, "") > 0;
}

/* The analyst resends a finding's row at each check, so even those rows may be deleted. */
bool
optional_drop_findings(void)
{
	DB_QUERY(drop,
	    "DELETE FROM memos WHERE rowid IN (SELECT rowid FROM memos WHERE project != 0"
	    " AND project NOT IN (SELECT key FROM projects) LIMIT ?)");
	DB_QUERY(drop_row, "DELETE FROM findings WHERE rowid = (SELECT min(rowid) FROM findings)");
	static int64_t search_at;

	if (!is_over_share(SHARE_FINDINGS) || capacity_charged() < search_at)
		return false;
	if (optional_drop_result() || db_write(&drop, "i", rows_per_step() / MEMO_ROWS) > 0 ||
	    db_write(&drop_row, "") > 0)
		return true;
	search_at = capacity_charged() + share_limit(SHARE_FINDINGS);
	return false;
}

/* The latest row is deleted first, so that what remains is an earlier state. */
bool
optional_drop_series(void)
{
	DB_QUERY(drop, "DELETE FROM tallies WHERE id = (SELECT max(id) FROM tallies)");
	int64_t goal = GREATER(share_held(SHARE_SERIES) - budget_step(), share_limit(SHARE_SERIES));
	bool dropped = false;

	while (!role_config->counts_metrics && share_held(SHARE_SERIES) > goal &&
	    db_write(&drop, "") > 0)
		dropped = true;
	return dropped;
}
