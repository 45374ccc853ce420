#include "daemon/analyst/notify/late.h"

#include <inttypes.h>

#include "common/destination.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/notify/overdue.h"
#include "daemon/analyst/stats/thresholds.h"
#include "proto/memo.pb-c.h"

#define PREFIX "late "
#define INTERVAL_MAX_MS INT64_C(60000)
#define REMEMBERED_MAX 10000

/* A queued job or a running family, which is late or is remembered. */
struct tracked {
	LateMemo__Job *memo;
	bool is_known; /* from an earlier check */
	bool is_overdue;
	uint32_t n_late; /* of its jobs */
	LiveJob *oldest; /* of those */
};

/* One destination's jobs on one server. Servers' problems are independent. */
struct server {
	const char *name;
	struct tracked **jobs;
	size_t count;
};

/* Counts of the jobs in one state. */
struct incident {
	size_t fresh; /* overdue, and not known */
	size_t open; /* known, and their incident is not over */
	int64_t joined; /* the last of those */
	bool goes_on;
};

int64_t
late_interval(const Config *config)
{
	return destination_wanted(config, NOTICE__EVENT__LATE)
	    ? LESSER(config->notify_interval, INTERVAL_MAX_MS)
	    : 0;
}

/* In whole days, so that the memo seldom changes. */
static int64_t
end_of_quiet(const struct check *check)
{
	return (check->now / MS_PER_DAY + 1 + LATE_QUIET_DAYS) * MS_PER_DAY;
}

static struct tracked *
tracked_of(struct lookup *all, uint64_t fingerprint)
{
	return lookup_record(all, (struct table_key){fingerprint}, sizeof(struct tracked));
}

static void
observe(struct check *check, struct tracked *tracked, const struct overdue_job *late)
{
	LiveJob *job = late->job;

	if (tracked->memo == NULL) {
		tracked->memo = arena_message(check->query.arena, &late_memo__job__descriptor);
		tracked->memo->fingerprint = late->fingerprint;
		tracked->memo->running = job->running;
		tracked->memo->project = job->project_key;
	}
	tracked->memo->server = job->server;
	tracked->is_overdue |= late->is_overdue;
	if (tracked->n_late++ == 0 || job->seconds > tracked->oldest->seconds)
		tracked->oldest = job;
	if (!job->running) {
		tracked->memo->pipeline = GREATER(tracked->memo->pipeline, job->pipeline_key);
		tracked->memo->until = end_of_quiet(check);
	}
}

static bool
is_fresh(const struct tracked *tracked)
{
	return tracked->is_overdue && !tracked->is_known;
}

/* A queue has recovered when one of its jobs starts. Dropped jobs do not show that. */
static void
close_what_is_over(const struct server *server, const struct overdue *overdue)
{
	bool moves = false;

	for (size_t i = 0; i < server->count; i++) {
		LateMemo__Job *memo = server->jobs[i]->memo;

		if (server->jobs[i]->n_late == 0 &&
		    overdue_has_started(overdue, memo->fingerprint, memo->pipeline)) {
			moves = true;
			memo->until = 0;
		}
	}
	for (size_t i = 0; i < server->count; i++)
		if (server->jobs[i]->n_late == 0 && (moves || server->jobs[i]->memo->running))
			server->jobs[i]->memo->joined = 0;
}

static struct incident
incident_of(const struct server *server, bool running, int64_t now)
{
	struct incident incident = {0};
	size_t late = 0;

	for (size_t i = 0; i < server->count; i++) {
		const struct tracked *tracked = server->jobs[i];

		if ((bool)tracked->memo->running != running)
			continue;
		incident.fresh += is_fresh(tracked);
		if (tracked->memo->joined != 0) {
			incident.open++;
			late += tracked->n_late > 0;
			incident.joined = GREATER(incident.joined, tracked->memo->joined);
		}
	}
	incident.goes_on = late >= LATE_OUTAGE_JOBS || incident.joined > now - LATE_ONE_CAUSE_MS;
	return incident;
}

/* Whether a job has both started and passed since then. */
static bool
others_pass(struct query *query, const struct server *server, int64_t since)
{
	sqlite3_stmt *row = query_start(query,
	    "SELECT 1 FROM pipelines CROSS JOIN attempts_of(key) a"
	    " WHERE arrived >= ?1 AND started >= ?1 AND a.result = ?2 AND +instance = ?3 LIMIT 1",
	    "iis", since, (int64_t)RESULT__SUCCESS, server->name);

	return query_number(query, row) != 0;
}

static bool
is_new_queue(struct incident queued, struct incident hung)
{
	return queued.fresh > 0 && !queued.goes_on &&
	    !(hung.open >= LATE_COMMON_HANG_FAMILIES && hung.goes_on);
}

static bool
is_new_hang(
    struct query *query, const struct server *server, struct incident queued, struct incident hung)
{
	if (hung.fresh == 0)
		return false;
	if (!queued.goes_on && !hung.goes_on)
		return true;
	return hung.open + hung.fresh < LATE_COMMON_HANG_FAMILIES &&
	    others_pass(query, server, GREATER(queued.joined, hung.joined));
}

/* Sends nothing unless there is a newly late job of the kind that the notice is about. */
static void
send_notice(struct check *check, const Exporter *destination, const struct server *server,
    bool of_queue, bool of_hang)
{
	Notice notice = NOTICE__INIT;
	struct lookup projects = {0};

	for (size_t i = 0; i < server->count; i++) {
		const struct tracked *tracked = server->jobs[i];
		LiveJob *job = tracked->oldest;

		if (job == NULL || (job->running ? !of_hang || !is_fresh(tracked) : !of_queue))
			continue;
		if (is_fresh(tracked) && (notice.job == NULL || job->seconds > notice.job->seconds))
			notice.job = job;
		notice.late_jobs += tracked->n_late;
		lookup_record(&projects, (struct table_key){(uint64_t)job->project_key}, 0);
	}
	notice.late_projects = (uint32_t)projects.count;
	lookup_free(&projects);
	if (notice.job == NULL)
		return;
	notice.id = arena_printf(check->query.arena, "late-%016" PRIx64,
	    table_fingerprint(LOOKUP_KEY(notice.job->running != 0, destination->name,
		notice.job->server, notice.job->pipeline_id, notice.job->id)));
	notice.event = NOTICE__EVENT__LATE;
	notice.time = check->now;
	check_send(check, destination, &notice);
}

static void
check_server(struct check *check, const Exporter *destination, const struct server *server)
{
	struct incident queued = incident_of(server, false, check->now),
			hung = incident_of(server, true, check->now);
	bool of_queue = is_new_queue(queued, hung),
	     of_hang = is_new_hang(&check->query, server, queued, hung);

	send_notice(check, destination, server, of_queue, of_hang);
	for (size_t i = 0; i < server->count; i++) {
		LateMemo__Job *memo = server->jobs[i]->memo;

		if (!is_fresh(server->jobs[i]))
			continue;
		memo->joined = check->now;
		/* A job that hangs by itself gets no other notice for some days. */
		if (memo->running && of_hang && hung.fresh < LATE_COMMON_HANG_FAMILIES)
			memo->until = end_of_quiet(check);
	}
}

static void
check_servers(struct check *check, const Exporter *destination, const struct overdue *overdue,
    const struct lookup *all)
{
	struct lookup servers = {0};

	for (size_t i = 0; i < all->count; i++) {
		struct tracked *tracked = all->records[i];
		struct server *server =
		    lookup_record(&servers, LOOKUP_KEY(0, tracked->memo->server), sizeof(*server));

		server->name = tracked->memo->server;
		ARENA_PUSH(&servers.arena, server->jobs, server->count, tracked);
	}
	for (size_t i = 0; i < servers.count; i++) {
		close_what_is_over(servers.records[i], overdue);
		check_server(check, destination, servers.records[i]);
	}
	lookup_free(&servers);
}

static void
check_destination(struct check *check, const struct overdue *overdue, const Exporter *destination)
{
	struct arena *arena = check->query.arena;
	const char *key = arena_printf(arena, PREFIX "%s", destination->name);
	const LateMemo *last = check_recall(check, key, &late_memo__descriptor);
	Inquiry audience = filter_of_destination(destination);
	LateMemo next = LATE_MEMO__INIT;
	struct lookup all = {0};

	for (size_t i = 0; last != NULL && i < last->n_jobs; i++)
		*tracked_of(&all, last->jobs[i]->fingerprint) =
		    (struct tracked){arena_clone(arena, last->jobs[i]), .is_known = true};
	for (size_t i = 0; i < overdue->count; i++) {
		const struct overdue_job *late = &overdue->jobs[i];

		if (filter_passes_project(&audience, late->job->server, late->job->repo))
			observe(check, tracked_of(&all, late->fingerprint), late);
	}
	check_servers(check, destination, overdue, &all);
	for (size_t i = 0; i < all.count && next.n_jobs < REMEMBERED_MAX; i++) {
		const struct tracked *tracked = all.records[i];

		if (tracked->is_known ? tracked->n_late > 0 || tracked->memo->until > check->now
				      : tracked->is_overdue)
			ARENA_PUSH(arena, next.jobs, next.n_jobs, tracked->memo);
	}
	if (last != NULL ? !arena_same(arena, last, &next) : next.n_jobs > 0)
		check_remember(check, key, 0, &next);
	lookup_free(&all);
}

void
late_check(struct check *check)
{
	struct overdue overdue = {0};
	size_t count;
	struct check_memo *memos = check_recall_all(check, PREFIX, &late_memo__descriptor, &count);

	for (size_t i = 0; i < count; i++) {
		const LateMemo *memo = memos[i].message;

		for (size_t k = 0; k < memo->n_jobs; k++)
			if (!memo->jobs[k]->running)
				overdue_follow(
				    &overdue, memo->jobs[k]->project, memo->jobs[k]->pipeline);
	}
	overdue_find(&overdue, check);
	check_forget_departed(check, PREFIX, NOTICE__EVENT__LATE);
	for (size_t i = 0; i < check->config->n_exporters; i++)
		if (destination_takes(check->config->exporters[i], NOTICE__EVENT__LATE))
			check_destination(check, &overdue, check->config->exporters[i]);
	overdue_free(&overdue);
}
