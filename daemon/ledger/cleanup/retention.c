#include "daemon/ledger/cleanup/retention.h"

#include <event2/event.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/log.h"
#include "common/role.h"
#include "common/text.h"
#include "daemon/ledger/cleanup/erase.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define STEP_PAUSE_MS 2
#define PERIOD_MAX_MS 3600000
#define PATIENCE_MS (30 * MS_PER_DAY)
#define REVISIT_MS 600000 /* skipped pipelines are checked again after this */
#define REVISIT_PRESSED_MS 10000 /* or after this, if nothing else can be deleted */
#define SEARCH_KEYS 1024

/* clang-format off */
/* Pipeline `p` has an acknowledged attempt that awaits export. */
#define WAITS \
	"EXISTS (SELECT 1 FROM attempts WHERE pipeline = p.key AND run = 0 AND finished > 0)"

/*
 * Pipeline `p` must not be deleted. ?2 is a day ago. A waiting attempt counts if the pipeline has
 * had an event since ?3.
 */
#define NEEDED \
	"NOT p.filtered AND ((p.arrived >= ?3 AND " WAITS ") OR (p.arrived >= ?2 AND (p.active > 0" \
	" OR p.history IS NULL OR EXISTS (SELECT 1 FROM attempts WHERE pipeline = p.key" \
	" AND finished = 0 AND awaited > 0))))"

/* Whether pipeline ?1, or one that descends from it, is needed. UNION ends a forged loop. */
#define FAMILY_IS_NEEDED \
	"WITH RECURSIVE family (key, id, instance) AS (" \
	" SELECT key, id, instance FROM pipelines WHERE key = ?1" \
	" UNION SELECT c.key, c.id, c.instance FROM family f CROSS JOIN pipelines c" \
	"  WHERE c.parent_id = f.id AND c.parent_id <> 0 AND +c.instance = f.instance" \
	" UNION SELECT c.key, c.id, c.instance FROM family f CROSS JOIN pipelines c" \
	"  WHERE c.root_id = f.id AND c.root_id <> 0 AND c.root_id <> c.id" \
	"  AND +c.instance = f.instance)" \
	" SELECT 1 FROM family CROSS JOIN pipelines p USING (key) WHERE " NEEDED " LIMIT 1"
/* clang-format on */

/*
 * A walk over the pipelines, ordered by their last event, oldest first. A pipeline that is skipped
 * is not seen again until its next event moves it ahead of the walk.
 */
struct sweep {
	int64_t arrived, key; /* the last pipeline that it checked */
	int64_t before; /* it ends at pipelines with an event since this time */
	int64_t waiting_since; /* attempts that have waited since before this may be deleted */
};

static struct event *timer;

static int64_t
next_unneeded(void *arg)
{
	DB_QUERY(next,
	    "SELECT arrived, key FROM pipelines WHERE (arrived, key) > (?, ?) AND arrived < ? "
	    "ORDER BY arrived, key LIMIT 1");
	DB_QUERY(needed, FAMILY_IS_NEEDED);
	DB_QUERY(waits, "SELECT 1 FROM pipelines p WHERE key = ? AND NOT filtered AND " WAITS);
	struct sweep *sweep = arg;
	sqlite3_stmt *row = db_select(&next, "iii", sweep->arrived, sweep->key, sweep->before);
	int64_t now = clock_now();

	if (!db_row(row))
		return ERASE_NONE_LEFT;
	sweep->arrived = sqlite3_column_int64(row, 0);
	sweep->key = sqlite3_column_int64(row, 1);
	db_done(row);
	if (db_number(&needed, "iii", sweep->key, now - MS_PER_DAY, sweep->waiting_since) != 0)
		return ERASE_NOT_YET;
	if (sweep->arrived < sweep->waiting_since && db_number(&waits, "i", sweep->key) != 0)
		log_limited(LOG_LEVEL_WARN,
		    "a pipeline whose last event was at %s never finished; its finished jobs are "
		    "forgotten, with no trace",
		    text_time(sweep->arrived).text);
	return sweep->key;
}

bool
retention_shrink(void)
{
	static struct sweep sweep = {.before = INT64_MAX};
	static int64_t began;
	static bool found;

	if (capacity_history() <= share_limit(SHARE_HISTORY))
		return false;
	if (base_steady_ms() - began > (found ? REVISIT_MS : REVISIT_PRESSED_MS)) {
		sweep.arrived = sweep.key = 0;
		began = base_steady_ms();
	}
	found = erase_step(next_unneeded, &sweep);
	if (found)
		log_limited(LOG_LEVEL_WARN,
		    "the database nears daemon.storage.max_size, so the oldest history is "
		    "deleted early");
	return found;
}

struct search {
	sqlite3_stmt *first_match;
	int64_t *cursor;
};

static int64_t
next_match(void *arg)
{
	DB_QUERY(next, "SELECT min(key) FROM pipelines WHERE key > ?");
	const struct search *search = arg;
	int64_t first = db_number(&next, "i", *search->cursor);

	if (first == 0)
		return ERASE_NONE_LEFT;
	*search->cursor = first + SEARCH_KEYS;
	sqlite3_bind_int64(search->first_match, 1, first);
	sqlite3_bind_int64(search->first_match, 2, *search->cursor);
	if (!db_row(search->first_match))
		return ERASE_NOT_YET;
	*search->cursor = sqlite3_column_int64(search->first_match, 0);
	db_done(search->first_match);
	return *search->cursor;
}

bool
retention_erase_step(const char *condition, int64_t *cursor)
{
	struct arena arena = {0};
	struct search search = {.cursor = cursor};
	const char *sql = arena_printf(&arena,
	    "SELECT key FROM pipelines WHERE key BETWEEN ?1 AND ?2 AND (%s) ORDER BY key LIMIT 1",
	    condition);
	bool more = false;

	if (sqlite3_prepare_v2(db_handle, sql, -1, &search.first_match, NULL) == SQLITE_OK)
		more = erase_step(next_match, &search);
	else
		db_script(sql); /* so that the commit reports the error */
	sqlite3_finalize(search.first_match);
	arena_free(&arena);
	return more;
}

static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	DB_QUERY(forget_projects, "DELETE FROM projects WHERE heard < ?");
	DB_QUERY(redate,
	    "UPDATE pipelines SET arrived = ?1, active = min(active, ?1) WHERE key IN"
	    " (SELECT key FROM pipelines WHERE arrived > ?1 + ?2 LIMIT ?3)");
	static struct sweep sweep;
	int64_t now = clock_now(), retention = role_config->retention;

	sweep.before = now - retention;
	sweep.waiting_since = now - GREATER(retention, PATIENCE_MS);

	bool more = !capacity_broken() && erase_step(next_unneeded, &sweep);

	if (!more)
		sweep.arrived = sweep.key = 0;
	/* By then its pipelines and its series are gone. `heard` may be a day behind. */
	if (!more && !capacity_broken())
		db_write(&forget_projects, "i",
		    LESSER(sweep.waiting_since, now - role_config->series_expiry) - PATIENCE_MS);
	if (!capacity_broken()) {
		/* What arrived while the clock was ahead ages from now. */
		more |=
		    db_write(&redate, "iii", clock_stamp(), MS_PER_DAY, (int64_t)SEARCH_KEYS) > 0;
		clock_save();
	}
	commit_soon();
	base_arm(timer, more ? STEP_PAUSE_MS : LESSER(retention / 10, PERIOD_MAX_MS));
}

void
retention_setup(void)
{
	timer = evtimer_new(role_loop, on_timer, NULL);
	base_arm(timer, 0);
}
