#include "daemon/analyst/history/ignore.h"

#include "common/base.h"
#include "common/model.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/stats/thresholds.h"

/* A job that may fail is a check of its own. Any other job fails its whole workflow. */
static bool
never_passes(const struct period_job *job)
{
	for (size_t i = 0; i < job->n_attempts; i++)
		if (!job->attempts[i]->may_fail || job->attempts[i]->result == RESULT__SUCCESS)
			return false;

	size_t failures = 0;

	for (size_t i = 0; i < job->n_attempts; i++)
		failures += model_result_failed(job->attempts[i]->result);
	return failures >= PUSH_NEVER_PASSES_RUNS;
}

/* A job matches by any name that a report shows for it. */
static bool
is_listed(struct period *period, const struct period_job *job)
{
	const char *names[] = {job->name, job->first_name, job->family->name,
	    job->place[0] != '\0' ? period_label(&period->arena, job->place, job->name)
				  : job->name};

	return settings_ignores(period->project.server, period->project.repo,
	    job->family->series->workflow, names, COUNT(names));
}

void
ignore_mark(struct period *period)
{
	for (size_t i = 0; i < period->n_series; i++)
		period->series[i]->ignored = settings_ignores(period->project.server,
		    period->project.repo, period->series[i]->workflow, NULL, 0);
	for (size_t i = 0; i < period->n_jobs; i++) {
		struct period_job *job = period->jobs[i];

		job->never_passes = never_passes(job);
		job->ignored =
		    job->never_passes || (!job->family->series->ignored && is_listed(period, job));
	}
	for (size_t i = 0; i < period->n_pipelines; i++) {
		struct period_pipeline *pipeline = period->pipelines[i];
		bool has_ignored = false;
		float end = 0;

		for (uint32_t k = 0; k < pipeline->n_attempts; k++) {
			const struct period_attempt *attempt = &pipeline->attempts[k];

			has_ignored |= attempt->job->ignored;
			end = attempt->job->ignored ? end : GREATER(end, attempt->finished);
		}
		pipeline->duration = pipeline->wait;
		pipeline->wait = has_ignored ? end : pipeline->duration;
	}
}

void
ignore_find_followers(struct period *period)
{
	bool any = false;

	for (size_t i = 0; i < period->n_jobs; i++)
		any |= period->jobs[i]->ignored;
	for (size_t i = 0; i < period->n_jobs && any; i++) {
		const struct period_job *job = period->jobs[i];

		for (size_t k = 0; k < job->n_attempts && !job->ignored; k++) {
			const struct period_attempt *attempt = job->attempts[k];

			for (uint32_t n = 0; n < attempt->n_waits_for && !attempt->manual; n++) {
				struct period_job *needed =
				    attempt->pipeline->attempts[attempt->waits_for[n]].job;

				if (needed->ignored)
					needed->follower = job->family;
			}
		}
	}
}

/* Its failure may have kept a check from running. */
static bool
stopped_follower(const struct period_attempt *failed)
{
	const struct period_pipeline *pipeline = failed->pipeline;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++)
		if (pipeline->attempts[i].job->family == failed->job->follower)
			return false;
	return failed->job->follower != NULL;
}

bool
ignore_covers(const struct period_pipeline *pipeline)
{
	/* An unfinished pipeline may have other jobs to come. */
	bool covered = pipeline->n_attempts > 0 && pipeline->result != RESULT__NONE;

	for (uint32_t i = 0; i < pipeline->n_attempts && covered; i++)
		covered = pipeline->attempts[i].job->ignored;
	return covered || pipeline->series->ignored;
}

bool
ignore_passed(const struct period_pipeline *pipeline)
{
	bool excused = false;

	if (!model_result_failed(pipeline->result))
		return period_passed(pipeline);
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		if (attempt->next != PERIOD_NONE || attempt->may_fail ||
		    attempt->result == RESULT__SUCCESS)
			continue;
		if (!attempt->job->ignored || stopped_follower(attempt))
			return false;
		excused = true;
	}
	return excused;
}
