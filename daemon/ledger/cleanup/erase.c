#include "daemon/ledger/cleanup/erase.h"

#include "common/base.h"
#include "daemon/ledger/history/packing.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/store/db.h"

#define ROW_BYTES 512 /* of a step's budget; a generous guess */
#define PIPELINE_ROWS 4 /* a pipeline's own row counts as this many rows */
#define PACKED_ROW_BYTES 24 /* about what a row takes in a record */
#define STEP_MS 20

/* Returns what is left of `rows`. If that is positive, the pipeline has no rows left. */
static int64_t
delete_rows(int64_t key, int64_t rows)
{
	static struct db_query deletions[] = {
	    {"DELETE FROM attempts WHERE pipeline = ?1 AND id IN (SELECT id FROM attempts WHERE "
	     "pipeline = ?1 LIMIT ?2)"},
	    {"DELETE FROM steps WHERE pipeline = ?1 AND job IN (SELECT job FROM steps WHERE "
	     "pipeline = ?1 LIMIT ?2)"},
	    {"DELETE FROM test_reports WHERE key IN (SELECT key FROM test_reports WHERE "
	     "pipeline = ?1 LIMIT ?2)"},
	};

	for (size_t i = 0; i < COUNT(deletions) && rows > 0; i++)
		rows -= db_write(&deletions[i], "ii", key, rows);
	return rows;
}

/*
 * SQLite reuses the highest key once it is free, and a new pipeline would inherit the remaining
 * rows. So the highest row is not deleted: it moves up by one, blank and with an id that no event
 * has.
 */
static void
leave_remains(int64_t key)
{
	DB_QUERY(note, "REPLACE INTO meta VALUES ('erasing', ?)");
	DB_QUERY(guard,
	    "UPDATE pipelines SET key = key + 1, id = -key, parent_id = 0, root_id = 0, "
	    "active = NULL, project = 0, ref = '', branch = '', sha = '', name = '', "
	    "created = 0, duration = 0, trace_id = NULL, history = NULL, record = NULL "
	    "WHERE key = ? AND key = (SELECT max(key) FROM pipelines)");

	db_write(&note, "i", key);
	db_write(&guard, "i", key);
}

static int64_t
clear_remains(int64_t rows)
{
	DB_QUERY(find, "SELECT value FROM meta WHERE name = 'erasing'");
	DB_QUERY(forget, "DELETE FROM meta WHERE name = 'erasing'");
	DB_QUERY(unguard, "DELETE FROM pipelines WHERE key = ?1 + 1 AND id = -?1");
	int64_t key = db_number(&find, "");

	if (key != 0 && (rows = delete_rows(key, rows)) > 0) {
		db_write(&forget, "");
		db_write(&unguard, "i", key);
	}
	return rows;
}

bool
erase_remains(void)
{
	int64_t all = budget_step() / ROW_BYTES;

	return clear_remains(all) < all;
}

bool
erase_step(int64_t (*next)(void *), void *arg)
{
	DB_QUERY(delete, "DELETE FROM pipelines WHERE key = ?");
	DB_QUERY(packed, "SELECT length(record) FROM pipelines WHERE key = ?");
	int64_t deadline = base_steady_ms() + STEP_MS, all = budget_step() / ROW_BYTES;
	int64_t rows = clear_remains(all);

	while (rows > 0 && base_steady_ms() < deadline && !db_failed()) {
		int64_t key = next(arg);

		if (key == ERASE_NONE_LEFT)
			return rows < all;
		if (key == ERASE_NOT_YET)
			continue;

		int64_t record_bytes = db_number(&packed, "i", key);

		if (record_bytes > 0)
			packing_forget_ids(key);
		if ((rows = delete_rows(key, rows)) <= 0)
			leave_remains(key);
		rows -= PIPELINE_ROWS + record_bytes / PACKED_ROW_BYTES;
		db_write(&delete, "i", key);
	}
	return !db_failed();
}
