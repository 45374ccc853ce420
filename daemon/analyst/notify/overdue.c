#include "daemon/analyst/notify/overdue.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/live/live.h"
#include "daemon/analyst/stats/thresholds.h"

static uint64_t
fingerprint(struct arena *arena, int64_t project, bool running, char *name)
{
	char *strings[] = {arena_printf(arena, "%" PRId64, project),
	    running ? (char *)identity_stem(arena, name) : name};

	return table_fingerprint((struct table_key){running, strings, COUNT(strings)});
}

void
overdue_follow(struct overdue *overdue, int64_t project, int64_t pipeline)
{
	buf_printf(&overdue->projects, "%" PRId64 ",", project);
	if (overdue->first == 0 || pipeline < overdue->first)
		overdue->first = pipeline;
}

static void
read_starts(struct overdue *overdue, struct query *query)
{
	sqlite3_stmt *row = query_start(query,
	    "SELECT project, a.name, max(p.key) FROM pipelines p NOT INDEXED CROSS JOIN"
	    " attempts_of(p.key) a WHERE p.key >= ? AND started AND"
	    " project IN (SELECT value FROM json_each('[' || ? || '0]')) GROUP BY 1, 2",
	    "is", overdue->first, overdue->projects.data);

	while (query_row(query, row)) {
		struct table_key key = {fingerprint(
		    query->arena, sqlite3_column_int64(row, 0), false, query_text(query, row, 1))};

		*(int64_t *)lookup_record(&overdue->starts, key, sizeof(int64_t)) =
		    sqlite3_column_int64(row, 2);
	}
}

bool
overdue_has_started(const struct overdue *overdue, uint64_t print, int64_t pipeline)
{
	const int64_t *latest = lookup_find(&overdue->starts, (struct table_key){print});

	return latest != NULL && *latest >= pipeline;
}

/* A queued job whose runner class is unknown may be waiting for any class. */
static bool
has_runners_at_work(const Live *live, const LiveJob *job)
{
	bool is_known = strcmp(job->runner_class, "none") != 0;

	for (size_t i = 0; i < live->n_queues; i++) {
		const LiveQueue *queue = live->queues[i];

		if (queue->running > 0 && strcmp(queue->server, job->server) == 0 &&
		    (!is_known || strcmp(queue->runner_class, job->runner_class) == 0))
			return true;
	}
	return false;
}

/* After several outages long waits count as usual, and the live view would not see the next one. */
static bool
is_stalled(const Live *live, const LiveJob *job)
{
	return !job->running && job->held_by[0] == '\0' &&
	    job->seconds >
	    fmax(OVERDUE_STALLED_SECONDS, OVERDUE_STALLED_FACTOR * job->shortest_seconds) &&
	    !has_runners_at_work(live, job);
}

static bool
run_is_overdue(const LiveJob *job)
{
	double seconds = job->seconds, usual = job->usual_seconds;
	bool far_beyond = seconds >= OVERDUE_SHORT_JOB_FACTOR * usual ||
	    seconds >= OVERDUE_LONG_JOB_FACTOR * usual + OVERDUE_LONG_JOB_MARGIN_SECONDS;

	return far_beyond && seconds >= OVERDUE_RUN_LEAST_SECONDS &&
	    seconds >= OVERDUE_RUN_LONGEST_FACTOR * job->longest_seconds;
}

static bool
wait_is_overdue(const Live *live, const LiveJob *job)
{
	if (!has_runners_at_work(live, job))
		return job->seconds >= OVERDUE_IDLE_QUEUE_SECONDS;
	return job->seconds >= OVERDUE_BUSY_QUEUE_MAX_SECONDS ||
	    (job->seconds >= OVERDUE_BUSY_QUEUE_LEAST_SECONDS &&
		job->seconds >= OVERDUE_BUSY_QUEUE_FACTOR * fmax(job->longest_seconds, 0));
}

void
overdue_find(struct overdue *overdue, struct check *check)
{
	static const LiveInquiry everything = LIVE_INQUIRY__INIT;
	struct query *query = &check->query;
	Live *live = live_make(query, &everything, check->now, check->config->active_timeout);

	for (size_t i = 0; i < live->n_jobs; i++) {
		LiveJob *job = live->jobs[i];

		/* Anyone's fork can ask for any runner, or run forever. */
		job->late = (job->late || is_stalled(live, job)) && !job->from_fork;
		if (job->late && !job->running)
			overdue_follow(overdue, job->project_key, job->pipeline_key);
	}
	if (overdue->first != 0)
		read_starts(overdue, query);
	for (size_t i = 0; i < live->n_jobs; i++) {
		LiveJob *job = live->jobs[i];

		if (!job->late)
			continue;
		struct overdue_job late = {job,
		    fingerprint(query->arena, job->project_key, job->running, job->job),
		    job->running ? run_is_overdue(job) : wait_is_overdue(live, job)};

		if (job->seconds <
			OVERDUE_LOST_SECONDS + OVERDUE_LOST_FACTOR * fmax(job->usual_seconds, 0) &&
		    !overdue_has_started(overdue, late.fingerprint, job->pipeline_key + 1))
			ARENA_PUSH(query->arena, overdue->jobs, overdue->count, late);
	}
}

void
overdue_free(struct overdue *overdue)
{
	lookup_free(&overdue->starts);
	buf_free(&overdue->projects);
}
