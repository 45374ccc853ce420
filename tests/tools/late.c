/*
 * usage: late DATABASE. For each line of Unix milliseconds, has the watcher of late jobs look as at
 * that time, stores its memos, and prints a line: what a webhook would be sent, if anything.
 */

#include <stdio.h>
#include <stdlib.h>

#include "daemon/analyst/notify/late.h"
#include "daemon/store/attempts_of.h"
#include "daemon/store/statements.h"

static void
store(struct check *check, const Memo *memo)
{
	sqlite3_stmt *row = query_start(&check->query,
	    "INSERT OR REPLACE INTO memos VALUES (?, 0, coalesce(?, x''))", "s", memo->key);

	sqlite3_bind_blob(row, 2, memo->body.data, (int)memo->body.len, SQLITE_STATIC);
	query_row(&check->query, row);
}

int
main(int argc, char **argv)
{
	Exporter webhook = EXPORTER__INIT, *exporters[] = {&webhook};
	Config config = CONFIG__INIT;
	sqlite3 *db;
	char line[32];
	int code = SQLITE_OK;

	if (argc != 2 || sqlite3_open(argv[1], &db) != SQLITE_OK)
		return 2;
	attempts_of_register(db);
	sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
	webhook.name = "notify.webhook";
	webhook.type = EXPORTER__TYPE__WEBHOOK;
	config.exporters = exporters;
	config.n_exporters = 1;
	config.active_timeout = MS_PER_DAY;
	while (code == SQLITE_OK && fgets(line, sizeof(line), stdin) != NULL) {
		struct arena arena = {0};
		struct check check;

		check_begin(&check, &arena, db, &config, strtoll(line, NULL, 10));
		late_check(&check);
		for (size_t i = 0; i < check.decided.n_memos; i++)
			store(&check, check.decided.memos[i]);
		for (size_t i = 0; i < check.decided.n_letters; i++) {
			ProtobufCBinaryData body = check.decided.letters[i]->body;

			for (size_t k = 0; k < body.len; k++)
				putchar(body.data[k] == '\n' ? ' ' : body.data[k]);
		}
		puts("");
		fflush(stdout);
		code = check.query.code;
		arena_free(&arena);
	}
	statements_close(db);
	return code;
}
