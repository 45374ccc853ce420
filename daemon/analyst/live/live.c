#include "daemon/analyst/live/live.h"

#include <math.h>

#include "common/model.h"
#include "common/system.h"
#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/live/estimate.h"
#include "daemon/store/columns.h"

#define DEPTH_MAX 8 /* of child pipelines; it also stops a cycle */

struct reader {
	struct query *query;
	Live *live;
	const int64_t *roots; /* NULL for all */
	size_t n_roots;
	struct estimate_pipeline *open;
	size_t n_open;
};

struct open_pipeline {
	struct estimate_pipeline estimate;
	int64_t began, stopped;
	System system;
	char *branch, *project_url;
	bool from_fork;
};

static double
since(const struct reader *reader, int64_t unix_ms)
{
	return (double)GREATER(reader->live->now - unix_ms, 0) / 1000;
}

static bool
is_held(const LiveJob *job)
{
	return job->held_by[0] != '\0';
}

static void
count_queues(struct arena *arena, Live *live)
{
	struct lookup queues = {0};

	for (size_t i = 0; i < live->n_jobs; i++) {
		const LiveJob *job = live->jobs[i];

		if (is_held(job))
			continue;
		LiveQueue *queue = lookup_record(
		    &queues, LOOKUP_KEY(0, job->server, job->runner_class), sizeof(*queue));

		if (queue->server == NULL)
			live_queue__init(queue);
		queue->server = job->server;
		queue->runner_class = job->runner_class;
		queue->running += job->running;
		if (!job->running) {
			queue->queued++;
			queue->late += job->late;
			queue->longest_seconds = fmax(queue->longest_seconds, job->seconds);
		}
	}
	for (size_t i = 0; i < queues.count; i++)
		ARENA_PUSH(
		    arena, live->queues, live->n_queues, arena_clone(arena, queues.records[i]));
	lookup_free(&queues);
}

static void
add_job(struct reader *reader, struct open_pipeline *open, LiveJob *job)
{
	struct arena *arena = reader->query->arena;
	LivePipeline *pipeline = open->estimate.shown;

	job->server = pipeline->server;
	job->repo = pipeline->repo;
	job->workflow = pipeline->workflow;
	job->ref = pipeline->ref;
	job->branch = open->branch;
	job->from_fork = open->from_fork;
	job->pipeline_id = pipeline->id;
	job->pipeline_number = pipeline->number;
	job->url =
	    (char *)system_job_page(arena, open->system, open->project_url, pipeline->url, job->id);
	job->usual_seconds = job->shortest_seconds = job->longest_seconds = NAN;
	job->project_key = open->estimate.project;
	job->pipeline_key = open->estimate.key;
	ARENA_PUSH(arena, reader->live->jobs, reader->live->n_jobs, job);
	if (is_held(job)) {
		pipeline->held_by = job->held_by;
		pipeline->held++;
		reader->live->held++;
		return;
	}
	pipeline->running += job->running;
	pipeline->queued += !job->running;
	ARENA_PUSH(arena, open->estimate.jobs, open->estimate.n_jobs, job);
}

/* The columns that every query of jobs begins with. */
#define SELECT_JOB "SELECT id, name, stage, runner_class,"
enum { JOB_ID, JOB_NAME, JOB_STAGE, JOB_CLASS, JOB_COLUMNS };

static LiveJob *
take_job(struct query *query, sqlite3_stmt *row)
{
	LiveJob *job = arena_message(query->arena, &live_job__descriptor);

	job->id = query_text(query, row, JOB_ID);
	job->job = query_text(query, row, JOB_NAME);
	job->stage = query_text(query, row, JOB_STAGE);
	job->runner_class = query_text(query, row, JOB_CLASS);
	return job;
}

/*
 * No source reports when a hold began. It counts from the job's creation, or the end of the other
 * stages.
 */
static void
read_held_jobs(struct reader *reader, struct open_pipeline *open)
{
	enum { HOLD = JOB_COLUMNS, SINCE };
	struct query *query = reader->query;
	sqlite3_stmt *row = query_start(query,
	    "WITH ends AS MATERIALIZED (SELECT stage other, max(finished) last FROM attempts_of(?1)"
	    " GROUP BY stage ORDER BY last DESC LIMIT 2) " SELECT_JOB
	    " flags & ?2, max(created, ?4, coalesce((SELECT max(last) FROM ends WHERE"
	    " other != stage OR NOT created), 0)) FROM attempts_of(?1) WHERE flags & ?2"
	    " AND progress = ?3",
	    "iiii", open->estimate.key, (int64_t)ATTEMPT_HOLD, (int64_t)MODEL_HELD, open->began);

	while (query_row(query, row)) {
		LiveJob *job = take_job(query, row);

		job->held_by =
		    (char *)model_hold_name(sqlite3_column_int(row, HOLD) >> COLUMNS_HOLD_SHIFT);
		job->seconds = since(reader, sqlite3_column_int64(row, SINCE));
		add_job(reader, open, job);
		if (open->began == 0)
			open->began = sqlite3_column_int64(row, SINCE);
	}
}

_Static_assert(COLUMNS_REPEATS_SHIFT == 16, "the query of jobs spells it out");

/*
 * An attempt ended without an event if its pipeline has stopped since, or its job was created
 * again.
 */
static void
read_jobs(struct reader *reader, struct open_pipeline *open)
{
	enum { PROGRESS = JOB_COLUMNS, ENTERED, CREATED, RENEWED };
	struct query *query = reader->query;
	int64_t first = INT64_MAX;
	sqlite3_stmt *row = query_start(query,
	    SELECT_JOB
	    " progress, iif(started, started, enqueued),"
	    " created, max(created) OVER (PARTITION BY name, flags >> 16) FROM attempts_of(?)"
	    " WHERE NOT flags & ? AND progress >= ?",
	    "iii", open->estimate.key, (int64_t)ATTEMPT_TRIGGER, (int64_t)MODEL_QUEUED);

	while (query_row(query, row)) {
		int progress = sqlite3_column_int(row, PROGRESS);
		int64_t entered = sqlite3_column_int64(row, ENTERED),
			renewed = sqlite3_column_int64(row, RENEWED);

		if (entered != 0 && entered >= open->stopped)
			first = LESSER(first, entered);
		if (progress == MODEL_ENDED || entered < open->stopped ||
		    (progress == MODEL_RUNNING && renewed > entered &&
			renewed > sqlite3_column_int64(row, CREATED))) {
			open->estimate.shown->ended++;
			continue;
		}
		LiveJob *job = take_job(query, row);

		job->running = progress == MODEL_RUNNING;
		job->seconds = since(reader, entered);
		add_job(reader, open, job);
	}
	if (first != INT64_MAX && (open->began == 0 || open->stopped != 0))
		open->began = first;
}

static bool
is_asked_for(const struct reader *reader, int64_t root)
{
	for (size_t i = 0; i < reader->n_roots; i++)
		if (reader->roots[i] == root)
			return true;
	return reader->roots == NULL;
}

_Static_assert(RESULT__BLOCKED == 7, "the index pipelines_blocked and its query spell it out");

/*
 * `active` is NULL where only job events have come, and 0 where it has stopped at a manual job.
 * Such a pipeline lasts as long as its jobs do.
 */
static void
read_pipelines(struct reader *reader, const LiveInquiry *inquiry, int64_t timeout)
{
	/* clang-format off */
	enum { KEY, PROJECT, SYSTEM, SERVER, PATH, HOME, WORKFLOW, REF, BRANCH, ID, PARENT, TITLE,
	    URL, CREATED, STOPPED, ACTIVE, TRIGGER, FORK };
	/* clang-format on */
	struct query *query = reader->query;
	sqlite3_stmt *row = query_start(query,
	    "SELECT p.key, project, system, p.instance, path, j.url, workflow, ref,"
	    " iif(branch != '', branch, iif(ref = default_branch, ref, '')), p.id,"
	    " nullif(parent_id, 0), title, p.url, created, stopped, active, trigger_id != 0, fork != 0"
	    " FROM (SELECT key FROM pipelines INDEXED BY pipelines_open WHERE active IS NOT 0 AND"
	    " arrived > ?1 UNION ALL SELECT key FROM pipelines INDEXED BY pipelines_blocked"
	    " WHERE result = 7 AND stopped > ?1 AND active = 0) CROSS JOIN pipelines p USING (key)"
	    " CROSS JOIN projects j ON j.key = project WHERE NOT filtered AND"
	    " (?2 = '' OR ?2 IN (branch, ref)) AND ?3 IN ('', p.instance)",
	    "iss", reader->live->now - timeout, inquiry->branch, inquiry->server);
	const Inquiry filter = {.repos = inquiry->repos,
	    .n_repos = inquiry->n_repos,
	    .teams = inquiry->teams,
	    .n_teams = inquiry->n_teams};

	while (query_row(query, row)) {
		LivePipeline *shown = arena_message(query->arena, &live_pipeline__descriptor);
		int64_t key = sqlite3_column_int64(row, KEY), root = choose_root(query, key);

		shown->server = query_text(query, row, SERVER);
		shown->repo = query_text(query, row, PATH);
		if (!filter_passes_project(&filter, shown->server, shown->repo) ||
		    !is_asked_for(reader, root))
			continue;
		shown->workflow = query_text(query, row, WORKFLOW);
		shown->ref = query_text(query, row, REF);
		shown->id = query_text(query, row, ID);
		shown->parent_id = query_text(query, row, PARENT);
		shown->title = query_text(query, row, TITLE);
		shown->usual_seconds = shown->remaining_seconds = NAN;

		struct open_pipeline open = {
		    {shown, .key = key, sqlite3_column_int64(row, PROJECT), root,
			choose_workflow(query, root), sqlite3_column_int(row, TRIGGER) != 0},
		    sqlite3_column_int64(row, CREATED), sqlite3_column_int64(row, STOPPED),
		    sqlite3_column_int(row, SYSTEM), query_text(query, row, BRANCH),
		    query_text(query, row, HOME), sqlite3_column_int(row, FORK) != 0};

		shown->url = (char *)system_page(query->arena, query_text(query, row, URL),
		    open.project_url, system_of(open.system)->pipeline_page, shown->id);
		shown->number = system_pipeline_number(query->arena, shown->id, shown->url);
		read_jobs(reader, &open);
		read_held_jobs(reader, &open);
		if (sqlite3_column_int64(row, ACTIVE) == 0 &&
		    shown->queued + shown->running + shown->held == 0)
			continue;
		shown->seconds = since(reader, open.began);
		ARENA_PUSH(query->arena, reader->open, reader->n_open, open.estimate);
		ARENA_PUSH(query->arena, reader->live->pipelines, reader->live->n_pipelines, shown);
	}
}

/* A pipeline is late or held while a child is, and ends no sooner. */
static void
pass_upward(const Live *live)
{
	struct lookup by_id = {0};

	for (size_t i = 0; i < live->n_pipelines; i++) {
		LivePipeline *pipeline = live->pipelines[i];

		*(void **)lookup_record(&by_id, LOOKUP_KEY(0, pipeline->server, pipeline->id),
		    sizeof(void *)) = pipeline;
	}
	for (size_t i = 0; i < live->n_pipelines; i++) {
		const LivePipeline *child = live->pipelines[i];

		for (int depth = 0; depth < DEPTH_MAX; depth++) {
			void **found =
			    lookup_find(&by_id, LOOKUP_KEY(0, child->server, child->parent_id));

			if (found == NULL)
				break;
			LivePipeline *parent = *found;

			parent->late |= child->late;
			if (parent->held_by[0] == '\0')
				parent->held_by = child->held_by;
			parent->remaining_seconds = parent->late || parent->held_by[0] != '\0'
			    ? NAN
			    : fmax(parent->remaining_seconds, child->remaining_seconds);
			child = parent;
		}
	}
	lookup_free(&by_id);
}

static int
by_job_urgency(const void *a, const void *b)
{
	const LiveJob *x = *(LiveJob *const *)a, *y = *(LiveJob *const *)b;

	if (is_held(x) != is_held(y))
		return ORDER(is_held(x), is_held(y));
	return x->late != y->late ? ORDER(y->late, x->late) : ORDER(y->seconds, x->seconds);
}

static int
by_pipeline_urgency(const void *a, const void *b)
{
	const LivePipeline *x = *(LivePipeline *const *)a, *y = *(LivePipeline *const *)b;

	return x->late != y->late ? ORDER(y->late, x->late) : ORDER(y->seconds, x->seconds);
}

static int
by_queue_urgency(const void *a, const void *b)
{
	const LiveQueue *x = *(LiveQueue *const *)a, *y = *(LiveQueue *const *)b;

	return x->late != y->late ? ORDER(y->late, x->late)
				  : ORDER(y->longest_seconds, x->longest_seconds);
}

/* A child pipeline is counted as part of its parent. */
static double
remaining_of_all(const struct reader *reader)
{
	double remaining = NAN;

	for (size_t i = 0; i < reader->n_open; i++) {
		double own = reader->open[i].shown->remaining_seconds;

		if (isnan(own) && reader->open[i].root == reader->open[i].key)
			return NAN;
		remaining = fmax(remaining, own);
	}
	return remaining;
}

static Live *
read_live(struct reader *reader, const LiveInquiry *inquiry, int64_t now, int64_t timeout)
{
	Live *live = reader->live = arena_message(reader->query->arena, &live__descriptor);
	size_t limit = inquiry->limit != 0 ? inquiry->limit : LIVE_LIMIT_MAX;

	live->now = now;
	read_pipelines(reader, inquiry, timeout);
	estimate_all(reader->query, reader->open, reader->n_open, now, timeout);
	pass_upward(live);
	live->remaining_seconds = remaining_of_all(reader);
	count_queues(reader->query->arena, live);
	SORT(live->jobs, live->n_jobs, by_job_urgency);
	SORT(live->queues, live->n_queues, by_queue_urgency);
	SORT(live->pipelines, live->n_pipelines, by_pipeline_urgency);
	live->jobs_left_out = (uint32_t)(live->n_jobs - LESSER(live->n_jobs, limit));
	live->n_jobs -= live->jobs_left_out;
	live->pipelines_left_out = (uint32_t)(live->n_pipelines - LESSER(live->n_pipelines, limit));
	live->n_pipelines -= live->pipelines_left_out;
	return live;
}

Live *
live_make(struct query *query, const LiveInquiry *inquiry, int64_t now, int64_t timeout)
{
	return read_live(&(struct reader){query}, inquiry, now, timeout);
}

Live *
live_of_roots(struct query *query, const int64_t *roots, size_t count, int64_t now, int64_t timeout)
{
	static const LiveInquiry everything = LIVE_INQUIRY__INIT;

	return read_live(
	    &(struct reader){query, .roots = roots, .n_roots = count}, &everything, now, timeout);
}
