/*
 * relive DATABASE FROM EVERY: lets a ledger's pipelines arrive again in the order of their ends.
 * From the FROMth on, every EVERYth is followed by a check for findings. Prints the number of
 * pipelines so far, a tab and the body for each notice to a webhook. The database is not changed.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/analyst/notify/news.h"
#include "daemon/store/attempts_of.h"
#include "daemon/store/db.h"
#include "daemon/store/statements.h"

#define MIN_WAIT_MS (30 * 60 * 1000)

static sqlite3 *db;

static void
insist(int code)
{
	if (code != SQLITE_OK)
		errx(1, "%s: %s", sqlite3_errstr(code), sqlite3_errmsg(db));
}

static void
copy_from(const char *path)
{
	sqlite3 *file;

	insist(db_connect(":memory:", SQLITE_OPEN_READWRITE, &db));
	insist(sqlite3_open_v2(path, &file, SQLITE_OPEN_READONLY, NULL));
	insist(sqlite3_exec(db, "PRAGMA page_size = 8192", NULL, NULL, NULL));

	sqlite3_backup *backup = sqlite3_backup_init(db, "main", file, "main");

	sqlite3_backup_step(backup, -1);
	insist(sqlite3_backup_finish(backup));
	attempts_of_register(db);
	sqlite3_close(file);
}

static void
store(struct query *query, const Memo *memo)
{
	sqlite3_stmt *row = memo->body.len > 0
	    ? query_start(
		  query, "REPLACE INTO memos VALUES (?, ?, ?)", "si", memo->key, memo->project)
	    : query_start(query, "DELETE FROM memos WHERE key = ?", "s", memo->key);

	if (memo->body.len > 0)
		sqlite3_bind_blob64(row, 3, memo->body.data, memo->body.len, SQLITE_STATIC);
	query_row(query, row);
}

/* False once all have arrived. */
static bool
arrive(const Config *config, int64_t number, bool checks)
{
	struct arena arena = {0};
	struct query query = {&arena, db};
	struct check check;
	int64_t now = 0;
	sqlite3_stmt *row = query_start(&query,
	    "INSERT INTO pipelines SELECT * FROM later WHERE rowid = ? RETURNING arrived", "i",
	    number);

	while (query_row(&query, row))
		now = sqlite3_column_int64(row, 0);
	if (now != 0 && checks) {
		check_begin(&check, &arena, db, config, now);
		news_check(&check);
		insist(check.query.code);
		for (size_t i = 0; i < check.decided.n_memos; i++)
			store(&query, check.decided.memos[i]);
		for (size_t i = 0; i < check.decided.n_letters; i++) {
			ProtobufCBinaryData body = check.decided.letters[i]->body;

			printf("%" PRId64 "\t", number);
			for (size_t k = 0; k < body.len && body.data[k] != 0; k++)
				putchar(body.data[k] == '\n' ? ' ' : body.data[k]);
			putchar('\n');
		}
	}
	insist(query.code);
	arena_free(&arena);
	return now != 0;
}

int
main(int argc, char **argv)
{
	Config config = CONFIG__INIT;
	Exporter webhook = EXPORTER__INIT, *exporters[] = {&webhook};

	if (argc != 4)
		errx(2, "usage: relive DATABASE FROM EVERY");

	int64_t from = strtoll(argv[2], NULL, 10), every = strtoll(argv[3], NULL, 10);

	webhook.name = "notify.webhook";
	webhook.type = EXPORTER__TYPE__WEBHOOK;
	config.exporters = exporters;
	config.n_exporters = 1;
	config.notify_min_wait = MIN_WAIT_MS;
	copy_from(argv[1]);
	insist(sqlite3_exec(db,
	    "UPDATE pipelines SET arrived = created + duration;"
	    "CREATE TABLE later AS SELECT * FROM pipelines ORDER BY arrived, key;"
	    "DELETE FROM pipelines; DELETE FROM memos; DELETE FROM findings; DELETE FROM results",
	    NULL, NULL, NULL));
	for (int64_t number = 1; arrive(&config, number, number >= from && number % every == 0);)
		number++;
	statements_close(db);
	return 0;
}
