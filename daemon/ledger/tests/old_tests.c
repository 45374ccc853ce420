#include "daemon/ledger/tests/old_tests.h"

#include "common/base.h"
#include "common/log.h"
#include "common/role.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define NAME_BYTES 4096 /* of a step's budget: names of one age are on scattered pages */
#define MAKING_ROOM_MS 200

struct table {
	struct db_query oldest; /* when it arrived */
	struct db_query remove; /* up to ?2 rows from no later than ?1 */
	bool many; /* rows to a step */
};

/* Keys follow arrival. Of equally old rows, those of the first table are deleted first. */
static struct table tables[] = {
    {{"SELECT arrived FROM test_reports ORDER BY key LIMIT 1"},
	{"DELETE FROM test_reports WHERE arrived <= ?1"
	 " AND key IN (SELECT key FROM test_reports ORDER BY key LIMIT ?2)"}},
    {{"SELECT min(arrived) FROM test_days"},
	{"DELETE FROM test_days WHERE key IN"
	 " (SELECT key FROM test_days WHERE arrived <= ?1 ORDER BY arrived LIMIT ?2)"}},
    {{"SELECT min(seen) FROM test_names"},
	{"DELETE FROM test_names WHERE (project, id) IN"
	 " (SELECT project, id FROM test_names WHERE seen <= ?1 LIMIT ?2)"},
	true},
};

static int64_t
names_per_step(void)
{
	return GREATER(budget_step() / NAME_BYTES, 1);
}

/* False if nothing is older than `before`. */
static bool
remove_oldest(int64_t before)
{
	struct table *oldest = NULL;

	for (struct table *table = tables; table < tables + COUNT(tables); table++) {
		int64_t arrived = db_number(&table->oldest, "");

		if (arrived != 0 && arrived < before) {
			oldest = table;
			before = arrived;
		}
	}
	return oldest != NULL &&
	    db_write(&oldest->remove, "ii", before, oldest->many ? names_per_step() : 1) > 0;
}

static bool
remove_early(void)
{
	if (!remove_oldest(INT64_MAX))
		return false;
	log_limited(LOG_LEVEL_WARN,
	    "test results are at their share of daemon.storage.max_size, so the oldest are "
	    "deleted early");
	return true;
}

static bool
lacks_room(int64_t bytes)
{
	return share_held(SHARE_TESTS) + bytes > share_limit(SHARE_TESTS);
}

static bool
expire_waiting(void)
{
	DB_QUERY(oldest, "SELECT arrived FROM test_waiting ORDER BY key LIMIT 1");
	DB_QUERY(
	    remove, "DELETE FROM test_waiting WHERE key = (SELECT min(key) FROM test_waiting)");
	int64_t arrived = db_number(&oldest, "");

	return arrived != 0 && arrived < clock_now() - role_config->push_expiry &&
	    db_write(&remove, "") > 0;
}

bool
old_tests_expire(void)
{
	int64_t goal = share_held(SHARE_TESTS) - budget_step();

	while (share_held(SHARE_TESTS) > GREATER(goal, 0))
		if (!expire_waiting() && !remove_oldest(clock_now() - role_config->retention) &&
		    !(lacks_room(0) && remove_early()))
			return false;
	return share_held(SHARE_TESTS) > 0;
}

bool
old_tests_make_room(int64_t bytes)
{
	int64_t deadline = base_steady_ms() + MAKING_ROOM_MS;

	while (lacks_room(bytes) && base_steady_ms() < deadline && remove_early())
		continue;
	return !lacks_room(bytes);
}

bool
old_tests_give_way(void)
{
	return capacity_history() > share_limit(SHARE_HISTORY) && remove_early();
}

bool
old_tests_drop_project(int64_t project)
{
	DB_QUERY(waiting,
	    "DELETE FROM test_waiting WHERE key = (SELECT key FROM test_waiting WHERE share = ?)");
	DB_QUERY(unnamed,
	    "DELETE FROM test_unnamed WHERE key = (SELECT key FROM test_unnamed WHERE project = ?)");
	DB_QUERY(days,
	    "DELETE FROM test_days WHERE key = (SELECT key FROM test_days WHERE project = ?)");
	DB_QUERY(names,
	    "DELETE FROM test_names WHERE project = ?1"
	    " AND id IN (SELECT id FROM test_names WHERE project = ?1 LIMIT ?2)");

	return db_write(&waiting, "i", project) > 0 || db_write(&unnamed, "i", project) > 0 ||
	    db_write(&days, "i", project) > 0 ||
	    db_write(&names, "ii", project, names_per_step()) > 0;
}
