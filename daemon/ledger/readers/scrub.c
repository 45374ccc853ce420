#include "daemon/ledger/readers/scrub.h"

#include <event2/event.h>

#include "common/base.h"
#include "common/log.h"
#include "common/role.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/readers/changes.h"
#include "daemon/ledger/readers/guard.h"
#include "daemon/ledger/readers/pages.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/store/db.h"

#define STEP_MS 20
#define STEP_WRITES 512
#define PAUSE_MS 5
#define STALLED_PAUSE_MS 50
#define WAITING_PAUSE_MS 1000

/*
 * In meta, 'scrub' means that a pass is due. 'scrub after' is the time of the newest spans at the
 * request. It stays until a pass begins with no spans that old in the spool.
 */
static struct {
	struct changes unclean; /* at first all; a page that is written may have been moved */
	uint32_t next;
	bool is_last;
} pass;
static struct event *timer;
static int64_t progressed;

/* Of traces and of waterfalls, the oldest record is the first that is not trimmed. */
static bool
spans_wait(void)
{
	DB_QUERY(query,
	    "SELECT 1 FROM signals, meta WHERE id < 2 AND name = 'scrub after' AND value >= "
	    "(SELECT "
	    "arrived FROM spool WHERE seq > trimmed AND seq < (id + 1) << 56 ORDER BY seq LIMIT "
	    "1)");

	return db_number(&query, "") != 0;
}

static bool
is_noted(const char *name)
{
	DB_QUERY(query, "SELECT 1 FROM meta WHERE name = ?");

	return db_number(&query, "s", name) != 0;
}

bool
scrub_is_owed(void)
{
	return is_noted("scrub") || (is_noted("scrub after") && !spans_wait());
}

static void
begin_pass(const struct pages *pages)
{
	changes_follow(&pass.unclean);
	for (uint32_t page = 1; page <= pages->count; page++)
		changes_mark(&pass.unclean, page);
	pass.next = 1;
	pass.is_last = !spans_wait();
	if (!pages->has_map)
		log_warn("the database was made without auto_vacuum, so what was deleted stays in "
			 "its file until it is vacuumed");
}

static void
end_pass(void)
{
	DB_QUERY(query, "DELETE FROM meta WHERE name = 'scrub' OR (? AND name = 'scrub after')");

	db_write(&query, "i", (int64_t)pass.is_last);
	changes_end(&pass.unclean);
}

/* The pass ends when one step gets through the whole file. False if it has to be tried again. */
static bool
step(void)
{
	DB_QUERY(data_version, "PRAGMA data_version");
	int64_t version = db_number(&data_version, "");
	struct pages pages;

	if (!guard_empty_log())
		return false;
	db_begin();
	if (db_number(&data_version, "") != version) /* another process wrote in between */
		return false;
	pages_open(&pages);
	if (!pages.failed && !changes_are_complete(&pass.unclean))
		begin_pass(&pages);

	int64_t deadline = base_steady_ms() + STEP_MS;
	bool from_start = pass.next == 1, in_time = !pages.failed;

	for (; pass.next <= pages.count && in_time; pass.next++) {
		if (!changes_take(&pass.unclean, pass.next))
			continue;
		pages_wipe(&pages, pass.next);
		in_time = pages.written < STEP_WRITES && base_steady_ms() < deadline;
	}
	sqlite3_db_release_memory(db_handle); /* or a cached page would be written back as it was */
	if (!pages_close(&pages)) {
		log_limited(LOG_LEVEL_ERROR, "cannot overwrite what was deleted from the database");
		changes_end(&pass.unclean);
		return false;
	}
	if (pass.next > pages.count && from_start)
		end_pass();
	if (pass.next > pages.count)
		pass.next = 1;
	return true;
}

static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	commit_now();
	if (capacity_broken()) {
		base_arm(timer, WAITING_PAUSE_MS);
		return;
	}

	bool owed = scrub_is_owed(), stalled = owed && !step();

	if (!stalled)
		progressed = base_steady_ms();
	if (owed)
		base_arm(timer, stalled ? STALLED_PAUSE_MS : PAUSE_MS);
	else if (is_noted("scrub after") || db_failed())
		base_arm(timer, WAITING_PAUSE_MS);
	commit_now();
}

int64_t
scrub_stalled_ms(void)
{
	return base_steady_ms() - progressed;
}

void
scrub_resume(void)
{
	if (timer == NULL)
		timer = evtimer_new(role_loop, on_timer, NULL);
	progressed = base_steady_ms();
	base_arm(timer, 0);
}

void
scrub_request(void)
{
	DB_QUERY(query,
	    "REPLACE INTO meta VALUES ('scrub', 1), ('scrub after', (SELECT coalesce(max((SELECT "
	    "arrived FROM spool WHERE seq < (id + 1) << 56 ORDER BY seq DESC LIMIT 1)), 0) FROM "
	    "signals WHERE id < 2))");

	db_write(&query, "");
	changes_end(&pass.unclean);
	scrub_resume();
}
