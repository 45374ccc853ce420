/*
 * The SQLite connection and its one open transaction. Errors stick: after the first, every
 * statement does nothing until db_commit() reports it, so callers need not check each one.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/wire.h"

#define DB_DAMAGED WIRE_DATABASE ".damaged-"

/* A statement that is prepared at first use. Give it static storage. */
struct db_query {
	const char *sql;
	sqlite3_stmt *statement;
	struct db_query *next; /* among those prepared */
};

extern sqlite3 *db_handle;

/* Opens the database in the working directory. Returns an SQLite code. */
int db_open(void);
void db_close(void);

/* A plain connection to a file of the working directory. Returns an SQLite code. */
int db_connect(const char *file, int flags, sqlite3 **);

/* Closes a damaged database, renames its files, which are left as they are, and logs that. */
void db_set_aside(void);
bool db_is_damage(int code);

/*
 * `types` has a letter per parameter: i int64_t, s string, d id, b ProtobufCBinaryData (NULL if
 * empty). The last may be r, a struct record_row *, with a parameter for each column. Strings and
 * bytes must outlive the rows. Read with db_row() until it returns false, or db_done().
 */
sqlite3_stmt *db_select(struct db_query *, const char *types, ...);
bool db_row(sqlite3_stmt *);
void db_done(sqlite3_stmt *);

/* The first column of the first row, or 0. */
int64_t db_number(struct db_query *, const char *types, ...);

void db_begin(void);
/* Opens the transaction if need be. Returns the number of rows changed. */
int db_write(struct db_query *, const char *types, ...);
void db_script(const char *sql);

char *db_text(struct arena *, sqlite3_stmt *, int column);
char *db_id(struct arena *, sqlite3_stmt *, int column);
ProtobufCBinaryData db_blob(struct arena *, sqlite3_stmt *, int column);

/* Whether anything read or written so far still awaits db_commit(). */
bool db_uncommitted(void);
bool db_failed(void);
/* Fails as a statement would. */
void db_fail(int code, const char *why);

/* Commits and syncs, or rolls back. Returns an SQLite code; db_error() describes a failure. */
int db_commit(void);
const char *db_error(void);

#define DB_QUERY(name, text) static struct db_query name = {text}
