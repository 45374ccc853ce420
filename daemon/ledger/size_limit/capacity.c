#include "daemon/ledger/size_limit/capacity.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base.h"
#include "common/log.h"
#include "common/role.h"
#include "common/text.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/ledger/size_limit/shed.h"
#include "daemon/ledger/spool/aside.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/ledger/spool/spool.h"
#include "daemon/store/db.h"
#include "proto/config.pb-c.h"

/* Disk space that is kept free, so that deliveries can still be recorded. */
#define RESERVE_MAX ((int64_t)(32 * MIB))
#define SLACK_PAGES_IDLE 16
#define VACUUMS_PER_CHECKPOINT 16
#define MAKING_ROOM_MS 100 /* the longest that one event spends making room */
#define CHANGE_PAGES 8 /* the inner and index pages that any transaction rewrites */

static void (*announce)(const char *);
static char broken[300], no_disk[100];
static int64_t page_size, reserve;
static int64_t used, spare; /* the file's pages, in bytes, when last measured */
static int64_t unmeasured; /* added since */
static int64_t charged;
static int64_t pending; /* about what the open transaction adds to the log */
static int64_t log_size; /* with its index, after the last commit */
static bool exhausted; /* space is short, and nothing may be deleted */
static bool idle;

bool
capacity_broken(void)
{
	return broken[0] != '\0';
}

static int64_t
size_of(const char *file)
{
	struct stat about;

	return stat(file, &about) == 0 ? about.st_size : 0;
}

static int64_t
size_of_log(void)
{
	return size_of(WIRE_DATABASE "-wal") + size_of(WIRE_DATABASE "-shm");
}

static bool
log_is_long(void)
{
	return log_size > budget_log() * 3 / 4;
}

static void
write_probe(void)
{
	DB_QUERY(probe, "REPLACE INTO meta VALUES ('probe', random())");

	db_write(&probe, "");
}

int64_t
capacity_used(void)
{
	return size_of(WIRE_DATABASE) + size_of_log();
}

static void
measure(void)
{
	DB_QUERY(pages, "PRAGMA page_count");
	DB_QUERY(unused, "PRAGMA freelist_count");

	unmeasured = 0;
	spare = db_number(&unused, "") * page_size;
	used = db_number(&pages, "") * page_size - spare;
	exhausted &= used > budget_mark();
}

static void
measure_disk(void)
{
	struct statvfs disk;

	no_disk[0] = '\0';
	if (statvfs(".", &disk) == 0 && (int64_t)(disk.f_bavail * disk.f_frsize) < reserve)
		snprintf(no_disk, sizeof(no_disk), "the disk of state_dir has under %s free",
		    text_size((double)reserve).text);
}

/* Roughly the space that records take in the file, where they fill their pages only in part. */
static int64_t
footprint(int64_t records, int64_t bytes)
{
	int64_t per_page = page_size / (bytes / GREATER(records, 1) + 32);

	return per_page > 0 ? records * page_size / per_page : bytes + records * page_size / 4;
}

int64_t
capacity_history(void)
{
	struct spool_stretch aside = aside_total();
	int64_t queued[2] = {0}, notices = 0;

	for (size_t i = 0; i < spool_n_queues; i++) {
		const struct spool_queue *queue = &spool_queues[i];
		int64_t *longest = &queued[queue->signal != SIGNAL__TRACES];

		if (queue->signal == SIGNAL__NOTICE) /* which no two queues share */
			notices += footprint(queue->records, queue->bytes);
		else
			*longest = GREATER(*longest, footprint(queue->records, queue->bytes));
	}
	return used - queued[0] - queued[1] - notices - footprint(aside.records, aside.bytes);
}

/* Deletes one batch, in the order of eviction. False if nothing may be deleted. */
static bool
make_room(void)
{
	int64_t before = used + unmeasured;
	bool made = spool_trim() || spool_count() || aside_take_retired() || share_give_way();

	measure();
	pending += GREATER(before - used, 0);
	exhausted = !made && used > budget_mark();
	return made;
}

/* Makes room down to `goal`, for as long as a webhook can wait and the log has room. */
static bool
make_room_until(int64_t goal, int64_t log_room)
{
	int64_t deadline = base_steady_ms() + MAKING_ROOM_MS, most = pending + log_room;
	bool made = false;

	measure();
	while (used > goal && pending < most && base_steady_ms() < deadline && !db_failed() &&
	    (made = make_room()))
		continue;
	return made;
}

bool
capacity_relieve(void)
{
	/* The reader that kept the log long may have finished; a commit will show that. */
	if (log_is_long())
		write_probe();
	measure();
	measure_disk();
	return used > budget_mark() && make_room();
}

void
capacity_keep_up(void)
{
	if (used + unmeasured > budget_mark())
		make_room_until(budget_mark(), GREATER(2 * unmeasured, 1));
}

static const char *
limit_refusal(const char *lack)
{
	static char text[200];

	snprintf(text, sizeof(text), "the database %s daemon.storage.max_size (%s)", lack,
	    text_size((double)role_config->storage_size).text);
	return text;
}

static const char *
other_refusal(bool spools)
{
	static char full[300];

	if (capacity_broken() || no_disk[0] != '\0')
		return capacity_broken() ? broken : no_disk;
	for (size_t i = 0; spools && i < spool_n_queues; i++) {
		const struct spool_queue *queue = &spool_queues[i];

		if (queue->exporter->drop_oldest ||
		    queue->bytes + queue->aside_bytes < queue->exporter->quota)
			continue;
		snprintf(full, sizeof(full),
		    "the backlog of exporter %s is at its sending_queue.max_size%s",
		    queue->exporter->name,
		    queue->aside_bytes > 0 ? ", with what is set aside; see \"pipetracectl aside\""
					   : "");
		return full;
	}
	return NULL;
}

const char *
capacity_refusal(bool spools)
{
	const char *refusal = other_refusal(spools);

	return refusal == NULL && exhausted ? limit_refusal("is at") : refusal;
}

/* Rows leave gaps in their pages. */
static int64_t
cost_of(size_t bytes)
{
	return (int64_t)(bytes + bytes / 4);
}

/* New pages take space in both the log and the file. `ceiling` limits the pages in use. */
static bool
fits(int64_t cost, int64_t ceiling)
{
	int64_t filled = used + unmeasured + cost, file = GREATER(filled, used + spare);
	int64_t log = log_size + pending + cost + CHANGE_PAGES * page_size;

	return filled <= ceiling &&
	    (log <= budget_log() || file + log + budget_step() <= role_config->storage_size);
}

static bool
is_full_of_history(void)
{
	for (size_t i = 0; i < spool_n_queues; i++)
		if (spool_queues[i].records > 0)
			return false;
	return capacity_history() > share_limit(SHARE_HISTORY);
}

const char *
capacity_refusal_of(size_t bytes, bool spools)
{
	const char *refusal = other_refusal(spools);
	int64_t cost = cost_of(bytes), ceiling = budget_ceiling();

	if (refusal != NULL)
		return refusal;
	/*
	 * If waiting attempts fill the database, accept the stop that exports them: it is the way
	 * out.
	 */
	if (exhausted && !(spools && is_full_of_history()))
		return limit_refusal("is at");
	if (fits(cost, ceiling))
		return NULL;
	/* Nothing is deleted for a change that could never fit. */
	if (2 * cost > role_config->storage_size)
		return limit_refusal("cannot take so large an event within");
	/* While the file shrinks to a lowered limit, accept changes that do not make it grow. */
	if (make_room_until(ceiling - cost, cost) && used + spare > ceiling)
		ceiling = used + spare;
	if (db_uncommitted())
		commit_soon();
	return fits(cost, ceiling) ? NULL : limit_refusal("has no room for this event within");
}

/* Requeueing empties the database in the end, so it may use the room above the mark. */
static bool
takes_requeued(size_t bytes)
{
	measure();
	if (!fits(cost_of(bytes), GREATER(budget_ceiling(), used + spare)))
		return false;
	pending += 2 * cost_of(bytes);
	unmeasured += cost_of(bytes);
	return true;
}

bool
capacity_spare(void)
{
	for (size_t i = 0; i < spool_n_queues; i++) {
		const struct spool_queue *queue = &spool_queues[i];
		const Exporter *exporter = queue->exporter;

		if (queue->signal == SIGNAL__NOTICE)
			continue;
		if (queue->bytes >= LESSER(exporter->quota, role_config->storage_size / 4) / 2 ||
		    (!exporter->drop_oldest &&
			queue->bytes + queue->aside_bytes >= exporter->quota / 2))
			return false;
	}
	return capacity_refusal(true) == NULL;
}

void
capacity_charge(size_t bytes)
{
	charged += cost_of(bytes);
	unmeasured += cost_of(bytes);
	pending += cost_of(bytes);
	idle = false;
	for (int64_t steps = 1 + (int64_t)bytes / budget_step(); steps > 0 && shed_over_quota();
	     steps--)
		spool_trim();
}

int64_t
capacity_charged(void)
{
	return charged;
}

bool
capacity_wants_commit(void)
{
	return pending >= budget_step() / 4;
}

/*
 * A large transaction, or a reader, leaves a long log behind. The first commit after a complete
 * checkpoint cuts it to journal_size_limit, and waits for no reader. Returns an SQLite code.
 */
static int
shorten_log(void)
{
	int logged = 0, copied = 0, code = SQLITE_OK;

	log_size = size_of_log();
	if (log_is_long() &&
	    sqlite3_wal_checkpoint_v2(
		db_handle, NULL, SQLITE_CHECKPOINT_PASSIVE, &logged, &copied) == SQLITE_OK &&
	    logged == copied) {
		write_probe();
		code = db_commit();
		log_size = size_of_log();
	}
	return code;
}

void
capacity_publish(void)
{
	const char *trouble = capacity_refusal(true);

	announce(trouble != NULL ? trouble : "");
}

/* The next ledger starts on a new database. */
static void
check_damage(int code)
{
	if (!db_is_damage(code))
		return;
	db_set_aside();
	_exit(0);
}

void
capacity_committed(int code)
{
	if (code == SQLITE_OK)
		code = shorten_log();
	check_damage(code);
	pending = 0;
	if (code != SQLITE_OK) {
		snprintf(broken, sizeof(broken), "%s", db_error());
	} else if (exhausted || unmeasured >= budget_step() / 4) {
		measure();
		measure_disk();
	}
	capacity_publish();
	if (db_uncommitted())
		commit_soon();
}

bool
capacity_mend(void)
{
	write_probe();

	int code = db_commit();

	check_damage(code);
	if (code == SQLITE_OK)
		broken[0] = '\0';
	return code == SQLITE_OK;
}

bool
capacity_give_back(void)
{
	static unsigned steps;
	bool pressed = idle || no_disk[0] != '\0' || used + spare > budget_ceiling();
	int64_t slack = pressed ? SLACK_PAGES_IDLE * page_size : budget_log() / 2;
	char sql[64];

	/* A reader may keep the log from being emptied, and moved pages would only add to it. */
	if (spare <= slack || log_is_long()) {
		idle = true;
		return false;
	}
	snprintf(
	    sql, sizeof(sql), "PRAGMA incremental_vacuum(%" PRId64 ")", budget_step() / page_size);
	db_script(sql);
	commit_now();
	if (capacity_broken())
		return false;
	measure();
	/* The file shrinks only at a checkpoint, and truncating a lot at once is slow. */
	if (spare <= slack || ++steps % VACUUMS_PER_CHECKPOINT == 0)
		sqlite3_wal_checkpoint(db_handle, NULL);
	return true;
}

void
capacity_setup(void (*changed)(const char *))
{
	DB_QUERY(query, "PRAGMA page_size");
	struct statvfs disk;
	char sql[64];

	announce = changed;
	aside_setup(takes_requeued);
	page_size = GREATER(db_number(&query, ""), 512);
	reserve = RESERVE_MAX;
	if (statvfs(".", &disk) == 0)
		reserve = LESSER(reserve, (int64_t)(disk.f_blocks * disk.f_frsize) / 4);

	/* The log must fit into the disk's reserve and into its own share, with room to spare. */
	int64_t log = LESSER(reserve, budget_log());

	sqlite3_wal_autocheckpoint(db_handle, (int)GREATER(log / 4 / page_size, 16));
	snprintf(sql, sizeof(sql), "PRAGMA journal_size_limit = %" PRId64, log / 2);
	sqlite3_exec(db_handle, sql, NULL, NULL, NULL);
	log_size = size_of_log();
	measure();
}
