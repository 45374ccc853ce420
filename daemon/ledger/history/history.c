#include "daemon/ledger/history/history.h"

#include "common/arena.h"
#include "common/base.h"
#include "common/lineage.h"
#include "common/model.h"
#include "common/receiver.h"
#include "common/role.h"
#include "daemon/ledger/history/attempts.h"
#include "daemon/ledger/history/namesakes.h"
#include "daemon/ledger/history/projects.h"
#include "daemon/ledger/history/steps.h"
#include "daemon/ledger/history/watched.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define ROW_BYTES 256 /* roughly */
#define ANCESTORS_MAX 16 /* GitLab allows two; a forged loop must end too */
#define CHILDREN_MAX "1000" /* GitLab's limit for a whole family */
#define THE_PIPELINE " FROM pipelines WHERE id = ? AND instance = ?"

/* Until a pipeline stops, its `arrived` may lag by its shortest expiry time divided by this. */
#define LAG_SHARE 1000

struct standing {
	struct attempts_owner owner; /* its key is 0 for a pipeline that is not stored */
	int64_t barrier, project;
	bool has_run, has_parent;
	bool is_packed;
	bool is_current; /* a job's event would add nothing to its row */
};

static struct standing
standing_of(const Commit *commit)
{
	DB_QUERY(query,
	    "SELECT key, version, quiet, named, barrier, project, history NOTNULL, parent_id != 0,"
	    " record NOTNULL, arrived > ? AND receiver = ? AND (?3 = '' OR ref != '') AND (?4 = '' OR sha != '')"
	    " AND (?5 = 0 OR parent_id != 0) AND ?6 IN (0, root_id)"
	    " AND ?7 IN (0, origin)" THE_PIPELINE);
	int64_t lag = LESSER(role_config->retention, role_config->active_timeout) / LAG_SHARE;
	const Origin *origin = commit->origin;
	sqlite3_stmt *row = db_select(&query, "isssddids", clock_stamp() - lag, origin->receiver,
	    origin->ref, origin->sha, commit->parent_id, commit->root_id,
	    (int64_t)origin->run_origin, commit->pipeline_id, commit->instance);

	if (!db_row(row))
		return (struct standing){0};
	struct standing standing = {
	    {sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
		sqlite3_column_int(row, 2) != 0, sqlite3_column_int(row, 3) != 0},
	    sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5),
	    sqlite3_column_int(row, 6) != 0, sqlite3_column_int(row, 7) != 0,
	    sqlite3_column_int(row, 8) != 0, sqlite3_column_int(row, 9) != 0};

	db_done(row);
	return standing;
}

static char *
find_root(struct arena *arena, const char *instance, char *id, char *parent_id)
{
	DB_QUERY(query, "SELECT parent_id, root_id" THE_PIPELINE);

	for (int depth = 0; parent_id[0] != '\0' && depth < ANCESTORS_MAX; depth++) {
		sqlite3_stmt *row = db_select(&query, "ds", parent_id, instance);

		id = parent_id;
		if (!db_row(row))
			break;
		char *root_id = db_id(arena, row, 1);
		parent_id = db_id(arena, row, 0);
		db_done(row);
		if (root_id[0] != '\0')
			return root_id;
	}
	return id;
}

/* An attempt that began after the last stop waits for the next stop. */
static bool
may_be_due(struct arena *arena, const Known *known, const Attempt *own, int64_t began)
{
	const History *history =
	    arena_unpack(arena, &history__descriptor, known->history.data, known->history.len);

	return history == NULL || (own != NULL && own->awaited_by != 0) ||
	    began / NS_PER_S <= history->horizon / NS_PER_S;
}

/*
 * Other attempts of the same name matter only if it may be exported now. A record is not
 * unpacked for them: that takes room, and the commit that follows may be refused for lack of it.
 */
static void
read_namesakes(struct arena *arena, Known *known, struct attempts_owner *owner,
    ProtobufCBinaryData record, const Lookup *lookup)
{
	const Attempt *own = known->n_attempts > 0 ? known->attempts[0] : NULL;
	const char *name = own != NULL && lookup->job[0] == '\0' ? own->name : lookup->job;

	if (known->history.len == 0 || (own != NULL && own->run != 0))
		return;
	if (record.len > 0)
		attempts_read_record_job(arena, known, record, name, lookup->attempt_id);
	else if (lookup->began == 0 ||
	    !attempts_sample_job(arena, known, owner, name, lookup->attempt_id,
		may_be_due(arena, known, own, lookup->began)))
		attempts_read_job(arena, known, owner, name, lookup->attempt_id);
}

/* When the last run began, or 0 if that is the first. */
static int64_t
latest_rerun(struct arena *arena, ProtobufCBinaryData packed)
{
	const History *history = packed.len > 0
	    ? arena_unpack(arena, &history__descriptor, packed.data, packed.len)
	    : NULL;

	return history != NULL && history->n_runs > 1 ? history->runs[history->n_runs - 1]->start
						      : 0;
}

/* Children may be known before their parent is. A child that has not stopped has no end. */
static void
read_children(struct arena *arena, Known *known, const Lookup *lookup)
{
	DB_QUERY(query,
	    "SELECT trigger_id, created, stopped, iif(stopped > created + duration, history, NULL)"
	    " FROM pipelines INDEXED BY pipelines_by_parent"
	    " WHERE parent_id <> 0 AND parent_id = ? AND instance = ? AND created > 0 "
	    "LIMIT " CHILDREN_MAX);

	for (sqlite3_stmt *row = db_select(&query, "ds", lookup->pipeline_id, lookup->instance);
	     db_row(row);) {
		Attempt *child = arena_message(arena, &attempt__descriptor);

		child->is_child = true;
		child->id = db_id(arena, row, 0);
		child->started = sqlite3_column_int64(row, 1) * NS_PER_MS;
		child->finished = sqlite3_column_int64(row, 2) * NS_PER_MS;
		child->enqueued = latest_rerun(arena, db_blob(arena, row, 3));
		ARENA_PUSH(arena, known->attempts, known->n_attempts, child);
	}
}

Known *
history_lookup(struct arena *arena, const Lookup *lookup)
{
	DB_QUERY(query,
	    "SELECT key, version, parent_id, root_id, active, history, executing, "
	    "named, receiver, record" THE_PIPELINE);
	Known *known = arena_message(arena, &known__descriptor);
	sqlite3_stmt *row = db_select(&query, "ds", lookup->pipeline_id, lookup->instance);

	known->request = lookup->request;
	if (db_row(row)) {
		struct attempts_owner owner = {
		    sqlite3_column_int64(row, 0), .named = sqlite3_column_int(row, 7) != 0};

		known->version = (uint64_t)sqlite3_column_int64(row, 1);
		known->parent_id = db_id(arena, row, 2);
		known->root_id = db_id(arena, row, 3);
		known->active = sqlite3_column_int64(row, 4) != 0;
		known->history = db_blob(arena, row, 5);
		known->executing = sqlite3_column_int(row, 6) != 0;
		known->receiver = db_text(arena, row, 8);

		ProtobufCBinaryData record = db_blob(arena, row, 9);

		db_done(row);
		if (record.len > 0)
			attempts_read_record(arena, known, record, lookup->attempt_id);
		else if (lookup->attempt_id[0] == '\0')
			attempts_read_all(arena, known, owner.key);
		else
			attempts_read_one(arena, known, owner.key, lookup->attempt_id);
		if (lookup->attempt_id[0] != '\0')
			read_namesakes(arena, known, &owner, record, lookup);
		for (size_t i = 0; i < known->n_attempts; i++)
			known->waiting += known->attempts[i]->finished != 0;
	}
	if (lookup->attempt_id[0] == '\0')
		read_children(arena, known, lookup);
	if (known->root_id[0] == '\0')
		known->root_id = find_root(arena, lookup->instance, lookup->pipeline_id,
		    lookup->parent_id[0] != '\0' ? lookup->parent_id : known->parent_id);
	if (lookup->project_id[0] != '\0')
		known->default_branch =
		    projects_default_branch(arena, lookup->instance, lookup->project_id);
	known->upstream_root_id = find_root(arena, lookup->instance, "", lookup->upstream_id);
	if (lookup->stops)
		known->namesakes = namesakes_of(arena, lookup->instance,
		    lookup->root_id[0] != '\0' ? lookup->root_id : known->root_id);
	if (lookup->stops && known->upstream_root_id[0] != '\0')
		known->upstream_namesakes =
		    namesakes_of(arena, lookup->instance, known->upstream_root_id);
	return known;
}

int64_t
history_describe(struct arena *arena, Task *task)
{
	DB_QUERY(query, "SELECT key, history, record" THE_PIPELINE);
	sqlite3_stmt *row = db_select(&query, "ds", task->pipeline_id, task->instance);
	Known known = KNOWN__INIT;

	if (!db_row(row))
		return 0;
	int64_t key = sqlite3_column_int64(row, 0);
	task->history = db_blob(arena, row, 1);
	ProtobufCBinaryData record = db_blob(arena, row, 2);
	db_done(row);
	if (record.len == 0)
		attempts_read_one(arena, &known, key, task->job_id);
	else if (task->job_id[0] != '\0')
		attempts_read_record(arena, &known, record, task->job_id);
	task->attempt = known.n_attempts > 0 ? known.attempts[0] : NULL;
	return key;
}

/* An absent value is bound as NULL, 0 or "", and then leaves the old one in place. */
#define KEEP(column, absent) \
	", " #column " = coalesce(nullif(excluded." #column ", " absent "), " #column ")"

/* A job's event only fills gaps: its ref, for example, may be a merge request's own. */
#define FILL(column) \
	", " #column " = iif(coalesce(" #column ", '') = '' OR (?2 AND excluded." #column \
	" != ''), excluded." #column ", " #column ")"

static void
write_pipeline(const Commit *commit, struct standing *standing, int64_t project)
{
	/* clang-format off */
	DB_QUERY(query,
	    "INSERT INTO pipelines (active, instance, id, version, barrier, arrived, parent_id, root_id,"
	    " history, quiet, project, receiver, ref, sha, branch, created, trace_id, duration, name,"
	    " executing, workflow, source, trigger_id, merge_request, target_branch, title, author,"
	    " stages, result, stopped, url, origin, fork)"
	    " VALUES (iif(?2, ?1, NULL), ?3, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
	    " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
	    " version = excluded.version, barrier = excluded.barrier, arrived = excluded.arrived,"
	    " parent_id = iif(?2 OR parent_id = 0, excluded.parent_id, parent_id),"
	    " quiet = excluded.quiet, project = excluded.project, receiver = excluded.receiver,"
	    " executing = executing OR excluded.executing, filtered = filtered AND NOT ?2,"
	    /* Only some of a pipeline's events may show that it is a merge queue's, which is 2. */
	    " origin = iif(origin = 2 OR excluded.origin = 0, origin, excluded.origin)"
	    FILL(ref) FILL(sha) KEEP(root_id, "0") KEEP(history, "NULL") KEEP(active, "NULL")
	    KEEP(branch, "''") KEEP(created, "0") KEEP(trace_id, "NULL") KEEP(duration, "0")
	    KEEP(name, "''") KEEP(workflow, "''") KEEP(source, "''") KEEP(trigger_id, "0")
	    KEEP(merge_request, "0") KEEP(target_branch, "''") KEEP(title, "''") KEEP(author, "''")
	    KEEP(stages, "''") KEEP(result, "0") KEEP(stopped, "0") KEEP(url, "''")
	    KEEP(fork, "0"));
	/* clang-format on */
	static const Summary unchanged = SUMMARY__INIT;
	const Summary *summary = commit->summary != NULL ? commit->summary : &unchanged;
	const Origin *origin = commit->origin;
	int64_t now = clock_stamp();
	struct arena arena = {0};

	db_write(&query, "iisdiiiddbiissssibisissddssssiisii", summary->active ? now : INT64_C(0),
	    (int64_t)(summary != &unchanged), commit->instance, commit->pipeline_id,
	    standing->owner.version, standing->barrier, now, commit->parent_id, commit->root_id,
	    commit->history, (int64_t)standing->owner.quiet, project, origin->receiver, origin->ref,
	    origin->sha, summary->branch, summary->created / NS_PER_MS, summary->trace_id,
	    summary->duration / NS_PER_MS, summary->name, (int64_t)summary->executing,
	    summary->workflow, summary->source, summary->trigger_id, summary->merge_request,
	    summary->target_branch, summary->title, summary->author,
	    attempts_join(&arena, summary->stages, summary->n_stages), (int64_t)summary->result,
	    summary->stopped / NS_PER_MS, origin->url, (int64_t)origin->run_origin, summary->fork);
	arena_free(&arena);
	if (standing->owner.key == 0)
		standing->owner.key = GREATER(sqlite3_last_insert_rowid(db_handle), 1);
}

/* The pipeline's row is in five indexes, so it is left alone where it can be. */
static void
write_owner(const Commit *commit, struct standing *standing, bool has_new_version)
{
	const Origin *origin = commit->origin;
	int64_t stopped = commit->summary != NULL ? commit->summary->stopped : 0;

	clock_confirm(GREATER(origin->as_of, stopped) / NS_PER_MS);

	int64_t project = projects_note(
	    commit->instance, origin->project, origin->receiver, origin->as_of / NS_PER_MS);

	if (has_new_version || commit->summary != NULL || !standing->is_current ||
	    standing->has_run || standing->project != project)
		write_pipeline(commit, standing, project);
}

static void
write_attempt(const struct standing *standing, const Attempt *attempt)
{
	if (attempt->amends)
		attempts_amend(standing->owner.key, attempt);
	else
		attempts_write(&standing->owner, attempt);
}

/* Whether it ends the pipeline, and no steps, logs or test reports are expected to follow. */
static bool
is_last(const Commit *commit)
{
	return commit->summary != NULL && commit->history.len > 0 && !commit->summary->active &&
	    !role_config->takes_steps &&
	    !receiver_reads(
		receiver_named(role_config, commit->origin->receiver), commit->instance);
}

static bool
replaces_its_row(const Attempt *attempt)
{
	return attempt->finished != 0 && !attempt->amends;
}

/* Finished attempts and their steps go straight into the record, where there will be one. */
static void
write_attempts(const Commit *commit, const struct standing *standing, bool is_new)
{
	struct packing packing;
	size_t more = 0;

	for (size_t i = 0; i < commit->n_attempts; i++) {
		if (replaces_its_row(commit->attempts[i])) {
			more += 1 + commit->attempts[i]->n_steps;
		} else {
			write_attempt(standing, commit->attempts[i]);
			is_new = false;
		}
	}

	bool packs = is_last(commit) && packing_begin(&packing, standing->owner.key, is_new, more);

	for (size_t i = 0; i < commit->n_attempts; i++) {
		if (!replaces_its_row(commit->attempts[i]))
			continue;
		if (packs)
			attempts_pack(&packing, &standing->owner, commit->attempts[i]);
		else
			attempts_write(&standing->owner, commit->attempts[i]);
	}
	steps_store_reported(standing->owner.key, packs ? &packing : NULL, commit);
	if (packs)
		packing_finish(&packing);
}

static bool
brings_nothing_known(const Commit *commit, int64_t key)
{
	for (size_t i = 0; key != 0 && i < commit->n_attempts; i++)
		if (commit->attempts[i]->finished != 0 &&
		    attempts_is_finished(key, commit->attempts[i]->id))
			return false;
	return true;
}

static bool
is_stale(const Commit *commit, struct standing *standing)
{
	int64_t seen = (int64_t)commit->version, key = standing->owner.key;

	if (commit->kind == COMMIT__KIND__BLIND)
		return standing->has_run || !brings_nothing_known(commit, key);
	if (commit->summary != NULL && key != 0 && !standing->has_run &&
	    attempts_count_finished(key) != commit->waiting)
		return true;
	if (standing->owner.version == seen)
		return false;
	if (commit->kind == COMMIT__KIND__WHOLE || standing->barrier > seen ||
	    standing->owner.version < seen)
		return true;
	/* Before the first stop an attempt only waits, whatever other attempts of its name do. */
	return standing->has_run && commit->n_attempts > 0 &&
	    attempts_changed(&standing->owner, commit->attempts[0], seen);
}

int64_t
history_apply(const Commit *commit)
{
	db_begin(); /* so that the reads share its locks */

	struct standing standing = standing_of(commit);
	bool is_new = standing.owner.key == 0;

	if (standing.is_packed && (commit->kind != COMMIT__KIND__BLIND || !standing.has_run))
		packing_undo(standing.owner.key);
	if (is_stale(commit, &standing) || namesakes_changed(commit))
		return 0;
	if (standing.owner.quiet && !commit->quiet)
		steps_forget(standing.owner.key);
	standing.owner.quiet = commit->quiet;

	bool has_new_version = commit->kind != COMMIT__KIND__BLIND || standing.owner.version == 0;

	standing.owner.version += has_new_version;
	if (commit->kind == COMMIT__KIND__WHOLE)
		standing.barrier = standing.owner.version;
	write_owner(commit, &standing, has_new_version);
	write_attempts(commit, &standing, is_new);
	watched_note(standing.owner.key, commit);
	return standing.owner.key;
}

size_t
history_size(const Commit *commit)
{
	size_t bytes = commit->history.len + ROW_BYTES * (commit->n_attempts + 1);

	for (size_t i = 0; i < commit->n_attempts; i++) {
		const Attempt *attempt = commit->attempts[i];

		bytes += attempt->n_steps * MODEL_NAME_MAX;
		if (attempts_is_kept_whole(attempt, commit->quiet))
			bytes += attempt__get_packed_size(attempt);
	}
	return bytes;
}

bool
history_learns_parent(const Commit *commit)
{
	return commit->parent_id[0] != '\0' && !standing_of(commit).has_parent;
}

bool
history_has_stopped(const Commit *commit)
{
	return standing_of(commit).has_run;
}

/*
 * Where a pipeline's own events give no time for its start or a re-run, a running job does. A job
 * that is only queued must be a retry: a late report may be of one that the stop canceled.
 */
static void
note_under_way(int64_t key, const Attempt *attempt)
{
	DB_QUERY(query,
	    "UPDATE pipelines SET active = ?1, executing = executing OR ?2 WHERE key = ?3 AND EXISTS"
	    " (SELECT 1 FROM attempts a WHERE a.pipeline = ?3 AND a.id = ?4 AND a.finished = 0"
	    " AND a.progress IN (2, 3) AND NOT a.awaited AND iif(history ISNULL, active,"
	    " a.started > stopped OR ?5 AND a.started = 0 AND a.enqueued > stopped))");

	db_write(&query, "iiidi", clock_stamp(), (int64_t)(attempt->started != 0), key, attempt->id,
	    (int64_t)(attempt->repeats != lineage_mark(attempt->id)));
}

/* It leaves the version alone, so it makes nothing stale. */
void
history_apply_progress(const Commit *commit)
{
	struct standing standing = standing_of(commit);

	if (standing.is_packed)
		packing_undo(standing.owner.key);
	write_owner(commit, &standing, false);
	for (size_t i = 0; i < commit->n_attempts; i++) {
		write_attempt(&standing, commit->attempts[i]);
		if (commit->attempts[i]->queued_on_arrival)
			note_under_way(standing.owner.key, commit->attempts[i]);
	}
}

void
history_mark_filtered(const Commit *commit)
{
	DB_QUERY(query,
	    "UPDATE pipelines SET filtered = 1 WHERE id = ? AND instance = ? AND receiver = ? AND "
	    "history ISNULL AND NOT filtered");

	db_write(&query, "dss", commit->pipeline_id, commit->instance, commit->origin->receiver);
}
