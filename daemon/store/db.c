#include "daemon/store/db.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base.h"
#include "common/log.h"
#include "common/model.h"
#include "daemon/store/record.h"
#include "daemon/store/statements.h"

sqlite3 *db_handle;

static struct db_query *prepared;
static int failure = SQLITE_OK;
static char failure_text[256];

static bool
succeeded(int code)
{
	if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
		return true;
	if (failure == SQLITE_OK) {
		int system = (code & 0xff) == SQLITE_IOERR || code == SQLITE_CANTOPEN
		    ? sqlite3_system_errno(db_handle)
		    : 0;

		failure = code & 0xff;
		snprintf(failure_text, sizeof(failure_text), "%s%s%s", sqlite3_errmsg(db_handle),
		    system ? ": " : "", system ? strerror(system) : "");
	}
	return false;
}

/* SQLite would resolve the whole path, which the ledger's user may not be able to walk. */
static int
keep_relative(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
	return snprintf(out, (size_t)size, "./%s", name) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

int
db_connect(const char *file, int flags, sqlite3 **handle)
{
	static sqlite3_vfs relative;

	if (relative.zName == NULL) {
		sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
		relative = *sqlite3_vfs_find(NULL);
		relative.zName = "relative";
		relative.xFullPathname = keep_relative;
		sqlite3_vfs_register(&relative, 0);
	}
	int code = sqlite3_open_v2(file, handle, flags | SQLITE_OPEN_NOMUTEX, relative.zName);
	if (code == SQLITE_OK)
		sqlite3_busy_timeout(*handle, 2000);
	return code;
}

int
db_open(void)
{
	/* The first two take effect only on a new file. FULL syncs the log at every commit. */
	static const char settings[] =
	    "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
	    "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;"
	    "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF; PRAGMA trusted_schema = OFF";

	if (succeeded(
		db_connect(WIRE_DATABASE, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &db_handle)))
		succeeded(sqlite3_exec(db_handle, settings, NULL, NULL, NULL));
	return db_commit();
}

void
db_close(void)
{
	for (; prepared != NULL; prepared = prepared->next)
		prepared->statement = NULL;
	statements_close(db_handle);
	db_handle = NULL;
}

bool
db_is_damage(int code)
{
	return code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

void
db_set_aside(void)
{
	static const char *const suffixes[] = {"-shm", "-wal", ""};
	char name[64];

	sqlite3_db_config(db_handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	db_close();
	snprintf(name, sizeof(name), DB_DAMAGED "%" PRId64, base_wall_ms());
	for (size_t i = 0; i < COUNT(suffixes); i++) {
		char from[sizeof(name)], to[sizeof(name) + 8];

		snprintf(from, sizeof(from), WIRE_DATABASE "%s", suffixes[i]);
		snprintf(to, sizeof(to), "%s%s", name, suffixes[i]);
		if (rename(from, to) < 0 && errno != ENOENT)
			log_fatal("cannot rename the damaged %s: %s", from, strerror(errno));
	}
	log_error(
	    "the database is damaged (%s); it is kept in state_dir as %s, and a new one begins",
	    failure_text, name);
}

/* No id is 0. A number is stored as one, and any other id as bytes, which SQLite never converts. */
static int
bind_id(sqlite3_stmt *statement, int index, const char *id)
{
	int64_t number = model_id_number(id);

	return number != 0 || id[0] == '\0'
	    ? sqlite3_bind_int64(statement, index, number)
	    : sqlite3_bind_blob64(statement, index, id, strlen(id), SQLITE_STATIC);
}

static sqlite3_stmt *
bind(struct db_query *query, const char *types, va_list args)
{
	if (failure != SQLITE_OK)
		return NULL;
	if (query->statement == NULL) {
		if (!succeeded(sqlite3_prepare_v3(db_handle, query->sql, -1,
			SQLITE_PREPARE_PERSISTENT, &query->statement, NULL)))
			return NULL;
		query->next = prepared;
		prepared = query;
	}
	for (int i = 0; types[i] != '\0'; i++) {
		if (types[i] == 'i') {
			succeeded(
			    sqlite3_bind_int64(query->statement, i + 1, va_arg(args, int64_t)));
		} else if (types[i] == 'd') {
			succeeded(bind_id(query->statement, i + 1, va_arg(args, const char *)));
		} else if (types[i] == 'r') {
			succeeded(record_bind(
			    query->statement, i + 1, va_arg(args, const struct record_row *)));
		} else if (types[i] == 's') {
			succeeded(sqlite3_bind_text(query->statement, i + 1,
			    va_arg(args, const char *), -1, SQLITE_STATIC));
		} else {
			ProtobufCBinaryData blob = va_arg(args, ProtobufCBinaryData);

			succeeded(sqlite3_bind_blob64(query->statement, i + 1,
			    blob.len > 0 ? blob.data : NULL, blob.len, SQLITE_STATIC));
		}
	}
	return failure == SQLITE_OK ? query->statement : NULL;
}

sqlite3_stmt *
db_select(struct db_query *query, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	sqlite3_stmt *statement = bind(query, types, args);
	va_end(args);
	return statement;
}

bool
db_row(sqlite3_stmt *statement)
{
	if (statement == NULL)
		return false;
	int code = sqlite3_step(statement);
	if (code == SQLITE_ROW)
		return true;
	succeeded(code);
	sqlite3_reset(statement);
	return false;
}

void
db_done(sqlite3_stmt *statement)
{
	sqlite3_reset(statement);
}

int64_t
db_number(struct db_query *query, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	sqlite3_stmt *statement = bind(query, types, args);
	va_end(args);
	int64_t number = db_row(statement) ? sqlite3_column_int64(statement, 0) : 0;
	db_done(statement);
	return number;
}

void
db_begin(void)
{
	DB_QUERY(query, "BEGIN IMMEDIATE");

	if (sqlite3_get_autocommit(db_handle))
		db_number(&query, "");
}

int
db_write(struct db_query *query, const char *types, ...)
{
	va_list args;

	db_begin();
	va_start(args, types);
	sqlite3_stmt *statement = bind(query, types, args);
	va_end(args);
	while (db_row(statement))
		continue;
	return failure == SQLITE_OK ? sqlite3_changes(db_handle) : 0;
}

void
db_script(const char *sql)
{
	db_begin();
	if (failure == SQLITE_OK)
		succeeded(sqlite3_exec(db_handle, sql, NULL, NULL, NULL));
}

char *
db_text(struct arena *arena, sqlite3_stmt *statement, int column)
{
	const char *text = (const char *)sqlite3_column_text(statement, column);

	return arena_strdup(arena, text != NULL ? text : "");
}

char *
db_id(struct arena *arena, sqlite3_stmt *statement, int column)
{
	if (sqlite3_column_type(statement, column) != SQLITE_BLOB &&
	    sqlite3_column_int64(statement, column) == 0)
		return "";
	return db_text(arena, statement, column);
}

ProtobufCBinaryData
db_blob(struct arena *arena, sqlite3_stmt *statement, int column)
{
	const void *data = sqlite3_column_blob(statement, column);
	size_t size = (size_t)sqlite3_column_bytes(statement, column);

	return (ProtobufCBinaryData){size, arena_copy(arena, data, size)};
}

bool
db_uncommitted(void)
{
	return failure != SQLITE_OK || !sqlite3_get_autocommit(db_handle);
}

bool
db_failed(void)
{
	return failure != SQLITE_OK;
}

void
db_fail(int code, const char *why)
{
	if (failure == SQLITE_OK) {
		failure = code;
		snprintf(failure_text, sizeof(failure_text), "%s", why);
	}
}

int
db_commit(void)
{
	DB_QUERY(query, "COMMIT");

	if (failure == SQLITE_OK && db_uncommitted())
		db_number(&query, "");
	int code = failure;
	failure = SQLITE_OK;
	if (db_handle != NULL && db_uncommitted())
		sqlite3_exec(db_handle, "ROLLBACK", NULL, NULL, NULL);
	return code;
}

const char *
db_error(void)
{
	return failure_text;
}
