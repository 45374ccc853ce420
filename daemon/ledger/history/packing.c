#include "daemon/ledger/history/packing.h"

#include <stdlib.h>

#include "common/base.h"
#include "common/role.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/store/clock.h"
#include "daemon/store/columns.h"
#include "daemon/store/db.h"

#define ROW_BYTES 256 /* of a step's budget, beside its texts; a generous guess */
#define PIPELINE_ROWS 16 /* a pipeline's own page counts as this many rows */
#define QUIET_MS 600000 /* by then its logs have been read, and late webhooks have come */
#define READ_STEPS_MAX 8 /* of memory, past which the texts are surely too long for a record */
#define STEP_MS 20

struct entry {
	struct table_entry entry;
	char *strings[2];
	struct record_row row;
};

/* The most rows in a record, so that packing or unpacking it is one small step. */
static int64_t
rows_max(void)
{
	return budget_step() / ROW_BYTES;
}

bool
packing_put(struct packing *packing, const struct record_row *row)
{
	const struct record_cell *cells = row->cells;
	bool is_step = row->table == RECORD_STEPS;
	char *strings[] = {cells[RECORD_ID].text != NULL ? (char *)cells[RECORD_ID].text : "",
	    (char *)cells[RECORD_NAME].text};
	struct table_key key = {(uint64_t)cells[RECORD_ID].number * 4 +
		(is_step ? (uint64_t)cells[RECORD_STEP_KIND].number : 0),
	    strings, 1 + is_step};
	struct entry *entry = table_find(&packing->keys, key);

	if (entry != NULL && !is_step) {
		struct record_cell needs = entry->row.cells[RECORD_NEEDS];

		entry->row = *row;
		if (cells[RECORD_NEEDS].text == NULL)
			entry->row.cells[RECORD_NEEDS] = needs;
	}
	if (entry != NULL)
		return false;
	entry = arena_alloc(&packing->arena, sizeof(*entry));
	key.strings = entry->strings;
	*entry = (struct entry){{.key = key}, {strings[0], strings[1]}, *row};
	table_add(&packing->keys, &entry->entry);
	ARENA_PUSH(&packing->arena, packing->rows, packing->count, &entry->row);
	return true;
}

static void
free_rows(struct packing *packing)
{
	table_free(&packing->keys);
	arena_free(&packing->arena);
}

bool
packing_begin(struct packing *packing, int64_t key, bool is_new, size_t more)
{
	static struct db_query queries[RECORD_TABLES] = {{RECORD_ATTEMPTS_OF}, {RECORD_STEPS_OF}};
	DB_QUERY(count,
	    "SELECT count(*) FROM (SELECT 1 FROM attempts WHERE pipeline = ?1 UNION ALL"
	    " SELECT 1 FROM steps WHERE pipeline = ?1 LIMIT ?2)");
	int64_t stored = is_new ? 0 : db_number(&count, "ii", key, rows_max() + 1);

	if (stored + (int64_t)more > rows_max())
		return false;
	*packing = (struct packing){key, stored > 0};
	for (enum record_table table = 0; table < RECORD_TABLES && stored > 0; table++) {
		for (sqlite3_stmt *each = db_select(&queries[table], "i", key); db_row(each);) {
			struct record_row row;

			record_take(&row, table, each);
			record_keep(&packing->arena, &row);
			packing_put(packing, &row);
			if (packing->arena.used > READ_STEPS_MAX * (size_t)budget_step()) {
				db_done(each);
				free_rows(packing);
				return false;
			}
		}
	}
	return true;
}

static void
write_row(int64_t key, const struct record_row *row)
{
	static struct db_query queries[RECORD_TABLES] = {
	    {"REPLACE" RECORD_INTO_ATTEMPTS}, {"INSERT OR IGNORE" RECORD_INTO_STEPS}};

	db_write(&queries[row->table], "ir", key, row);
}

/* Retention and catch-up look for these in the table. */
static bool
awaits_export(const struct record_row *row)
{
	const struct record_cell *cells = row->cells;

	return row->table == RECORD_ATTEMPTS &&
	    (cells[RECORD_FINISHED].number > 0 ? cells[RECORD_RUN].number == 0
					       : cells[RECORD_AWAITED].number > 0);
}

/* Without `writes_rows`, the rows are as the tables have them. */
static void
finish(struct packing *packing, bool writes_rows)
{
	DB_QUERY(store, "UPDATE pipelines SET record = ? WHERE key = ?");
	DB_QUERY(keep_ids,
	    "INSERT OR IGNORE INTO packed_ids SELECT id, pipeline FROM attempts WHERE pipeline = ? AND flags & ?");
	DB_QUERY(delete_attempts, "DELETE FROM attempts WHERE pipeline = ?");
	DB_QUERY(delete_steps, "DELETE FROM steps WHERE pipeline = ?");
	bool packs = true;
	size_t text_size = 0;

	for (size_t i = 0; i < packing->count; i++) {
		packs &= !awaits_export(packing->rows[i]);
		text_size += record_text_size(packing->rows[i]);
	}
	packs &= text_size <= (size_t)budget_step();
	for (size_t i = 0; i < packing->count && !packs && writes_rows; i++)
		write_row(packing->key, packing->rows[i]);
	if (packs)
		db_write(&store, "bi", record_write(&packing->arena, packing->rows, packing->count),
		    packing->key);
	if (packs && packing->has_rows) {
		db_write(&keep_ids, "ii", packing->key, (int64_t)ATTEMPT_FINDABLE);
		db_write(&delete_attempts, "i", packing->key);
		db_write(&delete_steps, "i", packing->key);
	}
	free_rows(packing);
}

void
packing_finish(struct packing *packing)
{
	finish(packing, true);
}

void
packing_forget_ids(int64_t key)
{
	DB_QUERY(any, "SELECT 1 FROM packed_ids LIMIT 1");
	DB_QUERY(query,
	    "DELETE FROM packed_ids WHERE pipeline = ?1 AND id IN (SELECT id FROM attempts_of(?1))");

	if (db_number(&any, "") != 0)
		db_write(&query, "i", key);
}

void
packing_undo_job(const char *instance, const char *id)
{
	DB_QUERY(query,
	    "SELECT key FROM packed_ids i CROSS JOIN pipelines ON key = pipeline WHERE i.id = ? AND instance = ?");

	/* Another receiver may have given one of its own jobs this id. */
	while (capacity_refusal(false) == NULL &&
	    packing_undo(db_number(&query, "ds", id, instance)) > 0)
		continue;
}

int64_t
packing_undo(int64_t key)
{
	DB_QUERY(read, "SELECT record FROM pipelines WHERE key = ? AND record NOTNULL");
	DB_QUERY(clear, "UPDATE pipelines SET record = NULL WHERE key = ?");
	sqlite3_stmt *row = db_select(&read, "i", key);

	if (!db_row(row))
		return 0;

	struct arena arena = {0};
	struct record_reader reader = {0};
	ProtobufCBinaryData record = db_blob(&arena, row, 0);
	int64_t rows = 0;
	size_t size = 0;

	db_done(row);
	packing_forget_ids(key);
	db_write(&clear, "i", key);
	record_begin(&reader, record.data, record.len);
	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		for (; record_next(&reader, table); rows++) {
			write_row(key, &reader.row);
			size += ROW_BYTES + record_text_size(&reader.row);
		}
	if (reader.is_damaged)
		db_fail(SQLITE_CORRUPT, "a pipeline's record is damaged");
	capacity_charge(size);
	free(reader.texts);
	arena_free(&arena);
	return rows;
}

/* With a jobs.token, steps and test reports are to be expected for longer. */
static bool
is_quiet(int64_t key)
{
	DB_QUERY(query,
	    "SELECT 1 FROM pipelines WHERE key = ? AND trace_id NOTNULL AND coalesce(active, 0) = 0"
	    " AND arrived < ?");

	return db_number(&query, "ii", key,
		   clock_now() -
		       GREATER(
			   role_config->takes_steps ? role_config->push_expiry : 0, QUIET_MS)) != 0;
}

bool
packing_catch_up(void)
{
	DB_QUERY(next, "SELECT min(pipeline) FROM attempts WHERE pipeline > ?");
	static int64_t key, due;
	int64_t now = base_steady_ms(), rows = rows_max();

	if (now < due || capacity_refusal(false) != NULL)
		return false;
	while (rows > 0 && base_steady_ms() < now + STEP_MS) {
		struct packing packing;

		if ((key = db_number(&next, "i", key)) == 0) {
			due = now + QUIET_MS;
			return false;
		}
		if (is_quiet(key) && packing_begin(&packing, key, false, 0)) {
			rows -= (int64_t)packing.count + PIPELINE_ROWS;
			finish(&packing, false);
		}
	}
	return true;
}
