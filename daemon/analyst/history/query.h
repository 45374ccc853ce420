/* A run of queries. After the first failure, every query gives no rows. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "common/arena.h"

struct query {
	struct arena *arena;
	sqlite3 *db;
	int code;
};

/*
 * `types` has an "i" for each int64_t that follows, and an "s" for each text. The connection keeps
 * each statement prepared, so running one again is cheap.
 */
sqlite3_stmt *query_start(struct query *, const char *sql, const char *types, ...);
/* Every statement must be read to its end, or stopped. */
bool query_row(struct query *, sqlite3_stmt *);
void query_stop(struct query *, sqlite3_stmt *);
/* "" for NULL. It is valid until the next row. */
const char *query_peek(sqlite3_stmt *, int column);
/* The same, copied to the arena. */
char *query_text(struct query *, sqlite3_stmt *, int column);
/* NULL if the column holds no such message. */
void *query_unpack(struct arena *, sqlite3_stmt *, int column, const ProtobufCMessageDescriptor *);
/* The first column of a statement's last row, or 0. */
int64_t query_number(struct query *, sqlite3_stmt *);
