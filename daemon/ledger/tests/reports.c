#include "daemon/ledger/tests/reports.h"

#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "daemon/ledger/history/packing.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/test_spans.h"
#include "daemon/ledger/tests/days.h"
#include "daemon/ledger/tests/names.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"
#include "daemon/store/test_tally.h"

#define REPORT_BYTES 4096
#define TEST_BYTES 40 /* in the queue and in a summary */
#define SECONDS_MAX 1e6F
#define EARLIER_MAX "64" /* reports of the same commit whose failures are checked */

/* The attempt that a report is about. */
struct place {
	int64_t project, pipeline;
	char *sha, *job;
};

/* A test of a report. */
struct entry {
	struct test_result result;
	uint32_t index;
	bool kept;
};

size_t
reports_size(const TestReport *report)
{
	return REPORT_BYTES + report->n_ids * TEST_BYTES + names_size(report);
}

/* False if the report does not count. */
static bool
find_place(struct arena *arena, const char *id, const TestReport *report, struct place *place)
{
	DB_QUERY(query,
	    "SELECT project, key, sha, a.name FROM pipelines p"
	    " CROSS JOIN attempts a ON a.pipeline = key WHERE p.id = ?1 AND instance = ?2"
	    " AND a.id = ?3 AND NOT EXISTS (SELECT 1 FROM test_reports WHERE pipeline = p.key"
	    " AND job = ?3 AND digest = ?4) AND ?5 = coalesce((SELECT from_api FROM test_reports"
	    " WHERE pipeline = p.key AND job = ?3 LIMIT 1), ?5)");
	DB_QUERY(pipeline, "SELECT key FROM pipelines WHERE id = ? AND instance = ?");

	packing_undo(db_number(&pipeline, "ds", id, report->instance));

	sqlite3_stmt *row = db_select(&query, "dsdbi", id, report->instance, report->job_id,
	    report->digest, (int64_t)report->from_api);

	if (!db_row(row))
		return false;
	*place = (struct place){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
	    db_text(arena, row, 2), db_text(arena, row, 3)};
	db_done(row);
	return true;
}

static int
by_id(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return x->result.id != y->result.id ? ORDER(x->result.id, y->result.id)
					    : ORDER(x->index, y->index);
}

static struct entry *
sorted_entries(struct arena *arena, const TestReport *report)
{
	struct entry *entries = ARENA_ARRAY(arena, struct entry, report->n_ids);

	for (uint32_t i = 0; i < report->n_ids; i++) {
		float seconds =
		    report->seconds[i] >= 0 ? fminf(report->seconds[i], SECONDS_MAX) : -1;
		uint8_t outcome = report->outcomes.data[i];

		entries[i] = (struct entry){
		    {report->ids[i], seconds, outcome}, i, outcome != TEST_OUTCOME__TEST_PASSED};
	}
	qsort(entries, report->n_ids, sizeof(*entries), by_id);
	return entries;
}

/* Of equal times the lower id wins, so that the same tests are kept in each run. */
static void
keep_slowest(struct entry *entries, size_t count)
{
	struct entry *slowest[TEST_TALLY_SLOWEST + 1];
	size_t found = 0;

	for (struct entry *entry = entries; entry < entries + count; entry++) {
		size_t at = found;

		if (entry->result.seconds < 0)
			continue;
		for (; at > 0 && slowest[at - 1]->result.seconds < entry->result.seconds; at--)
			slowest[at] = slowest[at - 1];
		slowest[at] = entry;
		found = LESSER(found + 1, (size_t)TEST_TALLY_SLOWEST);
	}
	for (size_t i = 0; i < found; i++)
		slowest[i]->kept = true;
}

static int
has_id(const void *id, const void *entry)
{
	return ORDER(*(const uint64_t *)id, ((const struct entry *)entry)->result.id);
}

/* A pass after a failure of the same commit is the evidence for a flake. */
static void
keep_recovered(const struct place *place, struct entry *entries, size_t count)
{
	DB_QUERY(query,
	    "SELECT results FROM test_reports WHERE project = ? AND sha = ?"
	    " ORDER BY key DESC LIMIT " EARLIER_MAX);

	for (sqlite3_stmt *row = db_select(&query, "is", place->project, place->sha);
	     db_row(row);) {
		struct test_blob blob = test_blob_of(row, 0);

		for (struct test_result earlier; test_result_unpack(&blob, &earlier);) {
			struct entry *entry = test_result_failed(&earlier)
			    ? bsearch(&earlier.id, entries, count, sizeof(*entries), has_id)
			    : NULL;

			if (entry != NULL)
				entry->kept = true;
		}
	}
}

/* Those that can be read at once come first. The order of ids is nearly that of the table. */
static uint32_t *
order_of_names(struct arena *arena, const struct entry *entries, size_t count)
{
	uint32_t *order = ARENA_ARRAY(arena, uint32_t, count), *next = order;

	for (size_t i = 0; i < count; i++)
		if (entries[i].kept)
			*next++ = entries[i].index;
	for (size_t i = 0; i < count; i++)
		if (!entries[i].kept)
			*next++ = entries[i].index;
	return order;
}

static void
write_report(const struct place *place, const TestReport *report, const struct entry *entries)
{
	DB_QUERY(query,
	    "INSERT INTO test_reports VALUES (NULL, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?)");
	int64_t counts[TEST_OUTCOME__TEST_FLAKY + 1] = {0};
	struct buf kept = {0}, all = {0};
	double seconds = 0;

	for (const struct entry *entry = entries; entry < entries + report->n_ids; entry++) {
		counts[entry->result.outcome]++;
		seconds += fmaxf(entry->result.seconds, 0);
		test_result_pack(&all, &entry->result);
		if (entry->kept)
			test_result_pack(&kept, &entry->result);
	}

	int64_t failed = counts[TEST_OUTCOME__TEST_FAILED] + counts[TEST_OUTCOME__TEST_ERROR];

	db_write(&query, "iidbiisiiiiib", place->project, place->pipeline, report->job_id,
	    report->digest, (int64_t)report->from_api, clock_stamp(), failed > 0 ? place->sha : "",
	    (int64_t)report->n_ids, failed, counts[TEST_OUTCOME__TEST_SKIPPED],
	    counts[TEST_OUTCOME__TEST_FLAKY], (int64_t)llround(seconds * 1000),
	    (ProtobufCBinaryData){kept.length, (uint8_t *)kept.data});
	if (all.length > 0)
		days_queue(sqlite3_last_insert_rowid(db_handle), place->pipeline, place->job, &all);
	capacity_charge(REPORT_BYTES + kept.length + all.length);
	buf_free(&kept);
	buf_free(&all);
}

void
reports_store(const char *pipeline_id, const TestReport *report)
{
	struct arena arena = {0};
	struct place place;

	if (find_place(&arena, pipeline_id, report, &place)) {
		struct entry *entries = sorted_entries(&arena, report);

		keep_slowest(entries, report->n_ids);
		keep_recovered(&place, entries, report->n_ids);
		write_report(&place, report, entries);
		names_store(place.project, report, order_of_names(&arena, entries, report->n_ids));
		test_spans_queue(place.pipeline, report);
	}
	arena_free(&arena);
}
