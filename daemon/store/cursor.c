#include "daemon/store/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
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

/* The rest is attempts_of(), which SQLite calls an eponymous virtual table. */

struct function {
	sqlite3_vtab base;
	sqlite3 *db;
};

struct call {
	sqlite3_vtab_cursor base;
	struct cursor cursor;
	const struct record_cell *cells;
};

static int
function_connect(
    sqlite3 *db, void *unused, int argc, const char *const *argv, sqlite3_vtab **out, char **error)
{
	/* With its type, an id compares to a text as it does in the table. */
	int code = sqlite3_declare_vtab(
	    db, "CREATE TABLE x (id INTEGER, " RECORD_ATTEMPT_FACTS ", argument HIDDEN)");

	if (code == SQLITE_OK) {
		struct function *function = base_calloc(1, sizeof(*function));

		function->db = db;
		*out = &function->base;
	}
	return code;
}

static int
function_disconnect(sqlite3_vtab *function)
{
	free(function);
	return SQLITE_OK;
}

static int
function_plan(sqlite3_vtab *function, sqlite3_index_info *plan)
{
	for (int i = 0; i < plan->nConstraint; i++) {
		if (plan->aConstraint[i].iColumn == RECORD_COLUMNS && plan->aConstraint[i].usable) {
			plan->aConstraintUsage[i] =
			    (struct sqlite3_index_constraint_usage){1, true};
			plan->estimatedCost = 20;
			return SQLITE_OK;
		}
	}
	return SQLITE_CONSTRAINT;
}

static int
call_open(sqlite3_vtab *function, sqlite3_vtab_cursor **out)
{
	struct call *call = base_calloc(1, sizeof(*call));

	call->cursor.db = ((struct function *)function)->db;
	*out = &call->base;
	return SQLITE_OK;
}

static int
call_close(sqlite3_vtab_cursor *call)
{
	cursor_close(&((struct call *)call)->cursor);
	free(call);
	return SQLITE_OK;
}

static int
call_next(sqlite3_vtab_cursor *base)
{
	struct call *call = (struct call *)base;

	call->cells = cursor_next(&call->cursor, RECORD_ATTEMPTS);
	return call->cursor.code;
}

static int
call_begin(sqlite3_vtab_cursor *call, int plan, const char *text, int argc, sqlite3_value **argv)
{
	cursor_seek(&((struct call *)call)->cursor, sqlite3_value_int64(argv[0]));
	return call_next(call);
}

static int
call_has_ended(sqlite3_vtab_cursor *call)
{
	return ((struct call *)call)->cells == NULL;
}

/* Neither `detail` nor the argument is given: both are NULL. */
static int
call_column(sqlite3_vtab_cursor *call, sqlite3_context *result, int column)
{
	if (column >= RECORD_DETAIL)
		return SQLITE_OK;

	struct record_cell cell = ((struct call *)call)->cells[column];

	if (record_types[RECORD_ATTEMPTS][column] == 's')
		sqlite3_result_text(result, cell.text, -1, SQLITE_TRANSIENT);
	else if (cell.text != NULL)
		sqlite3_result_blob64(result, cell.text, strlen(cell.text), SQLITE_TRANSIENT);
	else
		sqlite3_result_int64(result, cell.number);
	return SQLITE_OK;
}

static int
call_rowid(sqlite3_vtab_cursor *call, sqlite3_int64 *rowid)
{
	return SQLITE_MISUSE;
}

int
cursor_add_function(sqlite3 *db)
{
	static const sqlite3_module module = {.xConnect = function_connect,
	    .xBestIndex = function_plan,
	    .xDisconnect = function_disconnect,
	    .xOpen = call_open,
	    .xClose = call_close,
	    .xFilter = call_begin,
	    .xNext = call_next,
	    .xEof = call_has_ended,
	    .xColumn = call_column,
	    .xRowid = call_rowid};

	return sqlite3_create_module(db, "attempts_of", &module, NULL);
}
