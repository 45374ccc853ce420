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

/* A run is bad if it is nearer to the level after the change than to the one before. */
static int64_t
level_ended_at(struct arena *arena, const struct period *period, const struct period_job *job,
    const Finding *finding)
{
	struct samples runs = runs_since(arena, period, job, finding);
	struct change change = {.before = finding->before, .after = finding->after};
	struct rate_tally early = {0}, late = {0, (double)runs.count};
	bool *is_bad = ARENA_ARRAY(arena, bool, runs.count + 1);
	double best = 0;
	size_t end = 0;

	for (size_t i = 0; i < runs.count; i++) {
		is_bad[i] =
		    2 * (runs.items[i].value - change.before) / (change.after - change.before) > 1;
		late.hits += is_bad[i];
	}
	for (size_t i = 0; i + 1 < runs.count; i++) {
		early = (struct rate_tally){early.hits + is_bad[i], early.tries + 1};
		late = (struct rate_tally){late.hits - is_bad[i], late.tries - 1};

		double evidence = rate_evidence(early, late);

		if (evidence > best) {
			best = evidence;
			end = i + 1;
		}
	}

	size_t count = runs.count - end;

	if (count < LOST_END_RUNS || !rate_is_sure(best, LOST_FALSE_END))
		return 0;

	double level = finding->in_share || finding->subject == FINDING__SUBJECT__CACHE
	    ? sample_rate(runs.items + end, count)
	    : sample_quantile_of(runs.items + end, count, 0.5, ARENA_ARRAY(arena, float, count));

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
	if (runs.count == 0 || rate_tally(&runs, 0, runs.count).hits == 0)
		return 0;

	struct rate_episode episode = rate_latest_episode(&runs, LOST_FALSE_END);

	return episode.ongoing ? 0 : period->times[runs.items[episode.rise.end].at];
}

int64_t
lost_ended_at(const struct period *period, const Finding *finding)
{
	const struct period_job *job = chief_job(period, finding);
	struct arena arena = {0};
	int64_t ended = 0;

	if (job == NULL)
		return 0;
	if (identity_is_gone(job))
		ended = job->attempts[job->n_attempts - 1]->pipeline->created + 1;
	else if (finding->cause == CAUSE_HANG || finding->cause == CAUSE_FLAKY)
		ended = failures_ended_at(&arena, period, job, finding);
	else if (finding->cause == CAUSE_CACHE ||
	    (finding->cause == CAUSE_SLOWER && !finding->is_of_test))
		ended = level_ended_at(&arena, period, job, finding);
	arena_free(&arena);
	return ended;
}
