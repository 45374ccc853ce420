#include "daemon/ledger/tasks/unheard.h"

#include <event2/event.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/role.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define SWEEP_MS 3600000
#define RETRY_MS 1000
#define DAYS_MAX 7

static struct event *timer;

/* A webhook with one receiver's secret must not use another receiver's token. */
static void
check_between(const Receiver *receiver, int64_t after, int64_t until)
{
	DB_QUERY(query,
	    "SELECT projects.id, p.id, coalesce(p.url, ''), parent_id <> 0 AND history IS NULL"
	    " FROM pipelines p INDEXED BY pipelines_by_arrival"
	    " CROSS JOIN projects ON projects.key = p.project"
	    " WHERE arrived > ? AND arrived <= ? AND p.instance = ? AND p.receiver = ?"
	    " AND NOT filtered AND (active > 0 OR history IS NULL OR EXISTS (SELECT 1"
	    " FROM attempts WHERE pipeline = p.key AND finished = 0 AND awaited > 0))");
	struct arena arena = {0};
	Task task = TASK__INIT;

	task.instance = receiver->api_instance;
	task.receiver = receiver->name;
	task.once = true;
	for (sqlite3_stmt *row =
		 db_select(&query, "iiss", after, until, task.instance, receiver->name);
	     db_row(row);) {
		task.kind = sqlite3_column_int(row, 3) ? TASK__KIND__ORPHAN : TASK__KIND__PIPELINE;
		task.project_id = db_id(&arena, row, 0);
		task.pipeline_id = db_id(&arena, row, 1);
		task.url = db_text(&arena, row, 2);
		tasks_add(&task, 0);
	}
	arena_free(&arena);
}

/*
 * Checks the pipelines whose time without an event has reached a whole number of days since the
 * last sweep.
 */
static void
sweep(evutil_socket_t unused, short what, void *arg)
{
	static int64_t swept;
	int64_t now = clock_now(), window = LESSER(now - swept, MS_PER_DAY);
	bool able = !capacity_broken() && capacity_spare();

	base_arm(timer, able ? SWEEP_MS : RETRY_MS);
	if (!able)
		return;
	for (size_t i = 0; i < role_config->n_receivers; i++)
		for (int days = 1; days <= DAYS_MAX && role_config->receivers[i]->uses_api; days++)
			check_between(role_config->receivers[i], now - days * MS_PER_DAY - window,
			    now - days * MS_PER_DAY);
	swept = now;
	commit_soon();
}

void
unheard_setup(void)
{
	if (role_config->uses_api)
		base_arm(timer = evtimer_new(role_loop, sweep, NULL), 0);
}
