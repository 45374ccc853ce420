/*
 * A record holds all rows of `attempts` and `steps` of one finished pipeline, in its column
 * `record`. A pipeline has either a record or such rows, never both. docs/storage.md has the
 * format.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "common/arena.h"

enum record_table { RECORD_ATTEMPTS, RECORD_STEPS, RECORD_TABLES };

/* The order is stored: never change it. Columns that often differ between rows come first. */
/* clang-format off */
enum {
	RECORD_ID, RECORD_NAME, RECORD_STARTED, RECORD_FINISHED, RECORD_QUEUED, RECORD_RUNNER,
	RECORD_RUNNER_ID, RECORD_CREATED, RECORD_STAGE, RECORD_FLAGS, RECORD_RESULT, RECORD_ENQUEUED,
	RECORD_CLASS, RECORD_NEEDS, RECORD_REASON, RECORD_FAILED_STEP, RECORD_RUN, RECORD_VERSION,
	RECORD_PROGRESS, RECORD_AWAITED, RECORD_ENVIRONMENT, RECORD_DETAIL, RECORD_COLUMNS
};
#define RECORD_ATTEMPT_FACTS \
	"name, started, finished, queued, runner, runner_id, created, stage, flags, result, enqueued," \
	" runner_class, needs, failure_reason, failed_step, run, version, progress, awaited," \
	" environment, detail"

/* A step's first two are RECORD_ID, which is its job's, and RECORD_NAME. */
enum {
	RECORD_STEP_KIND = RECORD_NAME + 1, RECORD_STEP_DURATION, RECORD_STEP_START, RECORD_STEP_HITS,
	RECORD_STEP_MISSES, RECORD_STEP_SAVING, RECORD_STEP_UNKNOWN, RECORD_STEP_PUSHED
};
#define RECORD_STEP_COLUMNS "job, name, kind, duration, start, hits, misses, saving, unknown, pushed"
/* clang-format on */

/* These give a pipeline's rows in the order that a record has them in. */
#define RECORD_SELECT_ATTEMPTS "SELECT id, " RECORD_ATTEMPT_FACTS " FROM attempts"
#define RECORD_ATTEMPTS_OF RECORD_SELECT_ATTEMPTS " WHERE pipeline = ? ORDER BY id"
#define RECORD_STEPS_OF \
	"SELECT " RECORD_STEP_COLUMNS " FROM steps WHERE pipeline = ? ORDER BY job, kind, name"
/* These take the pipeline's key, and then a row. */
#define RECORD_INTO_ATTEMPTS \
	" INTO attempts (pipeline, id, " RECORD_ATTEMPT_FACTS ")" \
	" VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
#define RECORD_INTO_STEPS \
	" INTO steps (pipeline, " RECORD_STEP_COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

/* A number; a text, or NULL; an id, which is its text if it has one; or bytes and their length. */
struct record_cell {
	int64_t number;
	const char *text;
};

struct record_row {
	enum record_table table;
	struct record_cell cells[RECORD_COLUMNS];
};

/* A letter for each column, as db_select() has them: i number, s text, d id, b bytes. */
extern const char *const record_types[RECORD_TABLES];

struct record_cell record_id(const char *id);
/* "" for 0, which is no id. */
char *record_id_text(struct arena *, struct record_cell);

/* Takes the columns of a statement's current row. Its texts last until the next row. */
void record_take(struct record_row *, enum record_table, sqlite3_stmt *);
/* Gives a row its own copies of its texts. */
void record_keep(struct arena *, struct record_row *);
/* The bytes of its texts, which a record has only once and the table has in each row. */
size_t record_text_size(const struct record_row *);
/* Binds the parameters from `first` on. Returns an SQLite code. */
int record_bind(sqlite3_stmt *, int first, const struct record_row *);

/* Sorts the rows, and makes their record. */
ProtobufCBinaryData record_write(struct arena *, struct record_row **, size_t count);

/* Zeroed, it is ready to begin, and can begin again. Free `texts` in the end. */
struct record_reader {
	const uint8_t *at, *end;
	uint64_t left[RECORD_TABLES];
	struct record_row row; /* the last that was read; its texts point into the record */
	const char **texts;
	size_t n_texts, capacity;
	bool is_damaged;
};

void record_begin(struct record_reader *, const void *record, size_t size);
/* False at the table's end, or at damage. Steps can be read only after all attempts. */
bool record_next(struct record_reader *, enum record_table);
