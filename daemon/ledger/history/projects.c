#include "daemon/ledger/history/projects.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define FORMER_PATHS_MAX "4096" /* characters; the oldest are dropped */

struct stored {
	int64_t key, named, heard;
	bool differs, changes_hands;
};

static bool
column_is(sqlite3_stmt *row, int column, const char *text)
{
	const char *stored = (const char *)sqlite3_column_text(row, column);

	return text[0] == '\0' || (stored != NULL && model_same(stored, text));
}

static struct stored
find(const char *instance, const char *id, const Project *project, const char *receiver)
{
	DB_QUERY(query,
	    "SELECT key, named, heard, path, url, default_branch, repository, provider, receiver "
	    "FROM projects WHERE instance = ? AND id = ?");
	sqlite3_stmt *row = db_select(&query, "sd", instance, id);

	if (!db_row(row))
		return (struct stored){0};
	struct stored stored = {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
	    sqlite3_column_int64(row, 2),
	    !column_is(row, 3, project->path) || !column_is(row, 4, project->url) ||
		!column_is(row, 5, project->default_branch) ||
		!column_is(row, 6, project->repository) || !column_is(row, 7, project->provider),
	    !column_is(row, 8, receiver)};

	db_done(row);
	return stored;
}

static void
describe(int64_t key, const Project *project, int64_t as_of)
{
	DB_QUERY(query,
	    "UPDATE projects SET path = ?1, url = ?2, default_branch = iif(?3 = '', "
	    "default_branch, ?3), named = ?4,"
	    " repository = iif(?6 = '', repository, ?6), provider = iif(?6 = '', provider, ?7),"
	    " former_paths = iif(path = ?1, former_paths, substr(former_paths || path || x'1f', "
	    "-" FORMER_PATHS_MAX ")) WHERE key = ?5");

	db_write(&query, "sssiiss", project->path, project->url, project->default_branch, as_of,
	    key, project->repository, project->provider);
}

char *
projects_default_branch(struct arena *arena, const char *instance, const char *id)
{
	DB_QUERY(query, "SELECT default_branch FROM projects WHERE instance = ? AND id = ?");
	sqlite3_stmt *row = db_select(&query, "sd", instance, id);

	if (!db_row(row))
		return "";
	char *branch = db_text(arena, row, 0);

	db_done(row);
	return branch;
}

int64_t
projects_note(const char *instance, const Project *project, const char *receiver, int64_t as_of)
{
	DB_QUERY(insert,
	    "INSERT INTO projects (instance, id, system, path, url, default_branch, named, heard, "
	    "repository, provider, receiver) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
	DB_QUERY(hand_over, "UPDATE projects SET receiver = ?, system = ? WHERE key = ?");
	DB_QUERY(touch, "UPDATE projects SET heard = ? WHERE key = ?");
	struct arena arena = {0};
	/* The oldest payloads have no id, so the path is used. */
	const char *id =
	    project->id[0] != '\0' ? project->id : arena_printf(&arena, "/%s", project->path);
	struct stored stored = find(instance, id, project, receiver);
	int64_t now = clock_stamp();

	as_of = LESSER(as_of, now);
	if (stored.key == 0) {
		db_write(&insert, "sdisssiisss", instance, id, (int64_t)project->system,
		    project->path, project->url, project->default_branch, as_of, now,
		    project->repository, project->provider, receiver);
		stored.key = sqlite3_last_insert_rowid(db_handle);
	} else {
		if (stored.changes_hands)
			db_write(&hand_over, "sii", receiver, (int64_t)project->system, stored.key);
		if (stored.differs && as_of != 0 && as_of >= stored.named)
			describe(stored.key, project, as_of);
		if (now - stored.heard > MS_PER_DAY)
			db_write(&touch, "ii", now, stored.key);
	}
	arena_free(&arena);
	return stored.key;
}

void
projects_correct(const char *instance, const Project *project)
{
	struct stored stored = find(instance, project->id, project, "");

	if (stored.differs)
		describe(stored.key, project, stored.named);
}

bool
projects_is_valid(const Project *project)
{
	return project != NULL && (project->id[0] == '\0' || model_is_id(project->id)) &&
	    strlen(project->path) <= MODEL_NAME_MAX &&
	    project__get_packed_size(project) <= WIRE_SMALL;
}
