#include "daemon/analyst/history/query.h"

#include <stdarg.h>

#include "daemon/store/statements.h"

sqlite3_stmt *
query_start(struct query *query, const char *sql, const char *types, ...)
{
	sqlite3_stmt *row = NULL;
	va_list values;

	if (query->code == SQLITE_OK)
		query->code = statements_find(query->db, sql, &row);
	va_start(values, types);
	for (int i = 0; row != NULL && types[i] != '\0'; i++) {
		if (types[i] == 'i')
			sqlite3_bind_int64(row, i + 1, va_arg(values, int64_t));
		else
			sqlite3_bind_text(row, i + 1, va_arg(values, char *), -1, SQLITE_STATIC);
	}
	va_end(values);
	return row;
}

bool
query_row(struct query *query, sqlite3_stmt *row)
{
	if (query->code == SQLITE_OK && sqlite3_step(row) == SQLITE_ROW)
		return true;
	query_stop(query, row);
	return false;
}

void
query_stop(struct query *query, sqlite3_stmt *row)
{
	int code = sqlite3_reset(row);

	if (query->code == SQLITE_OK)
		query->code = code;
}

const char *
query_peek(sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);

	return text != NULL ? text : "";
}

char *
query_text(struct query *query, sqlite3_stmt *row, int column)
{
	return arena_strdup(query->arena, query_peek(row, column));
}

void *
query_unpack(
    struct arena *arena, sqlite3_stmt *row, int column, const ProtobufCMessageDescriptor *type)
{
	const void *body = sqlite3_column_blob(row, column);

	return arena_unpack(arena, type, body, (size_t)sqlite3_column_bytes(row, column));
}

int64_t
query_number(struct query *query, sqlite3_stmt *row)
{
	int64_t number = 0;

	while (query_row(query, row))
		number = sqlite3_column_int64(row, 0);
	return number;
}
