/*
 * usage: comment_check DATABASE <SCRIPT. Each line is SQL, or "check MILLISECONDS": then merge
 * requests are checked at that time, its memos are stored, and its remarks are printed, one to a
 * line.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/analyst/comments/comment_check.h"
#include "daemon/store/attempts_of.h"
#include "daemon/store/db.h"
#include "daemon/store/statements.h"

static void
print_remark(const Remark *remark)
{
	printf("%s\t%s\t%d\t%.0f", remark->merge_request, remark->pipeline_id, remark->gone,
	    remark->added_seconds);
	for (size_t i = 0; i < remark->n_causes; i++) {
		const RemarkCause *cause = remark->causes[i];

		printf("\t%d|%s|%s|%s|%.0f|%.0f", cause->kind, cause->job, cause->step,
		    cause->cache, cause->seconds, cause->usual_seconds);
	}
	putchar('\n');
}

static int
store_memo(sqlite3 *db, const Memo *memo)
{
	sqlite3_stmt *row;

	sqlite3_prepare_v2(db,
	    memo->body.len > 0 ? "REPLACE INTO memos VALUES (?, ?, ?)"
			       : "DELETE FROM memos WHERE key = ?",
	    -1, &row, NULL);
	sqlite3_bind_text(row, 1, memo->key, -1, SQLITE_STATIC);
	sqlite3_bind_int64(row, 2, memo->project);
	sqlite3_bind_blob(row, 3, memo->body.data, (int)memo->body.len, SQLITE_STATIC);
	sqlite3_step(row);
	return sqlite3_finalize(row);
}

static int
check_at(sqlite3 *db, int64_t now)
{
	Receiver receiver = RECEIVER__INIT, *receivers[] = {&receiver};
	Config config = CONFIG__INIT;
	struct arena arena = {0};
	struct check check;

	receiver.name = "gitlab";
	receiver.comments = true;
	receiver.comment_min_added = 120000;
	config.receivers = receivers;
	config.n_receivers = 1;
	check_begin(&check, &arena, db, &config, now);
	comment_check(&check);
	for (size_t i = 0; i < check.decided.n_memos && check.query.code == SQLITE_OK; i++)
		check.query.code = store_memo(db, check.decided.memos[i]);
	for (size_t i = 0; i < check.decided.n_remarks; i++)
		print_remark(check.decided.remarks[i]);
	arena_free(&arena);
	return check.query.code;
}

int
main(int argc, char **argv)
{
	sqlite3 *db = NULL;
	char *line = NULL;
	size_t size = 0;
	int code = argc == 2 ? db_connect(argv[1], SQLITE_OPEN_READWRITE, &db) : SQLITE_MISUSE;

	if (code == SQLITE_OK)
		code = attempts_of_register(db);
	while (code == SQLITE_OK && getline(&line, &size, stdin) > 0)
		code = strncmp(line, "check ", 6) == 0 ? check_at(db, strtoll(line + 6, NULL, 10))
						       : sqlite3_exec(db, line, NULL, NULL, NULL);
	if (code != SQLITE_OK)
		fprintf(
		    stderr, "comment_check: %s: %s\n", sqlite3_errstr(code), sqlite3_errmsg(db));
	free(line);
	statements_close(db);
	return code != SQLITE_OK;
}
