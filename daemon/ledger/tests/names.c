#include "daemon/ledger/tests/names.h"

#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define SLICE_TESTS 10000
#define ROW_BYTES 72 /* not counting the text */
#define STEPS_MAX 8 /* along the index, before a search is cheaper */
#define SEEN_STEP_MS 3600000 /* a name's row is rewritten at most this often */

static const char *
suite_of(const TestReport *report, size_t index)
{
	return report->suites[report->suite_indexes[index]];
}

static size_t
size_of(const TestReport *report, size_t index)
{
	return ROW_BYTES + (strlen(suite_of(report, index)) + strlen(report->names[index])) * 3 / 2;
}

size_t
names_size(const TestReport *report)
{
	size_t bytes = 0;

	for (size_t i = 0; i < report->n_ids; i++)
		bytes += size_of(report, i);
	return bytes;
}

/* A report with only the ids and names of these tests. It points into the whole one. */
static TestReport
slice_of(struct arena *arena, const TestReport *report, const uint32_t *order, size_t count)
{
	TestReport slice = TEST_REPORT__INIT;
	uint32_t *places =
	    ARENA_ARRAY(arena, uint32_t, report->n_suites); /* in the slice, plus 1 */

	slice.n_ids = slice.n_names = slice.n_suite_indexes = count;
	slice.ids = ARENA_ARRAY(arena, uint64_t, count);
	slice.names = ARENA_ARRAY(arena, char *, count);
	slice.suites = ARENA_ARRAY(arena, char *, count);
	slice.suite_indexes = ARENA_ARRAY(arena, uint32_t, count);
	for (size_t i = 0; i < count; i++) {
		uint32_t suite = report->suite_indexes[order[i]];

		if (places[suite] == 0) {
			slice.suites[slice.n_suites++] = report->suites[suite];
			places[suite] = (uint32_t)slice.n_suites;
		}
		slice.ids[i] = report->ids[order[i]];
		slice.names[i] = report->names[order[i]];
		slice.suite_indexes[i] = places[suite] - 1;
	}
	return slice;
}

static int64_t
seen_now(void)
{
	return (clock_stamp() / SEEN_STEP_MS + 1) * SEEN_STEP_MS;
}

/* Leaves in `order` the tests whose rows are missing or out of date. Returns their number. */
static size_t
keep_unseen(int64_t project, const TestReport *report, uint32_t *order)
{
	DB_QUERY(query,
	    "SELECT id FROM test_names INDEXED BY test_names_by_age"
	    " WHERE seen = ? AND project = ? AND id >= ? ORDER BY id");
	int64_t seen = seen_now(), previous = INT64_MAX, found = 0;
	sqlite3_stmt *row = NULL;
	bool has_row = false;
	size_t count = 0;

	for (size_t i = 0; i < report->n_ids; i++) {
		int64_t id = (int64_t)report->ids[order[i]];

		for (int step = 0; has_row && found < id && step < STEPS_MAX; step++)
			if ((has_row = db_row(row)))
				found = sqlite3_column_int64(row, 0);
		if (id < previous || (has_row && found < id)) {
			db_done(row);
			row = db_select(&query, "iii", seen, project, id);
			if ((has_row = db_row(row)))
				found = sqlite3_column_int64(row, 0);
		}
		if (!has_row || found != id)
			order[count++] = order[i];
		previous = id;
	}
	db_done(row);
	return count;
}

static void
write_slice(int64_t project, const TestReport *slice)
{
	DB_QUERY(query,
	    "INSERT INTO test_names VALUES (?, ?, ?, ?, ?)"
	    " ON CONFLICT DO UPDATE SET seen = excluded.seen WHERE seen < excluded.seen");
	int64_t seen = seen_now();
	size_t written = 0;

	for (size_t i = 0; i < slice->n_ids; i++)
		if (db_write(&query, "iiiss", project, (int64_t)slice->ids[i], seen,
			suite_of(slice, i), slice->names[i]) > 0)
			written += size_of(slice, i);
	capacity_charge(written);
}

void
names_store(int64_t project, const TestReport *report, uint32_t *order)
{
	DB_QUERY(queue, "INSERT INTO test_unnamed VALUES (NULL, ?, ?)");
	size_t count = keep_unseen(project, report, order);

	for (size_t done = 0; done < count; done += SLICE_TESTS) {
		struct arena arena = {0};
		TestReport slice = slice_of(
		    &arena, report, order + done, LESSER(count - done, (size_t)SLICE_TESTS));

		if (done == 0) {
			write_slice(project, &slice);
		} else {
			ProtobufCBinaryData packed = arena_pack(&arena, &slice);

			db_write(&queue, "ib", project, packed);
			capacity_charge(packed.len);
		}
		arena_free(&arena);
	}
}

size_t
names_write_next(void)
{
	DB_QUERY(next, "SELECT project, body FROM test_unnamed ORDER BY key LIMIT 1");
	DB_QUERY(
	    dequeue, "DELETE FROM test_unnamed WHERE key = (SELECT min(key) FROM test_unnamed)");
	sqlite3_stmt *row = db_select(&next, "");

	if (!db_row(row))
		return 0;

	struct arena arena = {0};
	int64_t project = sqlite3_column_int64(row, 0);
	ProtobufCBinaryData body = db_blob(&arena, row, 1);
	const TestReport *slice =
	    arena_unpack(&arena, &test_report__descriptor, body.data, body.len);
	size_t bytes = slice != NULL ? names_size(slice) : body.len;

	db_done(row);
	db_write(&dequeue, "");
	if (slice != NULL)
		write_slice(project, slice);
	arena_free(&arena);
	return bytes;
}
