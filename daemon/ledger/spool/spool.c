#include "daemon/ledger/spool/spool.h"

#include <stdio.h>
#include <string.h>

#include "common/base.h"
#include "common/destination.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/ledger/spool/budget.h"
#include "daemon/store/db.h"

#define SIGNALS 3
#define FIRST(signal) ((int64_t)(signal) << 56)
#define LAST(signal) (FIRST((signal) + 1) - 1)
#define SAVE_EVERY 256 /* records; a load counts those that came since */

/* A queue's records after one sequence number, up to another. */
#define RANGE " FROM spool WHERE seq > ? AND seq <= ? AND queue IN (0, ?)"
#define NOT_ASIDE " AND NOT EXISTS (SELECT 1 FROM aside WHERE aside.seq = spool.seq)"

struct spool_queue *spool_queues;
size_t spool_n_queues;

static int64_t heads[SIGNALS]; /* the last sequence number given out */
static int64_t trimmed[SIGNALS];

static Signal
signal_of(const Exporter *exporter)
{
	if (destination_is(exporter))
		return SIGNAL__NOTICE;
	return exporter->type == EXPORTER__TYPE__DEBUG ? SIGNAL__WATERFALL : SIGNAL__TRACES;
}

struct spool_queue *
spool_find(const char *name)
{
	for (size_t i = 0; i < spool_n_queues; i++)
		if (strcmp(spool_queues[i].exporter->name, name) == 0)
			return &spool_queues[i];
	return NULL;
}

static void
save(const struct spool_queue *queue)
{
	DB_QUERY(query,
	    "UPDATE queues SET done = ?, counted = ?, records = ?, bytes = ?, delivered = ?, "
	    "dropped = ?, rejected = ? WHERE id = ?");

	db_write(&query, "iiiiiiii", queue->done, queue->counted, queue->records, queue->bytes,
	    queue->delivered, queue->dropped, queue->rejected, queue->id);
}

/* A `queue` of 0 takes the records of all. */
struct spool_stretch
spool_measure(int64_t queue, int64_t after, int64_t last, int64_t bytes)
{
	DB_QUERY(query,
	    "SELECT seq, ?3 = 0 OR queue IN (0, ?3), length(body) FROM spool WHERE seq > ?1 AND "
	    "seq <= ?2 ORDER BY seq");
	sqlite3_stmt *row = db_select(&query, "iii", after, last, queue);
	struct spool_stretch stretch = {last};

	for (int seen = 1; db_row(row); seen++) {
		if (sqlite3_column_int(row, 1) != 0) {
			stretch.records++;
			stretch.bytes += sqlite3_column_int64(row, 2);
		}
		if (seen == SPOOL_STEP_RECORDS || stretch.bytes >= bytes) {
			stretch.last = sqlite3_column_int64(row, 0);
			break;
		}
	}
	db_done(row);
	return stretch;
}

bool
spool_count(void)
{
	bool worked = false;

	for (size_t i = 0; i < spool_n_queues; i++) {
		struct spool_queue *queue = &spool_queues[i];

		if (queue->counted == heads[queue->signal])
			continue;

		struct spool_stretch next =
		    spool_measure(queue->id, queue->counted, heads[queue->signal], INT64_MAX);

		queue->counted = next.last;
		queue->records += next.records;
		queue->bytes += next.bytes;
		if (queue->records == 0)
			queue->done = queue->counted;
		save(queue);
		worked = true;
	}
	return worked;
}

/* Where the slowest queue stands, which is also where a new one begins. */
#define REAR(signal) \
	"(SELECT max(trimmed, coalesce((SELECT min(done) FROM queues WHERE signal = " signal \
	"), unclaimed)) FROM signals WHERE id = " signal ")"

bool
spool_trim(void)
{
	DB_QUERY(rear,
	    "SELECT min(" REAR(
		"?1") ", coalesce((SELECT min(done) FROM retired WHERE ?1 = 0), ?2))");
	DB_QUERY(delete, "DELETE FROM spool WHERE seq > ? AND seq <= ?" NOT_ASIDE);
	DB_QUERY(note, "UPDATE signals SET trimmed = ? WHERE id = ?");
	bool worked = false;

	for (int64_t signal = 0; signal < SIGNALS; signal++) {
		int64_t passed = db_number(&rear, "ii", signal, heads[signal]);

		if (passed <= trimmed[signal])
			continue;
		passed = spool_measure(0, trimmed[signal], passed, budget_step()).last;
		db_write(&delete, "ii", trimmed[signal], passed);
		db_write(&note, "ii", passed, signal);
		trimmed[signal] = passed;
		worked = true;
	}
	return worked;
}

void
spool_release(int64_t seq)
{
	DB_QUERY(query, "DELETE FROM spool WHERE seq = ? AND (seq <= ? OR queue <> 0)" NOT_ASIDE);

	db_write(&query, "ii", seq, trimmed[LESSER(seq / FIRST(1), SIGNALS - 1)]);
}

void
spool_withdraw(int64_t seq, enum spool_fate fate)
{
	DB_QUERY(owner, "SELECT queue FROM spool WHERE seq = ?");
	DB_QUERY(delete, "DELETE FROM spool WHERE seq = ?");
	int64_t id = db_number(&owner, "i", seq);

	for (struct spool_queue *each = spool_queues; each < spool_queues + spool_n_queues;
	     each++) {
		if (each->id != id || seq <= each->done)
			continue;
		if (seq <= each->counted) {
			each->bytes -= spool_measure(id, seq - 1, seq, INT64_MAX).bytes;
			each->records--;
		}
		if (each->records == 0)
			each->done = each->counted;
		each->delivered += fate == SPOOL_DELIVERED;
		each->rejected += fate == SPOOL_REJECTED;
		each->dropped += fate == SPOOL_DROPPED;
		save(each);
	}
	db_write(&delete, "i", seq);
}

static void
disclaim(int64_t signal)
{
	DB_QUERY(query, "UPDATE signals SET unclaimed = ? WHERE id = ?");

	db_write(&query, "ii", heads[signal], signal);
}

static void
retire(int64_t id, Signal signal, const char *name)
{
	DB_QUERY(keep,
	    "INSERT INTO retired SELECT id, name, optional, done, ?1, records, bytes FROM queues "
	    "WHERE id = ?2 AND (records > 0 OR max(done, counted) < ?1)");
	DB_QUERY(delete, "DELETE FROM queues WHERE id = ?");
	DB_QUERY(count, "SELECT count(*) FROM spool WHERE seq > ? AND queue = ?");
	int64_t notices =
	    signal == SIGNAL__NOTICE ? db_number(&count, "ii", trimmed[signal], id) : 0;

	if (notices > 0)
		log_warn("%s was removed, and with it %lld undelivered notice%s", name,
		    (long long)notices, text_plural(notices));
	if (signal == SIGNAL__TRACES && db_write(&keep, "ii", heads[signal], id) > 0)
		log_warn("exporter %s was removed with a backlog, now set aside; see "
			 "\"pipetracectl aside\"",
		    name);
	db_write(&delete, "i", id);
	disclaim(signal);
}

/*
 * An exporter that was removed from the configuration passes its queue to a newly added one, which
 * is how a rename keeps the backlog. Otherwise its queue is retired. A destination's queue is never
 * passed on, since another destination may not be meant to see the same projects.
 */
static void
match_queues(void)
{
	DB_QUERY(list, "SELECT id, signal, name FROM queues WHERE id > ? ORDER BY id LIMIT 1");
	DB_QUERY(rename, "UPDATE OR IGNORE queues SET name = ? WHERE id = ?");
	struct arena arena = {0};
	int64_t id = 0;

	for (sqlite3_stmt *row; db_row(row = db_select(&list, "i", id));) {
		Signal signal = LESSER((unsigned)sqlite3_column_int(row, 1), SIGNALS - 1);
		const char *name = db_text(&arena, row, 2);
		bool kept = spool_find(name) != NULL;

		id = sqlite3_column_int64(row, 0);
		db_done(row);
		for (size_t i = 0; i < spool_n_queues && !kept; i++) {
			const char *heir = spool_queues[i].exporter->name;

			kept = spool_queues[i].signal == signal && signal != SIGNAL__NOTICE &&
			    db_write(&rename, "si", heir, id) > 0;
			if (kept)
				log_info("exporter %s takes over the backlog of %s", heir, name);
		}
		if (!kept)
			retire(id, signal, name);
	}
	arena_free(&arena);
}

static void
load_queue(struct spool_queue *queue)
{
	DB_QUERY(create,
	    "INSERT INTO queues (name, signal, done) SELECT ?1, ?2, max(?3, " REAR(
		"?2") ") WHERE NOT EXISTS (SELECT 1 FROM queues WHERE name = ?1)");
	DB_QUERY(read,
	    "SELECT id, done, max(done, counted), records, bytes, delivered, dropped, rejected, "
	    "(SELECT bytes FROM aside_totals WHERE queue = name) FROM queues WHERE name = ?");
	static struct db_query marks[] = {
	    {"UPDATE queues SET optional = ? WHERE name = ?"},
	    {"UPDATE retired SET optional = ? WHERE name = ?"},
	    {"UPDATE aside_totals SET optional = ? WHERE queue = ?"},
	};
	int64_t *const fields[] = {&queue->id, &queue->done, &queue->counted, &queue->records,
	    &queue->bytes, &queue->delivered, &queue->dropped, &queue->rejected,
	    &queue->aside_bytes};
	const char *name = queue->exporter->name;
	sqlite3_stmt *row;

	/* A new destination may get the id of a removed one, whose notices it must not see. */
	db_write(&create, "sii", name, (int64_t)queue->signal,
	    queue->signal == SIGNAL__NOTICE ? heads[SIGNAL__NOTICE] : INT64_C(0));
	for (size_t i = 0; i < COUNT(marks); i++)
		db_write(&marks[i], "is", (int64_t)queue->exporter->drop_oldest, name);
	if (!db_row(row = db_select(&read, "s", name)))
		return;
	for (size_t i = 0; i < COUNT(fields); i++)
		*fields[i] = sqlite3_column_int64(row, (int)i);
	db_done(row);
}

static void
load_signal(int64_t signal)
{
	DB_QUERY(highest,
	    "SELECT max(n) FROM (SELECT max(seq) AS n FROM spool WHERE seq > ?2 AND seq <= ?3 "
	    "UNION ALL SELECT max(done, counted) FROM queues WHERE signal = ?1 "
	    "UNION ALL SELECT max(trimmed, unclaimed) FROM signals WHERE id = ?1)");
	DB_QUERY(read, "SELECT trimmed FROM signals WHERE id = ?");
	int64_t last = db_number(&highest, "iii", signal, FIRST(signal), LAST(signal));

	heads[signal] = GREATER(heads[signal], last);
	trimmed[signal] = db_number(&read, "i", signal);
}

void
spool_load(const Config *config)
{
	if (spool_queues == NULL) {
		spool_queues = base_calloc(config->n_exporters, sizeof(*spool_queues));
		for (size_t i = 0; i < config->n_exporters; i++)
			if (config->exporters[i]->traces || destination_is(config->exporters[i]))
				spool_queues[spool_n_queues++] = (struct spool_queue){
				    config->exporters[i], signal_of(config->exporters[i])};
	}
	for (int signal = 0; signal < SIGNALS; signal++)
		load_signal(signal);
	match_queues();
	for (size_t i = 0; i < spool_n_queues; i++)
		load_queue(&spool_queues[i]);
	/* Waterfalls that have no exporter are not kept for a later one. Traces are. */
	disclaim(SIGNAL__WATERFALL);
	spool_count();
}

void
spool_append(const Record *record, const struct spool_queue *only)
{
	DB_QUERY(query, "INSERT INTO spool VALUES (?, ?, ?, ?, ?)");
	int64_t seq = ++heads[record->signal];

	db_write(&query, "iiiib", seq, only ? only->id : INT64_C(0), base_wall_ms(),
	    (int64_t)record->spans, record->body);
	for (size_t i = 0; i < spool_n_queues; i++) {
		struct spool_queue *queue = &spool_queues[i];

		if (queue->signal != record->signal || queue->counted != seq - 1)
			continue;
		queue->counted = seq;
		if (only == NULL || queue == only) {
			queue->records++;
			queue->bytes += (int64_t)record->body.len;
		} else if (queue->records == 0) {
			queue->done = seq;
		}
		if (seq % SAVE_EVERY == 0)
			save(queue);
	}
}

bool
spool_read(struct arena *arena, struct spool_queue *queue, Batch *batch)
{
	DB_QUERY(query, "SELECT seq, spans, length(body), body" RANGE " ORDER BY seq");
	int64_t room = queue->exporter->max_request_size, head = heads[queue->signal];
	struct spool_stretch front = spool_measure(queue->id, queue->done, head, room);

	if (front.records == 0 && front.last < head) {
		spool_advance(queue, front.last, NULL);
		return false;
	}

	sqlite3_stmt *row = db_select(&query, "iii", queue->done, front.last, queue->id);

	while (db_row(row)) {
		if ((room -= sqlite3_column_int64(row, 2)) < 0 && batch->n_records > 0)
			break;
		Record *record = arena_message(arena, &record__descriptor);
		record->seq = sqlite3_column_int64(row, 0);
		record->spans = (uint32_t)sqlite3_column_int64(row, 1);
		record->body = db_blob(arena, row, 3);
		ARENA_PUSH(arena, batch->records, batch->n_records, record);
	}
	db_done(row);
	return true;
}

int64_t
spool_head(const struct spool_queue *queue)
{
	return heads[queue->signal];
}

/* If a whole batch of other queues' records comes first, the last of those is used instead. */
int64_t
spool_oldest(const struct spool_queue *queue)
{
	DB_QUERY(query, "SELECT arrived FROM spool WHERE seq = ?");

	return queue->records > 0
	    ? db_number(
		  &query, "i", spool_measure(queue->id, queue->done, heads[queue->signal], 1).last)
	    : 0;
}

void
spool_advance(struct spool_queue *queue, int64_t seq, int64_t *counter)
{
	DB_QUERY(measure,
	    "SELECT total(seq <= ?1), total(iif(seq <= ?1, length(body), 0)), total(spans), "
	    "max(queue)" RANGE);
	DB_QUERY(delete_own, "DELETE" RANGE " AND queue <> 0" NOT_ASIDE);
	sqlite3_stmt *row;

	seq = LESSER(seq, heads[queue->signal]);
	if (seq <= queue->done ||
	    !db_row(row = db_select(&measure, "iiii", queue->counted, queue->done, seq, queue->id)))
		return;

	bool owns_some = sqlite3_column_int64(row, 3) != 0;

	queue->records -= sqlite3_column_int64(row, 0);
	queue->bytes -= sqlite3_column_int64(row, 1);
	if (counter != NULL)
		*counter += sqlite3_column_int64(row, 2);
	db_done(row);
	/* What was for this queue alone need not wait for a slower one. */
	if (owns_some)
		db_write(&delete_own, "iii", queue->done, seq, queue->id);
	queue->counted = GREATER(queue->counted, seq);
	queue->done = seq;
	for (struct spool_queue *each = spool_queues; each < spool_queues + spool_n_queues;
	     each++) {
		if (each->records == 0)
			each->done = each->counted;
		if (each == queue || each->records == 0)
			save(each);
	}
}

bool
spool_shed(struct spool_queue *queue, int64_t bytes, int64_t last)
{
	last = LESSER(last, heads[queue->signal]);
	if (queue->records == 0 || last <= queue->done)
		return false;
	spool_advance(queue,
	    spool_measure(queue->id, queue->done, last, LESSER(bytes, budget_step())).last,
	    &queue->dropped);
	return true;
}

void
spool_count_dropped(struct spool_queue *queue, int64_t spans)
{
	queue->dropped += spans;
	save(queue);
}

void
spool_count_rejected(struct spool_queue *queue, int64_t spans)
{
	queue->rejected += spans;
	if (spans > 0)
		save(queue);
}
