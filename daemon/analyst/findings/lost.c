#include "daemon/analyst/findings/lost.h"

#include "common/cause.h"
#include "common/model.h"
#include "daemon/analyst/causes/slower/track.h"
#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

static const struct period_job *
chief_job(const struct period *period, const Finding *finding)
{
	period_name branch = period->project.default_branch;

	for (size_t i = 0; i < period->n_pipelines; i++)
		if (model_same(period->pipelines[i]->id, finding->pipeline_id))
			branch = period->pipelines[i]->series->branch;
	for (size_t i = 0; i < period->n_jobs && finding->n_jobs > 0; i++) {
		const struct period_job *job = period->jobs[i];

		if (job->family->series->branch == branch &&
		    model_same(job->family->series->workflow, finding->workflow) &&
		    model_same(job->place, finding->child) &&
		    (model_same(job->name, finding->jobs[0]) ||
			model_same(job->first_name, finding->jobs[0])))
			return job;
	}
	return NULL;
}

/* The runs that the finding compared, since it began. */
static struct samples
runs_since(struct arena *arena, const struct period *period, const struct period_job *job,
    const Finding *finding)
{
	struct track *track = track_gather(arena, period, job);

	while (track != NULL &&
	    (track_subject(track) != finding->subject ||
		!model_same(track->kind == TRACK_DURATION ? "" : track->name, finding->part)))
		track = track->next;
	for (size_t lane = 0; track != NULL && lane < TRACK_LANES; lane++)
		if (track->duration->labels[lane] != NULL &&
		    model_same(track->duration->labels[lane], finding->branch))
			return track_between(track, lane, finding->time, INT64_MAX);
	return (struct samples){0};
}

static struct samples
waits_since(struct arena *arena, const struct period_job *job, const Finding *finding)
{
	struct samples waits = {0};

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];

		if (attempt->ran && attempt->queue_known &&
		    attempt->pipeline->created >= finding->time)
			ARENA_PUSH(arena, waits.items, waits.count,
			    ((struct sample){attempt->pipeline->index, period_queued(attempt), 1}));
	}
	return waits;
}

/* The first run after the last episode of bad ones, which have the value 1; else their number. */
static size_t
end_of_episode(const struct samples *runs)
{
	return rate_tally(runs, 0, runs->count).hits > 0
	    ? rate_latest_episode(runs, LOST_FALSE_END).rise.end
	    : runs->count;
}

/* A run is bad if it is nearer to the level after the change than to the one before. */
static int64_t
level_ended_at(struct arena *arena, const struct period *period, const struct period_job *job,
    const Finding *finding)
{
	bool of_queue = finding->cause == CAUSE_RUNNERS;
	struct samples runs =
	    of_queue ? waits_since(arena, job, finding) : runs_since(arena, period, job, finding);
	struct samples bad = {0};
	struct change change = {.before = finding->before, .after = finding->after};

	if (runs.count == 0)
		return 0;
	for (size_t i = 0; i < runs.count; i++) {
		double way = (runs.items[i].value - change.before) / (change.after - change.before);

		ARENA_PUSH(
		    arena, bad.items, bad.count, ((struct sample){runs.items[i].at, way > 0.5, 1}));
	}

	size_t end = end_of_episode(&bad), count = runs.count - end;

	if (count < LOST_END_RUNS)
		return 0;
	/* A quiet weekend does not end a shortage of runners. */
	if (of_queue &&
	    period->times[runs.items[runs.count - 1].at] - period->times[runs.items[end].at] <
		LEVEL_QUEUE_DAYS * MS_PER_DAY)
		return 0;

	double level = finding->in_share || finding->subject == FINDING__SUBJECT__CACHE
	    ? sample_rate(runs.items + end, count)
	    : sample_median(runs.items + end, count);

	return change_is_over(&change, level) ? period->times[runs.items[end].at] : 0;
}

static int64_t
failures_ended_at(struct arena *arena, const struct period *period, const struct period_job *job,
    const Finding *finding)
{
	struct samples runs = {0};

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];
		bool failed = finding->cause == CAUSE_HANG ? attempt->hung : attempt->flaked;

		if (attempt->ran && attempt->pipeline->created >= finding->time)
			ARENA_PUSH(arena, runs.items, runs.count,
			    ((struct sample){attempt->pipeline->index, failed, 1}));
	}

	size_t end = end_of_episode(&runs);

	return end < runs.count ? period->times[runs.items[end].at] : 0;
}

int64_t
lost_ended_at(const struct period *period, const Finding *finding)
{
	const struct period_job *job = chief_job(period, finding);
	struct arena arena = {0};
	int64_t ended = 0;

	if (job == NULL)
		return 0;
	if (finding->cause != CAUSE_RUNNERS && identity_is_gone(job))
		ended = job->attempts[job->n_attempts - 1]->pipeline->created + 1;
	else if (finding->cause == CAUSE_HANG || finding->cause == CAUSE_FLAKY)
		ended = failures_ended_at(&arena, period, job, finding);
	else if (finding->cause == CAUSE_CACHE || finding->cause == CAUSE_RUNNERS ||
	    (finding->cause == CAUSE_SLOWER && !finding->is_of_test))
		ended = level_ended_at(&arena, period, job, finding);
	arena_free(&arena);
	return ended;
}
