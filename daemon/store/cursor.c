#include "daemon/store/cursor.h"

#include <stdlib.h>

#include "daemon/store/statements.h"

/* `*running` is NULL before the first row, and after the last. */
static bool
step(struct cursor *cursor, sqlite3_stmt **running, const char *sql)
{
	if (cursor->code != SQLITE_OK)
		return false;
	if (*running == NULL) {
		if ((cursor->code = statements_find(cursor->db, sql, running)) != SQLITE_OK)
			return false;
		sqlite3_bind_int64(*running, 1, cursor->pipeline);
	}
	if (sqlite3_step(*running) == SQLITE_ROW)
		return true;
	cursor->code = sqlite3_reset(*running);
	*running = NULL;
	return false;
}

static void
stop(struct cursor *cursor)
{
	for (size_t i = 0; i < RECORD_TABLES; i++) {
		sqlite3_reset(cursor->of_rows[i]);
		cursor->of_rows[i] = NULL;
	}
	sqlite3_reset(cursor->of_record);
	cursor->of_record = NULL;
}

void
cursor_seek(struct cursor *cursor, int64_t pipeline)
{
	stop(cursor);
	cursor->pipeline = pipeline;

	const void *record =
	    step(cursor, &cursor->of_record, "SELECT record FROM pipelines WHERE key = ?")
	    ? sqlite3_column_blob(cursor->of_record, 0)
	    : NULL;

	if ((cursor->has_record = record != NULL))
		record_begin(
		    &cursor->reader, record, (size_t)sqlite3_column_bytes(cursor->of_record, 0));
}

void
cursor_take(struct cursor *cursor, const void *record, size_t size)
{
	cursor->has_record = cursor->code == SQLITE_OK;
	record_begin(&cursor->reader, record, size);
}

const struct record_cell *
cursor_next(struct cursor *cursor, enum record_table table)
{
	static const char *const queries[RECORD_TABLES] = {RECORD_ATTEMPTS_OF, RECORD_STEPS_OF};
	struct record_reader *reader = &cursor->reader;

	if (cursor->has_record) {
		if (record_next(reader, table))
			return reader->row.cells;
		cursor->code = reader->is_damaged ? SQLITE_CORRUPT : SQLITE_OK;
	} else if (step(cursor, &cursor->of_rows[table], queries[table])) {
		record_take(&reader->row, table, cursor->of_rows[table]);
		return reader->row.cells;
	}
	return NULL;
}

int
cursor_close(struct cursor *cursor)
{
	stop(cursor);
	free(cursor->reader.texts);
	return cursor->code;
}
