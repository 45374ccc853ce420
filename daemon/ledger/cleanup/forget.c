#include "daemon/ledger/cleanup/forget.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"
#include "daemon/ledger/cleanup/retention.h"
#include "daemon/ledger/metrics/count.h"
#include "daemon/ledger/spool/letters.h"
#include "daemon/ledger/tasks/allowance.h"
#include "daemon/ledger/tasks/catchup.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/ledger/tests/old_tests.h"
#include "daemon/store/columns.h"
#include "daemon/store/db.h"

#define STEP_KEYS 4096
#define STEP_ATTEMPTS 20000

/* A project that was deleted and created again has two ids under one path. */
#define NAMED " FROM projects WHERE instance = ?1 AND path = ?2"

static void
count_some(Forgotten *answer, const Forget *request)
{
	DB_QUERY(next, "SELECT min(key) FROM pipelines WHERE key > ?");
	DB_QUERY(query,
	    "SELECT key, (SELECT count(*) FROM attempts_of(key) WHERE finished > 0),"
	    " (SELECT count(*) FROM attempts WHERE pipeline = key AND finished > 0 AND run = 0)"
	    " FROM pipelines WHERE key >= ?3 AND key < ?4 AND project IN (SELECT key" NAMED
	    ") ORDER BY key");
	int64_t first = db_number(&next, "i", request->after);

	if (first == 0)
		return;
	sqlite3_stmt *row =
	    db_select(&query, "ssii", answer->servers[0], request->path, first, first + STEP_KEYS);

	answer->more = true;
	answer->after = first + STEP_KEYS - 1;
	while (db_row(row)) {
		answer->pipelines++;
		answer->waiting += sqlite3_column_int64(row, 2);
		if ((answer->attempts += sqlite3_column_int64(row, 1)) > STEP_ATTEMPTS) {
			answer->after = sqlite3_column_int64(row, 0);
			db_done(row);
			break;
		}
	}
}

/* API tasks are canceled first, or they would load the history again. */
static bool
cancel_some(struct arena *arena, const char *server, const char *path)
{
	DB_QUERY(query, "SELECT id" NAMED);
	bool more = false;

	for (sqlite3_stmt *row = db_select(&query, "ss", server, path); db_row(row);) {
		const char *id = db_id(arena, row, 0);

		catchup_forget(server, id);
		more |= tasks_cancel_some(server, id);
	}
	return more;
}

static bool
drop_some_tests(const char *server, const char *path)
{
	DB_QUERY(query, "SELECT min(key)" NAMED " AND key > ?3");

	for (int64_t key = 0; (key = db_number(&query, "ssi", server, path, key)) != 0;)
		if (old_tests_drop_project(key))
			return true;
	return false;
}

static void
delete_some(struct arena *arena, Forgotten *answer, const Forget *request)
{
	DB_QUERY(keys, "SELECT 'project IN (' || group_concat(key) || ')'" NAMED);
	sqlite3_stmt *row = db_select(&keys, "ss", answer->servers[0], request->path);

	if (!db_row(row))
		return;
	const char *condition = db_text(arena, row, 0);

	db_done(row);
	answer->after = request->after;
	answer->more =
	    (request->after == 0 && cancel_some(arena, answer->servers[0], request->path)) ||
	    retention_erase_step(condition, &answer->after) ||
	    drop_some_tests(answer->servers[0], request->path);
}

/*
 * Series and notices use the path that the project had at the time. A former path is skipped if
 * another project has it now.
 */
static char **
paths_of(struct arena *arena, const char *server, char *latest, size_t *count)
{
	DB_QUERY(former, "SELECT group_concat(former_paths, '')" NAMED);
	DB_QUERY(is_taken, "SELECT 1" NAMED);
	sqlite3_stmt *row = db_select(&former, "ss", server, latest);
	char *rest = db_row(row) ? db_text(arena, row, 0) : NULL, **paths = NULL;

	db_done(row);
	*count = 0;
	ARENA_PUSH(arena, paths, *count, latest);
	for (char *path; (path = strsep(&rest, COLUMNS_SEPARATOR)) != NULL;)
		if (path[0] != '\0' && db_number(&is_taken, "ss", server, path) == 0)
			ARENA_PUSH(arena, paths, *count, path);
	return paths;
}

/* An unfinished backfill's subject ends with its server and its scope. */
static void
cancel_backfills(const char *server, const char *path)
{
	DB_QUERY(find,
	    "SELECT id FROM backfills, (SELECT ' ' || ? || ' ' || ? AS ending)"
	    " WHERE substr(subject, -length(ending)) = ending");
	DB_QUERY(remove, "DELETE FROM backfills WHERE id = ?");

	for (int64_t id; (id = db_number(&find, "ss", server, path)) != 0;) {
		tasks_cancel(id);
		db_write(&remove, "i", id);
	}
}

/* Steps and reports that arrived before any event of their job are identified only by the path. */
static void
drop_early(char *server, char *path)
{
	DB_QUERY(steps, "DELETE FROM pushed WHERE share = ?");
	DB_QUERY(tests, "DELETE FROM test_waiting WHERE share = ?");

	db_write(&steps, "i", allowance_share(0, server, path));
	db_write(&tests, "i", allowance_share(0, server, path));
}

/* This comes last, so that an interrupted command can be repeated. */
static void
delete_rest(const char *server, const char *path)
{
	static struct db_query deletions[] = {
	    {"DELETE FROM memos WHERE project IN (SELECT key" NAMED ")"},
	    {"DELETE FROM pushed WHERE share IN (SELECT key" NAMED ")"},
	    {"DELETE" NAMED},
	};
	/* A check that the analyst is running now may still name the project. */
	DB_QUERY(outdate_check,
	    "INSERT INTO meta VALUES ('memos', 1) ON CONFLICT DO UPDATE SET value = value + 1");

	for (size_t i = 0; i < COUNT(deletions); i++)
		db_write(&deletions[i], "ss", server, path);
	db_write(&outdate_check, "");
}

Forgotten *
forget_step(struct arena *arena, const Forget *request)
{
	DB_QUERY(servers,
	    "SELECT DISTINCT instance FROM projects WHERE path = ?1 AND ?2 IN ('', instance) ORDER "
	    "BY 1");
	Forgotten *answer = arena_message(arena, &forgotten__descriptor);

	for (sqlite3_stmt *row = db_select(&servers, "ss", request->path, request->server);
	     db_row(row);)
		ARENA_PUSH(arena, answer->servers, answer->n_servers, db_text(arena, row, 0));
	if (answer->n_servers != 1)
		return answer;
	if (request->deletes)
		delete_some(arena, answer, request);
	else
		count_some(answer, request);
	if (answer->more)
		return answer;

	char *server = answer->servers[0];
	size_t count;
	char **paths = paths_of(arena, server, request->path, &count);

	answer->notices_after = request->notices_after;
	answer->more =
	    request->deletes && letters_withdraw(server, paths, count, &answer->notices_after);
	if (answer->more)
		return answer;
	for (size_t i = 0; i < count; i++) {
		answer->series += (int64_t)count_of_project(server, paths[i], request->deletes);
		if (request->deletes) {
			cancel_backfills(server, paths[i]);
			drop_early(server, paths[i]);
		}
	}
	if (request->deletes)
		delete_rest(server, request->path);
	return answer;
}
