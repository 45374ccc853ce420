#include "daemon/analyst/findings/rows.h"

#include "common/cause.h"
#include "common/model.h"
#include "daemon/analyst/history/settings.h"

static bool
are_whole(const Charges *charges)
{
	size_t count = charges->n_created;
	bool whole = charges->n_kind == count && charges->n_wait == count &&
	    charges->n_runner == count && charges->n_lost == count;

	for (size_t i = 0; whole && i < count; i++)
		whole = charges->kind[i] < charges->n_kinds &&
		    (unsigned)charges->kinds[charges->kind[i]]->origin <= RUN_ORIGIN__OTHER;
	return whole;
}

static bool
is_whole(const Finding *finding)
{
	bool whole = finding != NULL && finding->links != NULL && finding->cause < CAUSE_COUNT;

	for (size_t i = 0; whole && i < finding->n_charges; i++)
		whole = are_whole(finding->charges[i]);
	for (size_t i = 0; whole && i < finding->n_evidence; i++)
		whole = finding->evidence[i]->n_values == finding->evidence[i]->n_times &&
		    finding->evidence[i]->n_weights == finding->evidence[i]->n_times;
	return whole;
}

struct entries
rows_read_list(struct arena *arena, struct query *query)
{
	struct entries entries = {0};
	sqlite3_stmt *row = query_start(query, "SELECT body FROM findings ORDER BY id", "");

	while (query_row(query, row)) {
		Listed *entry = query_unpack(arena, row, 0, &listed__descriptor);

		if (entry != NULL && is_whole(entry->finding))
			ARENA_PUSH(arena, entries.items, entries.count, entry);
	}
	return entries;
}

ProjectResult *
rows_read_result(struct arena *arena, struct query *query, int64_t project, int64_t revision)
{
	sqlite3_stmt *row =
	    query_start(query, "SELECT body FROM results WHERE project = ?", "i", project);
	ProjectResult *result = NULL;

	while (query_row(query, row))
		result = query_unpack(arena, row, 0, &project_result__descriptor);

	bool usable = result != NULL && result->project == project &&
	    result->revision == revision && model_same(result->setting, settings_stamp());

	for (size_t i = 0; usable && i < result->n_findings; i++)
		usable = is_whole(result->findings[i]) && result->findings[i]->project == project;
	return usable ? result : NULL;
}
