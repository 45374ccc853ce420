#include "daemon/analyst/findings/save.h"

#include <string.h>

#include "daemon/analyst/causes/runners/shortage.h"
#include "daemon/analyst/findings/share.h"

#define WHOLE_MAX (64 * 1024) /* bytes of a finding that is stored with its charges */
#define RESULTS_STEP (4 * MIB) /* in one commit, which webhooks wait for */

static uint64_t offered, stored; /* versions of the list */

/* What the gauge shows. */
static Finding
labels_of(const Finding *finding)
{
	Finding labels = FINDING__INIT;

	labels.id = finding->id;
	labels.cause = finding->cause;
	labels.server = finding->server;
	labels.repo = finding->repo;
	labels.job = finding->job;
	labels.time = finding->time;
	labels.wait = finding->wait;
	return labels;
}

/*
 * A row is deleted with only one project, so this keeps only what ids.c needs, and no other name.
 */
static Finding
without_other_projects(const Finding *share)
{
	static Links no_links = LINKS__INIT;
	Finding kept = labels_of(share);

	kept.links = &no_links;
	kept.project = share->project;
	kept.part = share->part;
	kept.worse = share->worse;
	kept.ongoing = share->ongoing;
	kept.end = share->end;
	kept.is_outage = share->is_outage;
	kept.is_shared = share->is_shared;
	kept.came_after = share->came_after;
	kept.came_by = share->came_by;
	return kept;
}

/* Only a brief episode that the search may lose has to be shown from its row. */
static FindingRow *
row_of(struct arena *arena, const Listed *entry)
{
	const Finding *finding = entry->finding;
	Inquiry all = INQUIRY__INIT;
	const Finding *share = share_of_finding(arena, finding, &all);
	FindingRow *row = arena_message(arena, &finding_row__descriptor);
	Finding kept = share != NULL ? *share : *finding, labels = labels_of(&kept);
	Listed listed = *entry;

	kept.n_evidence = 0;
	if (entry->n_projects > 0 || (ids_is_of_runners(finding) && !shortage_is(finding)))
		kept = without_other_projects(&kept);
	else if (finding->worse && (finding->ongoing || entry->lost) &&
	    finding__get_packed_size(finding) <= WHOLE_MAX)
		kept = *finding;
	listed.finding = &kept;
	row->id = finding->id;
	row->project = kept.project;
	row->body = arena_pack(arena, &listed);
	if (share != NULL && finding->worse && finding->ongoing && !entry->lost)
		row->gauge = arena_pack(arena, &labels);
	return row;
}

static bool
column_is(sqlite3_stmt *row, int column, ProtobufCBinaryData bytes)
{
	const void *blob = sqlite3_column_blob(row, column);

	return (size_t)sqlite3_column_bytes(row, column) == bytes.len &&
	    (bytes.len == 0 || memcmp(blob, bytes.data, bytes.len) == 0);
}

static bool
is_stored(struct query *query, const FindingRow *wanted)
{
	sqlite3_stmt *row =
	    query_start(query, "SELECT gauge, body FROM findings WHERE id = ?", "s", wanted->id);
	bool same = false;

	while (query_row(query, row))
		same = column_is(row, 0, wanted->gauge) && column_is(row, 1, wanted->body);
	return same;
}

static void
write_row(struct check *check, const FindingRow *row)
{
	struct arena *arena = check->query.arena;

	ARENA_PUSH(
	    arena, check->decided.findings, check->decided.n_findings, arena_clone(arena, row));
}

/* Returns whether any row differs from its entry. */
static bool
write_list(struct check *check, struct entries entries)
{
	for (size_t i = 0; i < entries.count; i++) {
		struct arena scratch = {0};
		const FindingRow *wanted = row_of(&scratch, entries.items[i]);

		if (!is_stored(&check->query, wanted))
			write_row(check, wanted);
		arena_free(&scratch);
	}

	sqlite3_stmt *row = query_start(&check->query, "SELECT id FROM findings", "");

	while (query_row(&check->query, row)) {
		FindingRow removal = FINDING_ROW__INIT;

		removal.id = (char *)query_peek(row, 0);
		if (ids_find(entries, removal.id) == NULL)
			write_row(check, &removal);
	}
	return check->decided.n_findings > 0;
}

static void
write_result(struct check *check, const ProjectResult *result)
{
	struct arena *arena = check->query.arena;
	ResultRow *row = arena_message(arena, &result_row__descriptor);

	row->project = result->project;
	row->body = arena_pack(arena, result);
	ARENA_PUSH(arena, check->decided.results, check->decided.n_results, row);
}

/* Rows count as stored only once the database shows them, so a failed commit is retried. */
void
save_findings(struct check *check)
{
	if (!list_is_loaded())
		return;
	offered = list_version();
	if (stored != offered && !write_list(check, list_entries()) &&
	    check->query.code == SQLITE_OK)
		stored = offered;
	for (size_t bytes = 0; bytes < RESULTS_STEP && list_has_new_result();) {
		const ProjectResult *result = list_take_new_result();
		size_t size = project_result__get_packed_size(result);

		if (size <= RESULTS_STEP)
			write_result(check, result);
		bytes += size;
	}
}

bool
save_is_needed(void)
{
	return list_is_loaded() && (offered != list_version() || list_has_new_result());
}
