/* scan DATABASE: steps through every row that a report reads, and fetches each column once. */
#include <inttypes.h>
#include <sqlite3.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base.h"

int
main(int argc, char *argv[])
{
	static const char *const queries[] = {
	    "SELECT * FROM pipelines", "SELECT * FROM attempts", "SELECT * FROM steps"};
	sqlite3 *db = NULL;
	int64_t sum = 0;

	if (argc != 2 ||
	    sqlite3_open_v2(argv[1], &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) !=
		SQLITE_OK)
		return 2;
	for (size_t i = 0; i < COUNT(queries); i++) {
		sqlite3_stmt *row;

		if (sqlite3_prepare_v2(db, queries[i], -1, &row, NULL) != SQLITE_OK)
			return 1;
		for (int columns = sqlite3_column_count(row); sqlite3_step(row) == SQLITE_ROW;)
			for (int k = 0; k < columns; k++)
				sum += sqlite3_column_type(row, k) == SQLITE_INTEGER
				    ? sqlite3_column_int64(row, k) & 1
				    : sqlite3_column_bytes(row, k);
		if (sqlite3_finalize(row) != SQLITE_OK)
			return 1;
	}
	printf("%" PRId64 "\n", sum);
	return sqlite3_close(db) != SQLITE_OK;
}
