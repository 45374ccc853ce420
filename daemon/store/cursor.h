/* Reads a pipeline's attempts and then its steps, whether they are rows or a record. */
#pragma once

#include "daemon/store/record.h"

/* Set `db`, and zero the rest. After a failure it gives no more rows. See statements_close(). */
struct cursor {
	sqlite3 *db;
	int code;
	int64_t pipeline;
	bool has_record;
	sqlite3_stmt *of_record, *of_rows[RECORD_TABLES];
	struct record_reader reader;
};

/* It holds a snapshot of the database until the next call, or until it is closed. */
void cursor_seek(struct cursor *, int64_t pipeline);
/* The same for a record that the caller has read. */
void cursor_take(struct cursor *, const void *record, size_t size);
/* The next row's cells, which last until the one after it. NULL at the table's end, once. */
const struct record_cell *cursor_next(struct cursor *, enum record_table);
/* Returns an SQLite code. */
int cursor_close(struct cursor *);
