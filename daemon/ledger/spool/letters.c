#include "daemon/ledger/spool/letters.h"

#include <ctype.h>
#include <string.h>

#include "common/base.h"
#include "common/buf.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/ledger/spool/spool.h"
#include "daemon/store/columns.h"
#include "daemon/store/db.h"

#define LOOKAHEAD_MAX 128
#define LOOKAHEAD_BYTES (8 * MIB)

/* Around a reload, the analyst may know a destination that has just been removed. */
void
letters_append(const Letter *letter)
{
	const struct spool_queue *queue = spool_find(letter->queue);
	Record record = RECORD__INIT;
	struct buf body = {0};

	if (queue == NULL || queue->signal != SIGNAL__NOTICE)
		return;
	buf_add(&body, letter->body.data, letter->body.len);
	if (letter->n_projects > 0) {
		buf_add(&body, "\0", memchr(body.data, '\0', body.length) != NULL ? 1 : 2);
		buf_puts(&body, COLUMNS_SEPARATOR);
	}
	for (size_t i = 0; i < letter->n_projects; i++)
		buf_printf(&body, "%s" COLUMNS_SEPARATOR, letter->projects[i]);
	record.signal = SIGNAL__NOTICE;
	record.body = (ProtobufCBinaryData){body.length, (uint8_t *)body.data};
	record.spans = 1; /* so that a queue's counts are of notices */
	spool_append(&record, queue);
	buf_free(&body);
}

Record *
letters_next_independent(struct arena *arena, const struct spool_queue *queue, int64_t after)
{
	DB_QUERY(query,
	    "SELECT seq, body FROM spool WHERE seq > ? AND seq <= ? AND queue = ? ORDER BY seq");
	int64_t last =
	    spool_measure(queue->id, queue->done, spool_head(queue), LOOKAHEAD_BYTES).last;
	sqlite3_stmt *row = db_select(&query, "iii", queue->done, last, queue->id);
	const char *findings[LOOKAHEAD_MAX];
	Record *record = NULL;

	for (size_t n = 0; n < LOOKAHEAD_MAX && record == NULL && db_row(row); n++) {
		const char *body = (const char *)sqlite3_column_text(row, 1);
		bool has_notes =
		    body != NULL && strlen(body) < (size_t)sqlite3_column_bytes(row, 1);
		bool may_go = sqlite3_column_int64(row, 0) > after;

		findings[n] = arena_printf(arena, "%s", has_notes ? body + strlen(body) + 1 : "");
		for (size_t i = 0; i < n && findings[n][0] != '\0'; i++)
			may_go &= strcmp(findings[i], findings[n]) != 0;
		if (may_go) {
			record = arena_message(arena, &record__descriptor);
			record->seq = sqlite3_column_int64(row, 0);
			record->spans = 1;
			record->body = db_blob(arena, row, 1);
		}
	}
	db_done(row);
	return record;
}

static bool
continues_name(char c)
{
	return isalnum((unsigned char)c) || c == '-' || c == '_';
}

static bool
text_names(const char *text, const char *path)
{
	for (const char *at = text; (at = strstr(at, path)) != NULL; at++)
		if ((at == text || !continues_name(at[-1])) && !continues_name(at[strlen(path)]))
			return true;
	return false;
}

/*
 * `record` has a NUL after its end. One from format 3 lists no projects, so its text is searched.
 */
static bool
names(struct arena *arena, const char *record, size_t size, const char *server, const char *path)
{
	size_t at = strlen(record) + 1;

	if (at < size)
		at += strlen(record + at) + 1;
	if (at >= size)
		return text_names(record, path);
	return strstr(record + at,
		   arena_printf(
		       arena, COLUMNS_SEPARATOR "%s/%s" COLUMNS_SEPARATOR, server, path)) != NULL;
}

bool
letters_withdraw(const char *server, char *const *paths, size_t count, int64_t *after)
{
	DB_QUERY(
	    next, "SELECT seq, body FROM spool WHERE seq > max(?, ? << 56) ORDER BY seq LIMIT 1");
	int64_t bytes = 0;

	for (int seen = 0; seen < SPOOL_STEP_RECORDS && bytes < budget_step(); seen++) {
		sqlite3_stmt *row = db_select(&next, "ii", *after, (int64_t)SIGNAL__NOTICE);
		struct arena arena = {0};
		bool named = false;

		if (!db_row(row))
			return false;

		const char *record = (const char *)sqlite3_column_text(row, 1);
		int size = sqlite3_column_bytes(row, 1);

		*after = sqlite3_column_int64(row, 0);
		bytes += size;
		for (size_t i = 0; i < count && record != NULL && !named; i++)
			named = names(&arena, record, (size_t)size, server, paths[i]);
		db_done(row);
		arena_free(&arena);
		if (named)
			spool_withdraw(*after, SPOOL_DROPPED);
	}
	return true;
}
