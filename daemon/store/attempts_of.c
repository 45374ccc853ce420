/* SQLite calls such a function an eponymous virtual table. */
#include "daemon/store/attempts_of.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "daemon/store/cursor.h"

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
attempts_of_register(sqlite3 *db)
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
