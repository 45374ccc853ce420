#include "daemon/ledger/history/namesakes.h"

#include "daemon/store/db.h"

#define TRACED " AND trace_id NOTNULL AND NOT quiet"

Namesakes *
namesakes_of(struct arena *arena, const char *instance, const char *root_id)
{
	/* A child may stop before any event of its root arrives. */
	DB_QUERY(query,
	    "SELECT instance = ?2, max(trace_id) FROM ("
	    "SELECT instance, trace_id FROM pipelines WHERE id = ?1 AND root_id IN (0, id)" TRACED
	    " UNION ALL SELECT instance, trace_id FROM pipelines INDEXED BY pipelines_by_root"
	    " WHERE root_id = ?1 AND root_id <> 0 AND root_id <> id" TRACED ") GROUP BY instance");
	Namesakes *found = arena_message(arena, &namesakes__descriptor);

	for (sqlite3_stmt *row = db_select(&query, "ds", root_id, instance); db_row(row);) {
		if (sqlite3_column_int(row, 0) != 0)
			found->own = db_blob(arena, row, 1);
		else
			ARENA_PUSH(arena, found->others, found->n_others, db_blob(arena, row, 1));
	}
	return found;
}

bool
namesakes_changed(const Commit *commit)
{
	if (commit->summary == NULL || commit->summary->trace_id.len == 0)
		return false;
	struct arena arena = {0};
	size_t count = namesakes_of(&arena, commit->instance, commit->root_id)->n_others;

	arena_free(&arena);
	return count != commit->namesakes;
}
