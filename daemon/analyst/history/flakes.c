#include "daemon/analyst/history/flakes.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/history/endings.h"
#include "daemon/analyst/history/hangs.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

/*
 * What a pipeline tested. Jobs act on the ref or merge request, so that must agree too. Each entry
 * in a merge queue has a new ref and commit, so there it is the merge request as it was last
 * pushed.
 */
static const struct period_pipeline **
first_with_code(struct period *period, const struct period_pipeline *pipeline)
{
	bool has_request = pipeline->merge_request[0] != '\0',
	     queued = pipeline->origin == RUN_ORIGIN__MERGE_QUEUE;
	const char *sha = pipeline->sha, *ref = pipeline->ref;
	void **head = period_slot(period, PERIOD_KEY("head of", pipeline->merge_request));

	if (has_request && queued) {
		sha = *head != NULL ? *head : PERIOD_EMPTY;
		ref = pipeline->merge_request;
	} else if (has_request) {
		*head = (void *)sha;
		ref = pipeline->merge_request;
	}
	/* Jobs also act on what started them. */
	uint64_t kind = (uint64_t)pipeline->series->index << 3 | (uint64_t)queued << 2 |
	    (uint64_t)(pipeline->origin == RUN_ORIGIN__SCHEDULE) << 1 | has_request;

	return period_record(
	    period, PERIOD_KEY("code", sha, ref, kind), sizeof(struct period_pipeline *));
}

/* A run of another origin may have tested any code. */
static void
set_code(struct period *period, struct period_pipeline *pipeline)
{
	pipeline->code = pipeline->index;
	if (pipeline->sha[0] == '\0' || pipeline->origin == RUN_ORIGIN__OTHER)
		return;

	const struct period_pipeline **first = first_with_code(period, pipeline);

	*first = *first != NULL ? *first : pipeline;
	pipeline->code = (*first)->index;
}

static bool
script_failed(const struct period_attempt *attempt)
{
	return attempt->result == RESULT__FAILURE && attempt->ran && !attempt->hung &&
	    !attempt->trigger && !attempt->echoes;
}

/*
 * Marks a job's failed attempts in one pipeline whose retry passed. Returns the first pass, unless
 * another job of the same name stayed failed: then we cannot know which of them an earlier
 * pipeline's failure belongs to.
 */
static const struct period_attempt *
mark_retried(struct period_attempt *const *attempts, size_t count)
{
	const struct period_attempt *pass = NULL;
	size_t firsts = 0;
	bool stays_failed = false;

	for (size_t i = count; i-- > 0;) {
		struct period_attempt *attempt = attempts[i];
		const struct period_attempt *next = attempt->next != PERIOD_NONE
		    ? &attempt->pipeline->attempts[attempt->next]
		    : NULL;

		firsts += attempt->previous == PERIOD_NONE;
		if (attempt->result == RESULT__SUCCESS) {
			pass = attempt;
			continue;
		}
		attempt->passed_later =
		    next != NULL && (next->result == RESULT__SUCCESS || next->passed_later);
		stays_failed |= !attempt->passed_later;
	}
	return firsts > 1 && stays_failed ? NULL : pass;
}

/* `passes` has the next pass of each code, maybe of another job. Returns whether any flaked. */
static bool
mark_passes(const struct period_job *job, const struct period_attempt **passes)
{
	bool any = false;

	for (size_t end = job->n_attempts, first = end; end > 0; end = first) {
		const struct period_pipeline *pipeline = job->attempts[--first]->pipeline;

		while (first > 0 && job->attempts[first - 1]->pipeline == pipeline)
			first--;

		const struct period_attempt *later = passes[pipeline->code],
					    *own = mark_retried(job->attempts + first, end - first);

		for (size_t i = first; i < end; i++) {
			struct period_attempt *attempt = job->attempts[i];

			attempt->passed_later |= attempt->result != RESULT__SUCCESS &&
			    later != NULL && later->job == job &&
			    later->finished_at - attempt->finished_at <= FLAKES_RERUN_WITHIN_MS;
			attempt->flaked = attempt->passed_later && script_failed(attempt);
			any |= attempt->flaked;
		}
		if (own != NULL)
			passes[pipeline->code] = own;
	}
	return any;
}

/* A job's attempts from a failure on, in which each commit failed before any passed. */
struct streak {
	size_t end, commits;
};

static struct streak
streak_from(const struct period_job *job, size_t start)
{
	struct streak streak = {start, 0};
	const struct period_pipeline *last = NULL;
	int64_t first_pass = INT64_MAX;

	for (; streak.end < job->n_attempts; streak.end++) {
		const struct period_attempt *attempt = job->attempts[streak.end];
		const struct period_pipeline *pipeline = attempt->pipeline;
		bool new_commit = last == NULL || strcmp(last->sha, pipeline->sha) != 0;

		if (attempt->result == RESULT__SUCCESS) {
			if (new_commit)
				break;
			first_pass = LESSER(first_pass, attempt->finished_at);
		} else if (script_failed(attempt) && pipeline != last) {
			if (attempt->finished_at > first_pass)
				break;
			streak.commits += new_commit || pipeline->origin == RUN_ORIGIN__SCHEDULE;
			last = pipeline;
		}
	}
	return streak;
}

/* If more commits in a row fail than chance explains, the cause is outside the job. */
static void
unmark_outages(const struct period_job *job)
{
	struct rate_tally streaks = {0, (double)job->n_attempts};

	for (size_t i = 0; i < job->n_attempts; i++)
		streaks.hits += script_failed(job->attempts[i]) &&
		    (i == 0 || !script_failed(job->attempts[i - 1]));
	for (size_t i = 0; i < job->n_attempts;) {
		if (!script_failed(job->attempts[i])) {
			i++;
			continue;
		}

		struct streak streak = streak_from(job, i);
		bool outage = streak.commits >= FLAKES_OUTAGE_COMMITS_LEAST &&
		    rate_is_streak(streak.commits, streaks, FLAKES_OUTAGE_FALSE_ALARM);

		for (; i < streak.end; i++)
			job->attempts[i]->flaked &= !outage;
	}
}

/* An entry in a merge queue holds the code of those ahead of it, and so fails when they do. */
static void
unmark_inherited(const struct period_job *job)
{
	const struct period_attempt *ahead = NULL;

	for (size_t i = 0; i < job->n_attempts; i++) {
		struct period_attempt *attempt = job->attempts[i];

		if (attempt->pipeline->origin != RUN_ORIGIN__MERGE_QUEUE)
			continue;
		if (ahead != NULL && script_failed(ahead) && !ahead->flaked &&
		    ahead->finished_at > attempt->pipeline->created && attempt->next == PERIOD_NONE)
			attempt->flaked = false;
		ahead = attempt;
	}
}

void
flakes_mark(struct period *period)
{
	const struct period_attempt **passes =
	    base_calloc(period->n_pipelines, sizeof(struct period_attempt *));

	for (size_t i = 0; i < period->n_pipelines; i++)
		set_code(period, period->pipelines[i]);
	endings_mark(period);
	for (size_t s = 0; s < period->n_series; s++)
		for (size_t i = 0; i < period->series[s]->n_families; i++)
			hangs_mark(period->series[s]->families[i]);
	for (size_t i = 0; i < period->n_jobs; i++)
		if (mark_passes(period->jobs[i], passes)) {
			unmark_inherited(period->jobs[i]);
			unmark_outages(period->jobs[i]);
		}
	endings_blame_runners(period);
	free(passes);
}
