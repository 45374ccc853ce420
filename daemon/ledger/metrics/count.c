#include "daemon/ledger/metrics/count.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/log.h"
#include "common/metric.h"
#include "common/model.h"
#include "common/receiver.h"
#include "common/role.h"
#include "daemon/ledger/metrics/series.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"
#include "proto/metrics.pb-c.h"
#include "proto/model.pb-c.h"
#include "proto/wire.pb-c.h"

#define JOURNAL_LEAST MIB /* below this, a snapshot is not worth writing */
#define PAGE_BYTES (4 * KIB)

#define RUN_LABELS "pipelines.instance, path, branch, name, iif(parent_id != 0, 'child', 'root')"

/* The observations that one change makes. */
struct batch {
	struct arena arena;
	Tally tally;
	char *server, *repo, *branch, *name;
	const char *level;
	ProtobufCBinaryData first_trace_id;
};

static size_t snapshot_bytes, journal_bytes;

/* The space that a row takes: it may leave as much again unused, up to a page. */
static size_t
footprint(const Tally *tally)
{
	size_t size = tally__get_packed_size(tally);

	return size + LESSER(size, PAGE_BYTES);
}

static void
store(struct arena *arena, const Tally *tally)
{
	DB_QUERY(insert, "INSERT INTO tallies (body) VALUES (?)");
	ProtobufCBinaryData body = arena_pack(arena, tally);

	db_write(&insert, "b", body);
	capacity_charge(body.len);
}

static void
take_snapshot(void)
{
	DB_QUERY(delete, "DELETE FROM tallies");
	struct arena arena = {0};
	const Tally *snapshot = series_list(&arena, clock_now());

	db_write(&delete, "");
	store(&arena, snapshot);
	snapshot_bytes = footprint(snapshot);
	journal_bytes = 0;
	arena_free(&arena);
}

static void
apply(const Tally *tally)
{
	for (size_t i = 0; i < tally->n_series; i++)
		series_restore(tally, tally->series[i]);
	for (size_t i = 0; i < tally->n_observations; i++) {
		Observation *each = tally->observations[i];

		if (each->family >= METRIC_OVERFLOW ||
		    each->n_labels != metric_n_labels(&metric_table[each->family]))
			continue;
		if (!tally->placed)
			series_place_old(each, tally->time);
		series_observe(each, tally->time);
	}
}

static void
load(void)
{
	DB_QUERY(query, "SELECT body FROM tallies ORDER BY id");

	series_clear();
	for (sqlite3_stmt *row = db_select(&query, ""); db_row(row);) {
		struct arena arena = {0};
		ProtobufCBinaryData body = db_blob(&arena, row, 0);
		Tally *tally = tally__unpack(NULL, body.len, body.data);

		if (tally != NULL)
			apply(tally);
		tally__free_unpacked(tally, NULL);
		arena_free(&arena);
	}
}

void
count_load(void)
{
	/* What an earlier configuration counted is kept, but must also fit the share. */
	if (!role_config->counts_metrics && share_held(SHARE_SERIES) <= share_limit(SHARE_SERIES))
		return;
	load();

	size_t dropped = series_trim();

	if (dropped > 0)
		log_warn(
		    "dropped the %zu longest idle metric series, which were beyond their share "
		    "of daemon.storage.max_size",
		    dropped);
	take_snapshot();
}

static bool
is_counted(const char *receiver_name)
{
	const Receiver *receiver = receiver_named(role_config, receiver_name);

	return receiver == NULL || receiver->counts_metrics;
}

static bool
begin(struct batch *batch, int64_t key)
{
	DB_QUERY(query,
	    "SELECT " RUN_LABELS
	    ", trace_id, pipelines.receiver FROM pipelines CROSS JOIN projects ON "
	    "projects.key = project WHERE pipelines.key = ? AND NOT quiet");
	sqlite3_stmt *row = role_config->counts_metrics ? db_select(&query, "i", key) : NULL;

	if (!db_row(row))
		return false;
	*batch = (struct batch){.tally = TALLY__INIT};
	batch->tally.time = clock_stamp();
	batch->server = db_text(&batch->arena, row, 0);
	batch->repo = db_text(&batch->arena, row, 1);
	batch->branch = db_text(&batch->arena, row, 2);
	batch->name = db_text(&batch->arena, row, 3);
	batch->level = db_text(&batch->arena, row, 4);
	batch->first_trace_id = db_blob(&batch->arena, row, 5);
	bool counted = is_counted(db_text(&batch->arena, row, 6));

	db_done(row);
	if (!counted)
		arena_free(&batch->arena);
	return counted;
}

static void
finish(struct batch *batch)
{
	/*
	 * Stored after folding, so that a replay under a different limit puts each count in the
	 * same series.
	 */
	for (size_t i = 0; i < batch->tally.n_observations; i++) {
		series_place(batch->tally.observations[i], batch->tally.time);
		series_observe(batch->tally.observations[i], batch->tally.time);
	}
	batch->tally.placed = true;
	if (batch->tally.n_observations > 0) {
		journal_bytes += footprint(&batch->tally);
		if (journal_bytes > GREATER(JOURNAL_LEAST, 2 * snapshot_bytes) ||
		    (int64_t)(snapshot_bytes + journal_bytes) > share_limit(SHARE_SERIES))
			take_snapshot();
		else
			store(&batch->arena, &batch->tally);
	}
	arena_free(&batch->arena);
}

/* `further` holds the labels after server, repo and branch. */
static void
observe(struct batch *batch, enum metric_id family, double value, ProtobufCBinaryData trace_id,
    const char *const *further)
{
	Observation *observation = arena_message(&batch->arena, &observation__descriptor);

	observation->family = family;
	observation->n_labels = metric_n_labels(&metric_table[family]);
	observation->labels = ARENA_ARRAY(&batch->arena, char *, observation->n_labels);
	observation->labels[0] = batch->server;
	observation->labels[1] = batch->repo;
	observation->labels[2] = batch->branch;
	memcpy(observation->labels + 3, further, (observation->n_labels - 3) * sizeof(char *));
	observation->value = value;
	if (value > 0 || metric_table[family].type == METRIC_HISTOGRAM)
		observation->trace_id = trace_id;
	ARENA_PUSH(
	    &batch->arena, batch->tally.observations, batch->tally.n_observations, observation);
}

#define LABELS(...) ((const char *const[METRIC_LABELS_MAX]){__VA_ARGS__})

static double
seconds(int64_t ns)
{
	return (double)ns / NS_PER_S;
}

/*
 * Zeroes are observed too, so that a job's first retry or flake shows as an increase and not as a
 * new series.
 */
static void
observe_attempt(struct batch *batch, const Attempt *attempt)
{
	const char *result = model_result_name(attempt->result);
	const char *const *labels =
	    LABELS(attempt->stage, attempt->name, attempt->runner_class, result);
	ProtobufCBinaryData trace_id = attempt->trace_id;

	if (attempt->amends) {
		observe(batch, METRIC_QUEUE, seconds(attempt->queued), trace_id, labels);
		return;
	}
	observe(batch, METRIC_ATTEMPTS, 1, trace_id, LABELS(attempt->stage, attempt->name, result));
	observe(batch, METRIC_RETRIES, attempt->adds_retry ? 1 : 0, trace_id, labels);
	observe(batch, METRIC_FLAKES, attempt->adds_flake ? 1 : 0, trace_id, labels);
	if (attempt->started == 0 && attempt->enqueued != 0)
		observe(batch, METRIC_QUEUE, seconds(attempt->finished - model_enqueued(attempt)),
		    trace_id, labels);
	if (attempt->started == 0)
		return;
	observe(batch, METRIC_DURATION, seconds(attempt->finished - attempt->started), trace_id,
	    labels);
	if (attempt->queued >= 0)
		observe(batch, METRIC_QUEUE, seconds(attempt->queued), trace_id, labels);
}

/* Hooks may list no trigger for it. INT64_MAX if no child began since then. */
static int64_t
first_child(const Commit *commit, int64_t since)
{
	DB_QUERY(query,
	    "SELECT created FROM pipelines INDEXED BY pipelines_by_parent WHERE parent_id <> 0"
	    " AND parent_id = ? AND instance = ? AND created >= ? ORDER BY created LIMIT 1");
	sqlite3_stmt *row =
	    db_select(&query, "dsi", commit->pipeline_id, commit->instance, since / NS_PER_MS);

	if (!db_row(row))
		return INT64_MAX;
	int64_t created = sqlite3_column_int64(row, 0) * NS_PER_MS;

	db_done(row);
	return GREATER(created, since);
}

/* A run is pending until its first job or child starts. */
static void
observe_run(struct batch *batch, const Commit *commit)
{
	const Run *run = commit->run;
	const char *result = model_result_name(run->result),
		   *error = model_result_failed(run->result) ? result : "";
	ProtobufCBinaryData trace_id =
	    commit->n_records > 0 ? run->trace_id : (ProtobufCBinaryData){0};
	int64_t child = first_child(commit, run->start), began = LESSER(child, run->end);

	for (size_t i = 0; i < commit->n_attempts; i++)
		if (commit->attempts[i]->started >= run->start)
			began = LESSER(began, commit->attempts[i]->started);
	if (run->jobs_unheard && began == run->end)
		began = run->start;
	else
		observe(batch, METRIC_RUN_DURATION, seconds(began - run->start), trace_id,
		    LABELS(batch->name, batch->level, "pending", "", ""));
	observe(batch, METRIC_RUN_DURATION, seconds(run->end - began), trace_id,
	    LABELS(batch->name, batch->level, "executing", result, error));
	observe(batch, METRIC_RUN_ERRORS, error[0] != '\0', trace_id,
	    LABELS(batch->name, batch->level,
		error[0] != '\0' ? error : model_result_name(RESULT__FAILURE)));
}

static bool
exports(const Commit *commit)
{
	for (size_t i = 0; i < commit->n_attempts; i++)
		if (commit->attempts[i]->run != 0)
			return true;
	return commit->run != NULL;
}

void
count_commit(int64_t key, const Commit *commit)
{
	struct batch batch;

	if (commit->backfilled || !exports(commit) || !begin(&batch, key))
		return;
	for (size_t i = 0; i < commit->n_attempts; i++)
		if (commit->attempts[i]->run != 0 && !commit->attempts[i]->trigger)
			observe_attempt(&batch, commit->attempts[i]);
	if (commit->run != NULL)
		observe_run(&batch, commit);
	finish(&batch);
}

void
count_steps(int64_t key, const Attempt *attempt, Step *const *steps, size_t count, bool traced)
{
	static const char *const results[] = {"hit", "miss", "unknown"};
	struct batch batch;

	if (!begin(&batch, key))
		return;

	ProtobufCBinaryData trace_id =
	    traced && attempt->run == 1 ? batch.first_trace_id : (ProtobufCBinaryData){0};

	for (size_t i = 0; i < count; i++) {
		const Step *step = steps[i];
		const uint32_t lookups[] = {step->hits, step->misses, step->unknown};

		if (step->kind == STEP__KIND__STEP && step->duration >= 0)
			observe(&batch, METRIC_STEP, (double)step->duration / 1000, trace_id,
			    LABELS(attempt->stage, attempt->name, step->name));
		for (size_t k = 0;
		     step->kind == STEP__KIND__CACHE && k < (step->unknown > 0 ? 3 : 2); k++)
			observe(&batch, METRIC_CACHE, lookups[k], trace_id,
			    LABELS(attempt->stage, attempt->name, step->name, results[k]));
	}
	finish(&batch);
}

/*
 * Queried from the history each time, so that a lost event cannot leave the number wrong forever.
 */
static void
count_active(struct arena *arena, int64_t now)
{
	DB_QUERY(query,
	    "SELECT " RUN_LABELS
	    ", iif(executing, 'executing', 'pending'), count(*), pipelines.receiver"
	    " FROM pipelines INDEXED BY pipelines_active CROSS JOIN projects ON projects.key = "
	    "project"
	    " WHERE active > 0 AND active > ? GROUP BY 1, 2, 3, 4, 5, 6, 8");

	series_zero(METRIC_RUN_ACTIVE);
	for (sqlite3_stmt *row = db_select(&query, "i", now - role_config->active_timeout);
	     db_row(row);) {
		Observation observation = OBSERVATION__INIT;
		char *labels[6];

		for (size_t i = 0; i < COUNT(labels); i++)
			labels[i] = db_text(arena, row, (int)i);
		observation.family = METRIC_RUN_ACTIVE;
		observation.labels = labels;
		observation.n_labels = COUNT(labels);
		observation.value = sqlite3_column_double(row, COUNT(labels));
		if (!is_counted(db_text(arena, row, COUNT(labels) + 1)))
			continue;
		series_place(&observation, now);
		series_observe(&observation, now);
	}
}

Tally *
count_read(struct arena *arena)
{
	int64_t now = clock_now();

	count_active(arena, now);
	return series_list(arena, now);
}

size_t
count_of_project(const char *server, const char *repo, bool deletes)
{
	if (!role_config->counts_metrics && deletes)
		load(); /* what an earlier configuration counted */

	size_t count = series_of_project(server, repo, deletes);

	if (deletes) /* the stored rows may still name it in series that have expired */
		take_snapshot();
	return count;
}
