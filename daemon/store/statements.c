#include "daemon/store/statements.h"

#include <string.h>

int
statements_find(sqlite3 *db, const char *sql, sqlite3_stmt **found)
{
	for (*found = NULL; (*found = sqlite3_next_stmt(db, *found)) != NULL;)
		if (!sqlite3_stmt_busy(*found) && strcmp(sqlite3_sql(*found), sql) == 0)
			return SQLITE_OK;
	return sqlite3_prepare_v2(db, sql, -1, found, NULL);
}

void
statements_close(sqlite3 *db)
{
	for (sqlite3_stmt *each; db != NULL && (each = sqlite3_next_stmt(db, NULL)) != NULL;)
		sqlite3_finalize(each);
	sqlite3_close(db);
}
