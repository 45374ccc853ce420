#include "daemon/ledger/readers/guard.h"

#include <event2/event.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/role.h"
#include "common/text.h"
#include "daemon/ledger/readers/changes.h"
#include "daemon/ledger/readers/files.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/store/db.h"

#define WRITER_LOCKS (WALFILE_LOCK_READERS - WALFILE_LOCK_WRITE)
#define BUSY_MS 2000 /* how long a write waits for another writer, such as an operator's */
#define DYING_MS 200 /* how long a commit waits for the killed analyst's locks to be released */
#define RETRY_MS 250
#define COMPLAIN_MS 60000

static int64_t limit, page_size, checkpoint_frames;
static int frames;
static struct analyst {
	enum role role;
	pid_t pid, evicted;
} analysts[] = {{ROLE_ANALYST}, {ROLE_LIVE_ANALYST}};
static int64_t patience_ms = BUSY_MS;
static struct event *retry;

static struct analyst *
find_analyst(pid_t pid)
{
	for (size_t i = 0; i < COUNT(analysts); i++)
		if (pid > 0 && analysts[i].pid == pid)
			return &analysts[i];
	return NULL;
}

/* Kills a process if it is an analyst, and only once. */
static bool
evict_analyst(pid_t pid, const char *because)
{
	struct analyst *analyst = find_analyst(pid);

	if (analyst == NULL || analyst->evicted == pid)
		return false;
	analyst->evicted = pid;
	log_warn("killing %s %ld, %s", role_names[analyst->role], (long)pid, because);
	role_evict(analyst->role);
	return true;
}

/* An honest analyst never takes a writer's lock. */
static int
on_busy(void *arg, int tries)
{
	static int64_t since;

	if (tries == 0)
		since = base_steady_ms();
	evict_analyst(files_locker(files_fd[WALFILE_INDEX], WALFILE_LOCK_WRITE, WRITER_LOCKS),
	    "which keeps the database from being written");
	if (base_steady_ms() - since >= patience_ms)
		return false;
	nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
	return true;
}

static bool
empty_log(int64_t wait_ms)
{
	patience_ms = wait_ms;
	int code =
	    sqlite3_wal_checkpoint_v2(db_handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);

	patience_ms = BUSY_MS;
	if (code == SQLITE_OK)
		frames = 0;
	return code != SQLITE_BUSY;
}

bool
guard_empty_log(void)
{
	struct stat log;

	return empty_log(0) && fstat(files_fd[WALFILE_LOG], &log) == 0 && log.st_size == 0;
}

static void
complain_of(pid_t stranger)
{
	static int64_t not_before;

	if (base_steady_ms() < not_before)
		return;
	not_before = base_steady_ms() + COMPLAIN_MS;
	log_warn("process %ld, which is not part of the daemon, is reading the database: the "
		 "write-ahead log has grown to %s, and grows until that read ends",
	    (long)stranger, text_size((double)walfile_frame_at(frames, page_size)).text);
}

static void
enforce(void)
{
	pid_t readers[WALFILE_LOCK_END - WALFILE_LOCK_READERS];
	bool dying = false;

	if (empty_log(0)) {
		event_del(retry);
		return;
	}
	base_arm(retry, RETRY_MS);
	for (size_t i = 0; i < COUNT(readers); i++) {
		readers[i] =
		    files_locker(files_fd[WALFILE_INDEX], WALFILE_LOCK_READERS + (int)i, 1);
		if (readers[i] >= 0 && find_analyst(readers[i]) == NULL) {
			complain_of(readers[i]); /* no eviction would help */
			return;
		}
	}
	for (size_t i = 0; i < COUNT(readers); i++)
		dying |= evict_analyst(readers[i], "which let the write-ahead log reach its limit");
	if (empty_log(dying ? DYING_MS : 0))
		event_del(retry);
}

bool
guard_log_is_full(void)
{
	return evtimer_pending(retry, NULL);
}

static void
on_retry(evutil_socket_t unused, short what, void *arg)
{
	if (db_uncommitted())
		base_arm(retry, RETRY_MS);
	else
		enforce();
}

/* Acts when one more commit like this one would pass the limit. */
static int
on_commit(void *arg, sqlite3 *db, const char *name, int logged)
{
	int added = logged > frames ? logged - frames : logged;

	frames = logged;
	changes_note_commit(frames);
	if (walfile_frame_at((int64_t)frames + added, page_size) >= limit)
		enforce();
	else
		event_del(retry);
	return SQLITE_OK;
}

void
guard_checkpoint(void)
{
	if (frames < checkpoint_frames)
		return;
	chan_flush_all();
	sqlite3_wal_checkpoint(db_handle, NULL);
}

void
guard_note_roster(const Roster *roster)
{
	for (struct analyst *each = analysts; each < analysts + COUNT(analysts); each++) {
		each->pid = 0;
		for (size_t i = 0; i < roster->n_processes; i++)
			if (strcmp(roster->processes[i]->role, role_names[each->role]) == 0)
				each->pid = (pid_t)roster->processes[i]->pid;
	}
}

void
guard_clear_way(void)
{
	int index = open(WIRE_DATABASE "-shm", O_RDONLY | O_CLOEXEC);

	if (index < 0)
		return;
	if (files_locker(index, WALFILE_LOCK_WRITE, WRITER_LOCKS) >= 0)
		for (size_t i = 0; i < COUNT(analysts); i++)
			role_evict(analysts[i].role);
	close(index);
}

void
guard_setup(void)
{
	DB_QUERY(size, "PRAGMA page_size");
	DB_QUERY(interval, "PRAGMA wal_autocheckpoint");

	limit = budget_log();
	page_size = GREATER(db_number(&size, ""), 512);
	checkpoint_frames = db_number(&interval, "");
	retry = evtimer_new(role_loop, on_retry, NULL);
	sqlite3_wal_hook(db_handle, on_commit, NULL);
	sqlite3_busy_handler(db_handle, on_busy, NULL);
}
