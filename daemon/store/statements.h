/* Prepared statements that their connection keeps, found again by their text. */
#pragma once

#include <sqlite3.h>

/* Gives one that is not running; step it before the next call. Returns an SQLite code. */
int statements_find(sqlite3 *, const char *sql, sqlite3_stmt **);
/* Closes a connection, or NULL, with all of its statements. */
void statements_close(sqlite3 *);
