#include "daemon/ledger/tests/days.h"

#include <ctype.h>
#include <string.h>

#include "common/base.h"
#include "common/wire.h"
#include "daemon/ledger/history/packing.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/store/db.h"
#include "daemon/store/test_tally.h"

#define DIGITS "0123456789"
#define ROW_BYTES 4096
#define BATCH_RESULTS 50000 /* after which no further report joins a fold */

/* What is added to one summary at once. */
struct batch {
	int64_t pipeline, last; /* `last` is the key of its last report */
	char *shards, *job;
	int64_t reports, arrived;
	struct test_result *results;
	size_t n_results;
};

struct kind {
	int64_t project, day, origin;
	char *child, *workflow, *branch;
};

/* The name without the numbers that distinguish shards, as in "rspec 3/8" and "test (mac, 2)". */
static char *
without_numbers(struct arena *arena, const char *job)
{
	char *name = arena_strdup(arena, job), *end = name;
	bool in_brackets = false;

	for (const char *at = job; *at != '\0';) {
		const char *after = at + strspn(at, DIGITS);
		bool counts = at > job && at[-1] == ' ' && after[0] == '/' &&
		    isdigit((unsigned char)after[1]);

		if (after > at && (in_brackets || counts)) {
			at = after;
			continue;
		}
		if (strchr("([])", *at) != NULL)
			in_brackets = at > job && at[-1] == ' ' && strchr("([", *at) != NULL;
		*end++ = *at++;
	}
	*end = '\0';
	return name;
}

void
days_queue(int64_t report, int64_t pipeline, const char *job, const struct buf *results)
{
	DB_QUERY(query, "INSERT INTO test_unfolded VALUES (?, ?, ?, ?)");
	struct arena arena = {0};

	db_write(&query, "iisb", report, pipeline, without_numbers(&arena, job),
	    (ProtobufCBinaryData){results->length, (uint8_t *)results->data});
	days_note(pipeline);
	arena_free(&arena);
}

bool
days_note(int64_t pipeline)
{
	DB_QUERY(query,
	    "INSERT OR IGNORE INTO test_due SELECT key FROM pipelines WHERE key = ?1"
	    " AND trace_id NOTNULL AND EXISTS (SELECT 1 FROM test_unfolded WHERE pipeline = ?1)");

	return db_write(&query, "i", pipeline) > 0;
}

/* False if the pipeline has nothing queued. */
static bool
read_batch(struct arena *arena, struct batch *batch)
{
	DB_QUERY(query,
	    "SELECT key, shards, a.name, r.arrived, u.results FROM test_unfolded u"
	    " CROSS JOIN test_reports r USING (key)"
	    " LEFT JOIN attempts a ON a.pipeline = ?1 AND a.id = r.job WHERE u.pipeline = ?1"
	    " AND shards = (SELECT min(shards) FROM test_unfolded WHERE pipeline = ?1) ORDER BY key");

	packing_undo(batch->pipeline);

	sqlite3_stmt *row = db_select(&query, "i", batch->pipeline);

	while (batch->n_results < BATCH_RESULTS && db_row(row)) {
		struct test_blob blob = test_blob_of(row, 4);

		batch->last = sqlite3_column_int64(row, 0);
		if (batch->reports++ == 0) {
			batch->shards = db_text(arena, row, 1);
			batch->job = db_text(arena, row, 2);
			batch->arrived = sqlite3_column_int64(row, 3);
		}
		for (struct test_result result; test_result_unpack(&blob, &result);)
			ARENA_PUSH(arena, batch->results, batch->n_results, result);
	}
	db_done(row);
	if (batch->reports > 1)
		test_results_sort(batch->results, batch->n_results);
	return batch->reports > 0;
}

/* A child counts as its root's kind of run. GitLab allows two levels. */
static bool
read_kind(struct arena *arena, int64_t pipeline, struct kind *kind)
{
	DB_QUERY(query,
	    "SELECT p.project, iif(r.created, r.created, p.created),"
	    " iif(r.created, r.origin, p.origin), (SELECT name FROM attempts_of(q.key)"
	    " WHERE id = p.trigger_id), iif(r.created, r.workflow, p.workflow),"
	    " iif(r.created, r.branch, p.branch) FROM pipelines p"
	    " LEFT JOIN pipelines q ON q.id = p.parent_id AND q.instance = p.instance"
	    " LEFT JOIN pipelines r ON r.id = iif(q.parent_id != 0, q.parent_id, q.id)"
	    " AND r.instance = p.instance WHERE p.key = ?");
	sqlite3_stmt *row = db_select(&query, "i", pipeline);

	if (!db_row(row))
		return false;
	*kind = (struct kind){sqlite3_column_int64(row, 0),
	    sqlite3_column_int64(row, 1) / MS_PER_DAY * MS_PER_DAY, sqlite3_column_int64(row, 2),
	    db_text(arena, row, 3), db_text(arena, row, 4), db_text(arena, row, 5)};
	db_done(row);
	return true;
}

/* Returns the number of tallies. */
static int64_t
merge(struct buf *out, struct test_blob old, const struct batch *batch)
{
	const struct test_result *result = batch->results, *end = result + batch->n_results;
	struct test_tally stored;
	bool has_stored = test_tally_unpack(&old, &stored);
	int64_t count = 0;

	for (; has_stored || result < end; count++) {
		struct test_tally tally = {0};

		if (has_stored && (result == end || stored.id <= result->id)) {
			tally = stored;
			has_stored = test_tally_unpack(&old, &stored);
		} else {
			tally.id = result->id;
		}
		for (; result < end && result->id == tally.id; result++)
			test_tally_add(&tally, result);
		test_tally_pack(out, &tally);
	}
	return count;
}

/* A summary that has outgrown the largest report is left as it is, and another begins. */
static size_t
fold(const struct kind *kind, const struct batch *batch)
{
	DB_QUERY(find,
	    "SELECT key, arrived, reports, tallies FROM test_days WHERE project = ? AND day = ?"
	    " AND shards = ? AND child = ? AND workflow = ? AND branch = ? AND origin = ?"
	    " AND tests <= ?");
	DB_QUERY(write,
	    "REPLACE INTO test_days VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
	sqlite3_stmt *row = db_select(&find, "iissssii", kind->project, kind->day, batch->shards,
	    kind->child, kind->workflow, kind->branch, kind->origin, (int64_t)WIRE_TESTS_MAX);
	int64_t key = 0, arrived = batch->arrived, reports = batch->reports;
	struct test_blob old = {0};
	struct buf tallies = {0};

	if (db_row(row)) {
		key = sqlite3_column_int64(row, 0);
		arrived = LESSER(arrived, sqlite3_column_int64(row, 1));
		reports += sqlite3_column_int64(row, 2);
		old = test_blob_of(row, 3);
	}

	int64_t tests = merge(&tallies, old, batch);
	size_t bytes = tallies.length;

	db_done(row);
	db_write(&write, "iiissssiisiiib", key, kind->project, kind->day, batch->shards,
	    kind->child, kind->workflow, kind->branch, kind->origin, arrived, batch->job,
	    batch->pipeline, reports, tests, (ProtobufCBinaryData){bytes, (uint8_t *)tallies.data});
	buf_free(&tallies);
	return bytes;
}

size_t
days_fold_next(void)
{
	DB_QUERY(next, "SELECT min(pipeline) FROM test_due");
	DB_QUERY(finish, "DELETE FROM test_due WHERE pipeline = ?");
	DB_QUERY(
	    dequeue, "DELETE FROM test_unfolded WHERE pipeline = ? AND shards = ? AND key <= ?");
	struct batch batch = {db_number(&next, "")};
	struct arena arena = {0};
	struct kind kind;
	size_t bytes = ROW_BYTES;

	if (batch.pipeline == 0)
		return 0;
	if (read_kind(&arena, batch.pipeline, &kind) && read_batch(&arena, &batch)) {
		db_write(&dequeue, "isi", batch.pipeline, batch.shards, batch.last);
		bytes += fold(&kind, &batch);
		capacity_charge(bytes);
	} else {
		db_write(&finish, "i", batch.pipeline);
	}
	arena_free(&arena);
	return bytes;
}
