#include "daemon/ledger/history/attempts.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/model.h"
#include "common/role.h"
#include "daemon/store/columns.h"
#include "daemon/store/db.h"

#define SCANNED_MAX "64" /* attempts; a larger pipeline is indexed once a job is looked for */

#define READ RECORD_SELECT_ATTEMPTS
#define BY_NAME " INDEXED BY attempts_by_name WHERE flags & 16 AND"
/* As in attempts_by_kind. Attempts of one kind have the same effect on any other attempt. */
#define KIND "result * 256 + (run != 0) * 128 + (flags & 65)"
#define KIND_EXPORTED 128
#define BY_KIND \
	" INDEXED BY attempts_by_kind WHERE flags & 16 AND finished != 0 AND pipeline = ?1 AND " \
	"name = ?2 AND " KIND
#define EXTREME(which, range) "(SELECT " which "(id) FROM attempts" BY_KIND " = ?3 AND " range ")"

_Static_assert(ATTEMPT_NAMED == 16, "the index and its queries spell this flag out");
_Static_assert((ATTEMPT_TRIGGER | ATTEMPT_MANUAL) == 65, "and these");
_Static_assert(ATTEMPT_GATED == 256 && ATTEMPT_HOLD == 3584 && MODEL_HELD == 1 && MODEL_QUEUED == 2,
    "attempts_write() spells these out");

/* The whole message is kept only for an attempt whose span may yet be made from it. */
static Attempt *
attempt_of(struct arena *arena, const struct record_cell *cells)
{
	static const State unfinished[] = {[MODEL_CREATED] = STATE__IDLE,
	    [MODEL_HELD] = STATE__MANUAL,
	    [MODEL_QUEUED] = STATE__ACTIVE,
	    [MODEL_RUNNING] = STATE__ACTIVE,
	    [MODEL_ENDED] = STATE__CANCELED};
	struct record_cell detail = cells[RECORD_DETAIL];
	int64_t flags = cells[RECORD_FLAGS].number;
	Attempt *attempt = detail.text != NULL
	    ? arena_unpack(arena, &attempt__descriptor, detail.text, (size_t)detail.number)
	    : NULL;

	if (attempt != NULL) {
		if ((flags & ATTEMPT_GATED) != 0)
			model_gate(attempt); /* a later event may have shown the gate */
		return attempt;
	}
	attempt = arena_message(arena, &attempt__descriptor);
	attempt->id = record_id_text(arena, cells[RECORD_ID]);
	attempt->run = (uint32_t)cells[RECORD_RUN].number;
	attempt->trigger = (flags & ATTEMPT_TRIGGER) != 0;
	attempt->manual = (flags & ATTEMPT_MANUAL) != 0;
	attempt->gated = (flags & ATTEMPT_GATED) != 0;
	attempt->repeats = (uint32_t)(flags >> COLUMNS_REPEATS_SHIFT);
	attempt->result = (Result)cells[RECORD_RESULT].number;
	attempt->started = cells[RECORD_STARTED].number * NS_PER_MS;
	attempt->finished = cells[RECORD_FINISHED].number * NS_PER_MS;
	attempt->queued = cells[RECORD_QUEUED].number * NS_PER_MS;
	attempt->name = arena_strdup(arena, cells[RECORD_NAME].text);
	if (cells[RECORD_STAGE].text != NULL)
		attempt->stage = arena_strdup(arena, cells[RECORD_STAGE].text);
	if (attempt->finished == 0) {
		size_t progress = (size_t)cells[RECORD_PROGRESS].number;

		attempt->state = unfinished[progress % COUNT(unfinished)];
		if (progress == MODEL_HELD)
			attempt->hold = (Hold)((flags & ATTEMPT_HOLD) >> COLUMNS_HOLD_SHIFT);
		attempt->created = cells[RECORD_CREATED].number * NS_PER_MS;
		attempt->awaited_by = (uint32_t)cells[RECORD_AWAITED].number;
		attempt->enqueued = cells[RECORD_ENQUEUED].number * NS_PER_MS;
	}
	return attempt;
}

static void
read_rows(struct arena *arena, Known *known, sqlite3_stmt *statement)
{
	for (struct record_row row; db_row(statement);) {
		record_take(&row, RECORD_ATTEMPTS, statement);
		ARENA_PUSH(arena, known->attempts, known->n_attempts, attempt_of(arena, row.cells));
	}
}

/* With a `name`, it reads that job's attempts except `id`. */
static void
read_record(
    struct arena *arena, Known *known, ProtobufCBinaryData record, const char *name, const char *id)
{
	struct record_reader reader = {0};
	const struct record_cell *cells = reader.row.cells, wanted = record_id(id);

	record_begin(&reader, record.data, record.len);
	while (record_next(&reader, RECORD_ATTEMPTS)) {
		bool has_id = cells[RECORD_ID].text != NULL
		    ? model_same(cells[RECORD_ID].text, id)
		    : wanted.text == NULL && cells[RECORD_ID].number == wanted.number;

		if (name != NULL ? !has_id && model_same(cells[RECORD_NAME].text, name)
				 : has_id || id[0] == '\0')
			ARENA_PUSH(
			    arena, known->attempts, known->n_attempts, attempt_of(arena, cells));
	}
	if (reader.is_damaged)
		db_fail(SQLITE_CORRUPT, "a pipeline's record is damaged");
	free(reader.texts);
}

void
attempts_read_record(struct arena *arena, Known *known, ProtobufCBinaryData record, const char *id)
{
	read_record(arena, known, record, NULL, id);
}

void
attempts_read_record_job(struct arena *arena, Known *known, ProtobufCBinaryData record,
    const char *name, const char *except_id)
{
	if (name[0] != '\0')
		read_record(arena, known, record, name, except_id);
}

void
attempts_read_all(struct arena *arena, Known *known, int64_t key)
{
	DB_QUERY(query, RECORD_ATTEMPTS_OF);

	read_rows(arena, known, db_select(&query, "i", key));
}

void
attempts_read_one(struct arena *arena, Known *known, int64_t key, const char *id)
{
	DB_QUERY(query, READ " WHERE pipeline = ? AND id = ?");

	read_rows(arena, known, db_select(&query, "id", key, id));
}

bool
attempts_is_finished(int64_t key, const char *id)
{
	DB_QUERY(query, "SELECT finished != 0 FROM attempts WHERE pipeline = ? AND id = ?");

	return db_number(&query, "id", key, id) != 0;
}

int64_t
attempts_count_finished(int64_t key)
{
	DB_QUERY(query, "SELECT count(*) FROM attempts WHERE pipeline = ? AND finished != 0");

	return db_number(&query, "i", key);
}

/* Few pipelines are ever searched by name, so the others do not pay for the index. */
static bool
index_if_large(struct attempts_owner *owner)
{
	DB_QUERY(is_large, "SELECT 1 FROM attempts WHERE pipeline = ? LIMIT 1 OFFSET " SCANNED_MAX);
	DB_QUERY(mark_rows, "UPDATE attempts SET flags = flags | 16 WHERE pipeline = ?");
	DB_QUERY(mark_owner, "UPDATE pipelines SET named = 1 WHERE key = ?");

	if (!owner->named && db_number(&is_large, "i", owner->key) != 0) {
		db_write(&mark_rows, "i", owner->key);
		db_write(&mark_owner, "i", owner->key);
		owner->named = true;
	}
	return owner->named;
}

void
attempts_read_job(struct arena *arena, Known *known, struct attempts_owner *owner, const char *name,
    const char *except_id)
{
	DB_QUERY(scan, READ " WHERE pipeline = ? AND name = ? AND id != ?");
	DB_QUERY(seek, READ BY_NAME " pipeline = ? AND name = ? AND id != ?");

	if (name[0] != '\0')
		read_rows(arena, known,
		    db_select(
			index_if_large(owner) ? &seek : &scan, "isd", owner->key, name, except_id));
}

/* Of one kind: the first and the last, before `id` and after it. */
static void
read_extremes(
    struct arena *arena, Known *known, int64_t key, const char *name, int64_t kind, const char *id)
{
	DB_QUERY(query,
	    READ " WHERE pipeline = ?1 AND id IN (" EXTREME("min", "id < ?4") ", " EXTREME("max",
		"id < ?4") ", " EXTREME("min", "id > ?4") ", " EXTREME("max", "id > ?4") ")");
	DB_QUERY(earlier, "SELECT count(*) FROM attempts" BY_KIND " = ?3 AND id < ?4");

	read_rows(arena, known, db_select(&query, "isid", key, name, kind, id));
	if ((kind & KIND_EXPORTED) != 0 && (kind & ATTEMPT_TRIGGER) == 0)
		known->omitted +=
		    (uint32_t)GREATER(db_number(&earlier, "isid", key, name, kind, id) - 2, 0);
}

bool
attempts_sample_job(struct arena *arena, Known *known, struct attempts_owner *owner,
    const char *name, const char *id, bool is_due)
{
	/* One more than the next kind, so that 0 is none. */
	DB_QUERY(
	    next, "SELECT 1 + " KIND " FROM attempts" BY_KIND " >= ?3 ORDER BY " KIND " LIMIT 1");
	Known sample = KNOWN__INIT;
	bool later_exported = false, earlier_waits = false;

	if (name[0] == '\0' || !index_if_large(owner))
		return false;
	for (int64_t from = 0; (from = db_number(&next, "isi", owner->key, name, from)) != 0;)
		read_extremes(arena, &sample, owner->key, name, from - 1, id);
	for (size_t i = 0; i < sample.n_attempts; i++) {
		bool is_earlier = model_id_order(sample.attempts[i]->id, id) < 0;

		earlier_waits |= is_earlier && sample.attempts[i]->run == 0;
		later_exported |= !is_earlier && sample.attempts[i]->run != 0;
	}
	if (earlier_waits && (is_due || later_exported))
		return false;
	for (size_t i = 0; i < sample.n_attempts; i++)
		ARENA_PUSH(arena, known->attempts, known->n_attempts, sample.attempts[i]);
	known->omitted = sample.omitted;
	return true;
}

bool
attempts_changed(struct attempts_owner *owner, const Attempt *attempt, int64_t version)
{
	DB_QUERY(own, "SELECT 1 FROM attempts WHERE pipeline = ? AND id = ? AND version > ?");
	DB_QUERY(scan, "SELECT 1 FROM attempts WHERE pipeline = ? AND name = ? AND version > ?");
	DB_QUERY(
	    seek, "SELECT 1 FROM attempts" BY_NAME " pipeline = ? AND name = ? AND version > ?");

	return db_number(&own, "idi", owner->key, attempt->id, version) != 0 ||
	    (attempt->name[0] != '\0' &&
		db_number(index_if_large(owner) ? &seek : &scan, "isi", owner->key, attempt->name,
		    version) != 0);
}

char *
attempts_join(struct arena *arena, char *const *names, size_t count)
{
	struct buf list = {0};

	for (size_t i = 0; i < count; i++) {
		buf_puts(&list, names[i]);
		buf_puts(&list, COLUMNS_SEPARATOR);
	}
	char *text = arena_strdup(arena, buf_text(&list));

	buf_free(&list);
	return text;
}

/* NULL if they are unknown, or cannot be told apart in the column. */
static char *
needs_column(struct arena *arena, const Needs *needs)
{
	for (size_t i = 0; needs != NULL && i < needs->n_jobs; i++)
		if (strstr(needs->jobs[i], COLUMNS_SEPARATOR) != NULL)
			return NULL;
	return needs != NULL ? attempts_join(arena, needs->jobs, needs->n_jobs) : NULL;
}

size_t
attempts_write_needs(int64_t key, const Attempt *attempt)
{
	DB_QUERY(query,
	    "UPDATE attempts SET needs = ?1 WHERE pipeline = ?2 AND id = ?3 AND needs IS NOT ?1");
	struct arena arena = {0};
	const char *needs = needs_column(&arena, attempt->needs);
	size_t size = needs != NULL && db_write(&query, "sid", needs, key, attempt->id) > 0
	    ? strlen(needs)
	    : 0;

	arena_free(&arena);
	return size;
}

static int64_t
flags_of(const struct attempts_owner *owner, const Attempt *attempt)
{
	return (attempt->trigger ? ATTEMPT_TRIGGER : 0) |
	    (attempt->adds_retry ? ATTEMPT_RETRY : 0) | (attempt->adds_flake ? ATTEMPT_FLAKE : 0) |
	    (attempt->allow_failure ? ATTEMPT_MAY_FAIL : 0) |
	    (attempt->manual ? ATTEMPT_MANUAL : 0) | (owner->named ? ATTEMPT_NAMED : 0) |
	    (attempt->round != 0 ? ATTEMPT_IN_ROUND : 0) | (attempt->gated ? ATTEMPT_GATED : 0) |
	    (role_config->takes_steps ? ATTEMPT_FINDABLE : 0) |
	    ((int64_t)attempt->hold << COLUMNS_HOLD_SHIFT & ATTEMPT_HOLD) |
	    (int64_t)attempt->repeats << COLUMNS_REPEATS_SHIFT;
}

void
attempts_amend(int64_t key, const Attempt *attempt)
{
	DB_QUERY(query,
	    "UPDATE attempts SET queued = ?, runner_class = ? WHERE pipeline = ? AND id = ?");

	db_write(
	    &query, "isid", attempt->queued / NS_PER_MS, attempt->runner_class, key, attempt->id);
}

bool
attempts_is_kept_whole(const Attempt *attempt, bool quiet)
{
	return attempt->finished != 0 && (attempt->run == 0 || quiet);
}

#define LATEST(column) "iif(excluded.progress > progress, excluded." #column ", " #column ")"
#define NEWER(column) ", " #column " = " LATEST(column)
/* Any report before the export may show a gate. The result is that of model_gate(). */
#define GATED "(flags | excluded.flags) & 256"
/*
 * One hold may follow another, such as a resource group after a delay. The last one received
 * counts.
 */
#define NEW_HOLD "(excluded.flags & 3584 NOT IN (0, flags & 3584))"

static struct record_row
row_of(struct arena *arena, const struct attempts_owner *owner, const Attempt *attempt)
{
	static const Runner no_runner = RUNNER__INIT;
	const Runner *runner = attempt->runner != NULL ? attempt->runner : &no_runner;
	ProtobufCBinaryData detail = {0};

	if (attempts_is_kept_whole(attempt, owner->quiet))
		detail = arena_pack(arena, attempt);
	/* clang-format off */
	return (struct record_row){RECORD_ATTEMPTS, {
	    [RECORD_ID] = record_id(attempt->id),
	    [RECORD_NAME].text = attempt->name,
	    [RECORD_STARTED].number = attempt->started / NS_PER_MS,
	    [RECORD_FINISHED].number = attempt->finished / NS_PER_MS,
	    [RECORD_QUEUED].number = attempt->queued < 0 ? -1 : attempt->queued / NS_PER_MS,
	    [RECORD_RUNNER].text = runner->description,
	    [RECORD_RUNNER_ID] = record_id(runner->id),
	    [RECORD_CREATED].number = attempt->created / NS_PER_MS,
	    [RECORD_STAGE].text = attempt->stage,
	    [RECORD_FLAGS].number = flags_of(owner, attempt),
	    [RECORD_RESULT].number = attempt->result,
	    [RECORD_ENQUEUED].number = attempt->enqueued / NS_PER_MS,
	    [RECORD_CLASS].text = attempt->runner_class,
	    [RECORD_NEEDS].text = needs_column(arena, attempt->needs),
	    [RECORD_REASON].text = attempt->reason_unknown ? "" : attempt->failure_reason,
	    [RECORD_FAILED_STEP].text = attempt->failed_step,
	    [RECORD_RUN].number = attempt->run,
	    [RECORD_VERSION].number = attempt->finished != 0 ? owner->version : 0,
	    [RECORD_PROGRESS].number = model_progress(attempt),
	    [RECORD_AWAITED].number = attempt->awaited_by,
	    [RECORD_ENVIRONMENT].text = attempt->environment != NULL ? attempt->environment->name : "",
	    [RECORD_DETAIL] = {(int64_t)detail.len, (const char *)detail.data}}};
	/* clang-format on */
}

void
attempts_pack(struct packing *packing, const struct attempts_owner *owner, const Attempt *attempt)
{
	struct record_row row = row_of(&packing->arena, owner, attempt);

	packing_put(packing, &row);
}

static void
write_row(const struct attempts_owner *owner, const Attempt *attempt)
{
	/* clang-format off */
	DB_QUERY(replace, "INSERT" RECORD_INTO_ATTEMPTS " ON CONFLICT DO UPDATE SET"
	    " (" RECORD_ATTEMPT_FACTS ") = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14,"
	    " coalesce(?15, needs), ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23)");
	DB_QUERY(advance, "INSERT" RECORD_INTO_ATTEMPTS " ON CONFLICT DO UPDATE SET"
	    " awaited = max(awaited, excluded.awaited)"
	    ", flags = iif(" NEW_HOLD ", flags & ~3584, flags) | (excluded.flags & (256 | 3584))"
	    ", progress = iif(" GATED " AND " LATEST(progress) " = 2, 1, " LATEST(progress) ")"
	    ", queued = iif(" GATED ", -1, " LATEST(queued) ")"
	    ", enqueued = iif(" GATED ", 0, " LATEST(enqueued) ")"
	    NEWER(result) NEWER(started) NEWER(runner_class) NEWER(runner_id) NEWER(runner)
	    " WHERE finished = 0 AND (excluded.progress > progress OR excluded.awaited > awaited"
	    " OR " NEW_HOLD ")"
	    " OR run = 0 AND excluded.flags & ~flags & 256");
	/* clang-format on */
	struct arena arena = {0};
	struct record_row row = row_of(&arena, owner, attempt);

	db_write(attempt->finished != 0 ? &replace : &advance, "ir", owner->key, &row);
	arena_free(&arena);
}

/*
 * Stores when the "queued" event arrived, whether that was before or after the "started" event. A
 * cancellation takes it out of the queue, and a re-run may put it back.
 */
static void
write_by_arrival(const struct attempts_owner *owner, const Attempt *attempt)
{
	DB_QUERY(known, "SELECT enqueued FROM attempts WHERE pipeline = ? AND id = ?");
	DB_QUERY(note,
	    "UPDATE attempts SET enqueued = ? WHERE pipeline = ? AND id = ? AND finished = 0"
	    " AND (progress = 2 OR started != 0 AND enqueued = 0)");
	DB_QUERY(dequeue,
	    "UPDATE attempts SET progress = 1, enqueued = 0 WHERE pipeline = ? AND id = ?"
	    " AND progress = 2");
	Attempt dated = *attempt;

	if (attempt->state == STATE__SKIPPED)
		db_write(&dequeue, "id", owner->key, attempt->id);
	if (attempt->started != 0) {
		dated.enqueued = db_number(&known, "id", owner->key, attempt->id) * NS_PER_MS;
		dated.queued = model_queued_since(attempt, dated.enqueued);
	}
	write_row(owner, &dated);
	if (attempt->enqueued != 0)
		db_write(&note, "iid", attempt->enqueued / NS_PER_MS, owner->key, attempt->id);
}

void
attempts_write(const struct attempts_owner *owner, const Attempt *attempt)
{
	if (attempt->queued_on_arrival && attempt->finished == 0)
		write_by_arrival(owner, attempt);
	else
		write_row(owner, attempt);
}
