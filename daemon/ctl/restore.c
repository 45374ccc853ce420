/*
 * restore: the backup is copied into the state directory and checked there. The old database is
 * checkpointed and hard-linked to a second name, and then one rename replaces it. So an
 * interruption leaves either database whole. The directory is locked throughout, and a daemon that
 * starts waits.
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"
#include "daemon/master/account.h"
#include "daemon/master/state.h"
#include "daemon/store/db.h"
#include "daemon/store/schema.h"

#define STAGED WIRE_DATABASE ".restoring"
#define REPLACED WIRE_DATABASE ".replaced-"
#define LOG "-wal"
#define INDEX "-shm"

static void
require(bool done, const char *what)
{
	if (!done)
		log_fatal("cannot %s: %s", what, strerror(errno));
}

static void
discard_staged(const char *why)
{
	unlink(STAGED LOG);
	unlink(STAGED INDEX);
	unlink(STAGED);
}

static void
on_signal(int number)
{
	discard_staged(NULL);
	signal(number, SIG_DFL);
	raise(number);
}

static int
open_backup(struct client *client, const char *path)
{
	int fd = open(path, O_RDONLY | O_NOCTTY);
	struct stat log;

	if (fd < 0)
		log_fatal("%s: %s", path, strerror(errno));
	if (stat(arena_printf(&client->arena, "%s" LOG, path), &log) == 0 && log.st_size > 0)
		log_fatal("%s is incomplete without %s" LOG "; join them first, by running "
			  "\"PRAGMA wal_checkpoint\" on it in sqlite3",
		    path, path);
	return fd;
}

/*
 * The ledger owns the folder, so root is dropped before using it. This also gives new files the
 * right owner.
 */
static void
enter(int dir)
{
	struct stat folder;

	require(fstat(dir, &folder) == 0 && fchdir(dir) == 0, "enter state_dir");
	if (folder.st_uid != 0)
		account_become(&(struct account){.uid = folder.st_uid, .gid = folder.st_gid});
	umask(077);
}

static int64_t
stage(int from, const char *path)
{
	static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	static char block[256 * KIB];
	int64_t size = 0;

	log_on_fatal(discard_staged);
	for (size_t i = 0; i < COUNT(endings); i++)
		if (signal(endings[i], on_signal) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	discard_staged(NULL); /* of a restore that was killed */

	int to = open(STAGED, O_WRONLY | O_CREAT | O_EXCL, 0600);

	require(to >= 0, "write in state_dir");
	for (ssize_t n; (n = read(from, block, sizeof(block))) != 0; size += n) {
		if (n < 0)
			log_fatal("%s: %s", path, strerror(errno));
		require(base_write_all(to, block, (size_t)n), "copy to state_dir");
	}
	require(fsync(to) == 0 && close(to) == 0, "copy to state_dir");
	return size;
}

/* Returns the statement at its first row. The caller finalizes it. */
static sqlite3_stmt *
first_row(sqlite3 *db, const char *path, const char *sql)
{
	sqlite3_stmt *row;

	if (sqlite3_prepare_v2(db, sql, -1, &row, NULL) != SQLITE_OK ||
	    sqlite3_step(row) != SQLITE_ROW)
		log_fatal(
		    "%s is damaged, or not a backup of pipetrace: %s", path, sqlite3_errmsg(db));
	return row;
}

static void
check_staged(const char *path, int64_t size)
{
	sqlite3 *db;

	if (db_connect(STAGED, SQLITE_OPEN_READWRITE, &db) != SQLITE_OK)
		log_fatal("cannot open the copy of %s: %s", path, sqlite3_errmsg(db));
	sqlite3_exec(
	    db, "PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY", NULL, NULL, NULL);

	sqlite3_stmt *row = first_row(db, path,
	    "SELECT user_version, page_count * page_size, (SELECT count(*) FROM meta WHERE name = "
	    "'epoch') FROM pragma_user_version, pragma_page_count, pragma_page_size");
	int format = sqlite3_column_int(row, 0);

	if (format < 1 || sqlite3_column_int(row, 2) == 0)
		log_fatal("%s is not a backup of pipetrace", path);
	if (format > SCHEMA_FORMAT)
		log_fatal("%s has format %d, from a newer pipetrace; this one reads up to %d", path,
		    format, SCHEMA_FORMAT);
	/* SQLite reads the missing part of a last page as zeros. */
	if (size < sqlite3_column_int64(row, 1))
		log_fatal("%s is damaged: its end is missing", path);
	sqlite3_finalize(row);

	row = first_row(
	    db, path, "SELECT replace(integrity_check, char(10), ' ') FROM pragma_integrity_check");
	if (strcmp((const char *)sqlite3_column_text(row, 0), "ok") != 0)
		log_fatal("%s is damaged: %s", path, sqlite3_column_text(row, 0));
	sqlite3_finalize(row);
	sqlite3_close(db);
}

/* The last connection to close removes the log. A damaged database keeps its own. */
static void
fold_log(void)
{
	sqlite3 *db;
	int code = db_connect(WIRE_DATABASE, SQLITE_OPEN_READWRITE, &db);

	if (code == SQLITE_OK)
		code = sqlite3_exec(db, "PRAGMA wal_checkpoint(TRUNCATE)", NULL, NULL, NULL);
	if (code != SQLITE_OK && !db_is_damage(code))
		log_fatal("cannot close the present database: %s", sqlite3_errmsg(db));
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, code != SQLITE_OK, NULL);
	sqlite3_close(db);
	if (code == SQLITE_OK && access(WIRE_DATABASE LOG, F_OK) == 0)
		log_fatal("another program has " WIRE_DATABASE " open; close it first");
}

/*
 * Returns the old database's new name, or NULL if there is none. No log is left under the old name.
 */
static const char *
keep_old(struct arena *arena, int dir)
{
	const char *name = arena_printf(arena, REPLACED "%" PRId64, base_wall_ms());
	bool exists = access(WIRE_DATABASE, F_OK) == 0;

	if (exists) {
		fold_log();
		require(link(WIRE_DATABASE, name) == 0, "keep the present database");
	}
	if (access(WIRE_DATABASE LOG, F_OK) == 0) {
		/* Neither database may ever be left with the wrong log, or without its own. */
		require(link(WIRE_DATABASE LOG, arena_printf(arena, "%s" LOG, name)) == 0 &&
			fsync(dir) == 0 && (!exists || unlink(WIRE_DATABASE) == 0) &&
			unlink(WIRE_DATABASE LOG) == 0,
		    "keep the present write-ahead log");
	}
	unlink(WIRE_DATABASE INDEX);
	require(fsync(dir) == 0, "sync state_dir");
	return exists ? name : NULL;
}

int
commands_restore(struct client *client, int argc, char *argv[])
{
	if (getopt(argc, argv, "") != -1 || optind + 1 != argc)
		commands_usage();

	const char *path = argv[optind], *state_dir = client_state_dir(client);
	int from = open_backup(client, path), dir = state_open_for_restore(state_dir);
	struct buf out = {0};
	sigset_t all;

	enter(dir);

	int64_t size = stage(from, path);

	check_staged(path, size);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL); /* what remains is brief */

	const char *old = keep_old(&client->arena, dir);

	require(rename(STAGED, WIRE_DATABASE) == 0 && fsync(dir) == 0, "put the backup in place");
	client_line(&out, "restored %s", text_size((double)size).text);
	if (old != NULL)
		client_line(&out, "the former database is kept as %s/%s", state_dir, old);
	client_print(&out);
	buf_free(&out);
	return 0;
}
