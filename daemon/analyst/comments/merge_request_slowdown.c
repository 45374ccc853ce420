#include "daemon/analyst/comments/merge_request_slowdown.h"

#include <math.h>

#include "common/model.h"
#include "common/remark.h"
#include "daemon/analyst/comments/baseline.h"
#include "daemon/analyst/comments/rest_of_push.h"
#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/history/replay.h"
#include "daemon/analyst/live/beside_usual.h"
#include "daemon/analyst/stats/thresholds.h"

#define WEIGHED_MAX 50 /* each costs a replay */

struct suspect {
	const struct baseline_family *family;
	enum variation_evidence evidence;
	double slower_by, added;
};

struct study {
	struct arena *arena;
	struct baseline baseline;
	const Remark *said;
	struct replay replay;
	bool lacks_jobs, renames_jobs;
	struct suspect *suspects;
	size_t n_suspects;
};

static double
seconds_of(const struct baseline_family *family)
{
	return period_ran(family->longest) - family->stall;
}

/* The wait with usual queues, no retries, and no job slower than usual except these suspects. */
static double
wait_with(struct study *study, size_t first, size_t count)
{
	const struct period_pipeline *pipeline = study->baseline.subject;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		const struct baseline_family *family =
		    &study->baseline.families[attempt->job->family->index];
		size_t at = 0;

		while (at < study->n_suspects && study->suspects[at].family != family)
			at++;
		bool suspected = at < study->n_suspects, kept = at >= first && at < first + count;

		if (attempt->next != PERIOD_NONE || attempt->manual ||
		    (suspected && !kept && !family->known))
			replay_remove(&study->replay, attempt);
		else
			replay_shorten(&study->replay, attempt,
			    attempt->queue_known
				? period_queued(attempt) - (float)family->usual_queue
				: 0,
			    (float)fmax(period_ran(attempt) -
				    (kept ? seconds_of(family)
					  : family->variation.expected_seconds),
				0));
	}
	return pipeline->wait - replay_saving(&study->replay, pipeline);
}

/* What the comment says of a family, under any name that it has run by. */
static const RemarkCause *
said_of(struct study *study, size_t index)
{
	const struct period_family *family = study->baseline.subject->series->families[index];
	period_name name = NULL;

	for (size_t j = 0; study->said != NULL && j < family->n_jobs; j++) {
		for (size_t i = 0; i < family->jobs[j]->n_attempts; i++) {
			if (name == family->jobs[j]->attempts[i]->name)
				continue;
			name = family->jobs[j]->attempts[i]->name;

			const char *whole = period_label(study->arena, family->place, name),
				   *stem = period_label(study->arena, family->place,
				       identity_stem(study->arena, name));

			for (size_t c = 0; c < study->said->n_causes; c++)
				if (model_same(study->said->causes[c]->job, whole) ||
				    model_same(study->said->causes[c]->job, stem))
					return study->said->causes[c];
		}
	}
	return NULL;
}

static bool
is_renamed(struct arena *arena, const struct period_attempt *attempt)
{
	return !model_same(
	    identity_stem(arena, attempt->name), identity_stem(arena, attempt->job->family->name));
}

/*
 * If standard jobs are missing, unknown jobs were probably renamed, or come from an older branch.
 */
static bool
is_new(const struct study *study, const struct baseline_family *family)
{
	return !family->known && !study->lacks_jobs &&
	    study->baseline.n_earlier >= COMMENT_REQUESTS_FOR_NEW;
}

static int
by_slowdown(const void *a, const void *b)
{
	return ORDER(
	    ((const struct suspect *)b)->slower_by, ((const struct suspect *)a)->slower_by);
}

static int
by_added(const void *a, const void *b)
{
	return ORDER(((const struct suspect *)b)->added, ((const struct suspect *)a)->added);
}

static void
find_suspects(struct study *study)
{
	for (size_t i = 0; i < study->baseline.n_families; i++) {
		const struct baseline_family *family = &study->baseline.families[i];

		if (family->longest == NULL || family->longest->manual || family->longest->trigger)
			continue;
		const RemarkCause *said = said_of(study, i);
		struct suspect suspect = {family,
		    variation_evidence_of(&family->variation, family->runs[BASELINE_OWN]),
		    seconds_of(family) - (family->known ? family->variation.expected_seconds : 0)};

		if (is_new(study, family) ||
		    (said != NULL &&
			suspect.slower_by > COMMENT_REMAINING_SHARE *
				(said->seconds - fmax(said->usual_seconds, 0))))
			suspect.evidence = VARIATION_SEVERAL_RUNS;
		if (suspect.evidence != VARIATION_NONE)
			ARENA_PUSH(study->arena, study->suspects, study->n_suspects, suspect);
	}
	SORT(study->suspects, study->n_suspects, by_slowdown);
	study->n_suspects = LESSER(study->n_suspects, WEIGHED_MAX);
}

/*
 * Among many jobs, now and then one stalls. So a single run of a job that is usually far from the
 * critical path counts only if no job has stalled before, and if it is far worse than any job's
 * worst run.
 */
static void
excuse_stalls(struct study *study)
{
	double usual = wait_with(study, 0, 0), worst = 1;
	size_t kept = 0;

	for (size_t i = 0; i < study->baseline.n_families; i++)
		if (study->baseline.families[i].variation.expected_seconds >
		    COMMENT_STALL_JOB_SECONDS)
			worst =
			    fmax(worst, variation_worst(&study->baseline.families[i].variation));
	for (size_t i = 0; i < study->n_suspects; i++)
		study->suspects[i].added = wait_with(study, i, 1) - usual;
	for (size_t i = 0; i < study->n_suspects; i++) {
		struct suspect suspect = study->suspects[i];
		double own = suspect.family->variation.expected_seconds;

		if (suspect.evidence != VARIATION_ONE_RUN ||
		    suspect.slower_by - suspect.added < COMMENT_SLACK_SHARE * own ||
		    (worst < COMMENT_STALL_FACTOR &&
			seconds_of(suspect.family) > COMMENT_BEYOND_WORST_FACTOR * worst * own))
			study->suspects[kept++] = suspect;
	}
	study->n_suspects = kept;
}

/* Only a pipeline that ran the blamed jobs, or is complete without them, can clear the comment. */
static bool
can_clear(struct study *study)
{
	const Remark *said = study->said;

	if (said == NULL || model_same(said->pipeline_id, study->baseline.subject->id))
		return false;
	for (size_t i = 0; i < study->baseline.n_families; i++) {
		const struct baseline_family *family = &study->baseline.families[i];
		const RemarkCause *cause = said_of(study, i);

		if (cause == NULL)
			continue;
		if ((cause->kind == REMARK_CAUSE__KIND__NEW_JOB || !family->known) &&
			    !family->present
			? study->lacks_jobs || study->baseline.subject->result == RESULT__BLOCKED
			: family->longest == NULL ||
			    (family->known && family->variation.count == 0))
			return false;
	}
	return true;
}

static RemarkCause *
explain(struct study *study, const struct suspect *suspect)
{
	struct arena *arena = study->arena;
	const struct period_attempt *attempt = suspect->family->longest;
	const struct period_job *job = attempt->job;
	struct usual_job usual = usual_of(&study->baseline.usual, job);
	struct delay slower = {DELAY_SLOWER_JOB, arena_message(arena, &shown_job__descriptor),
	    attempt, suspect->slower_by};
	RemarkCause *cause = arena_message(arena, &remark_cause__descriptor);

	cause->kind = REMARK_CAUSE__KIND__NEW_JOB;
	cause->job = period_label(arena, job->place,
	    job->family->n_jobs > 1 ? identity_stem(arena, attempt->name) : attempt->name);
	cause->added_seconds = round(suspect->added);
	cause->seconds = round(seconds_of(suspect->family));
	cause->usual_seconds = round(usual.run.median);
	if (!suspect->family->known)
		return cause;
	cause->kind = REMARK_CAUSE__KIND__SLOWER_JOB;
	beside_usual_steps(arena, &slower, &usual);
	if (slower.step != NULL &&
	    !(model_step_is_setup(slower.step) && suspect->family->stall > suspect->slower_by)) {
		cause->kind = REMARK_CAUSE__KIND__SLOWER_STEP;
		cause->step = (char *)slower.step;
	}
	if (slower.cause == DELAY_CACHE_MISS) {
		cause->kind = REMARK_CAUSE__KIND__CACHE_MISS;
		cause->cache = (char *)slower.detail;
	}
	return cause;
}

/* The added wait is split by what each suspect would add alone; if none would add any, by size. */
static void
name_causes(struct study *study, Remark *remark)
{
	struct suspect *suspect, *end = study->suspects + study->n_suspects;
	double alone = 0, slower_by = 0;

	for (suspect = study->suspects; suspect < end; suspect++) {
		alone += suspect->added;
		slower_by += suspect->slower_by;
	}
	for (suspect = study->suspects; suspect < end; suspect++)
		suspect->added = remark->added_seconds *
		    (alone >= 1 ? suspect->added / alone : suspect->slower_by / slower_by);
	SORT(study->suspects, study->n_suspects, by_added);
	for (suspect = study->suspects; suspect < end && remark->n_causes < REMARK_CAUSES_MAX &&
	     suspect->added >= COMMENT_NAMED_SHARE * study->suspects[0].added;
	     suspect++)
		ARENA_PUSH(study->arena, remark->causes, remark->n_causes, explain(study, suspect));
}

static Remark *
describe(struct arena *arena, const struct baseline *baseline)
{
	const struct period_pipeline *pipeline = baseline->subject;
	Remark *remark = arena_message(arena, &remark__descriptor);

	remark->instance = arena_strdup(arena, pipeline->series->project->server);
	remark->project_id = arena_strdup(arena, pipeline->series->project->id);
	remark->repo = arena_strdup(arena, pipeline->series->project->repo);
	remark->merge_request = arena_strdup(arena, pipeline->merge_request);
	remark->pipeline_id = arena_strdup(arena, pipeline->id);
	remark->sha = arena_strdup(arena, pipeline->sha);
	remark->default_branch = arena_strdup(arena, baseline->branch);
	remark->wait_seconds = roundf(pipeline->wait);
	remark->usual_seconds = round(usual_wait(&baseline->usual).median);
	remark->compared = (uint32_t)baseline->compared;
	remark->beside_requests = baseline->beside_requests;
	return remark;
}

static Remark *
decide(struct study *study, struct query *query, double min_added)
{
	const struct baseline *baseline = &study->baseline;
	Remark *remark = describe(study->arena, baseline);

	for (size_t i = 0; i < baseline->n_families; i++) {
		const struct baseline_family *family = &baseline->families[i];

		study->lacks_jobs |= family->standard && !family->present;
		study->renames_jobs |=
		    family->longest != NULL && is_renamed(study->arena, family->longest);
	}
	find_suspects(study);
	excuse_stalls(study);

	double wait = wait_with(study, 0, study->n_suspects), added = wait - wait_with(study, 0, 0);

	/* A missing job may have been the longest, or have handed its work to the suspect. */
	double surely = study->lacks_jobs || study->renames_jobs
	    ? fmin(added, wait - baseline->standard_wait)
	    : added;

	if (round(surely) >= min_added)
		surely = fmin(
		    surely, rest_of_push_uncovered(query, baseline->subject, wait - added, wait));
	if (round(surely) >= min_added) {
		remark->added_seconds = round(surely);
		name_causes(study, remark);
		return remark;
	}
	remark->gone = true;
	return added < COMMENT_GONE_SHARE * min_added && can_clear(study) ? remark : NULL;
}

Remark *
merge_request_slowdown(struct query *query, int64_t root, const Remark *said, double min_added)
{
	struct arena arena = {0};
	struct query own = {&arena, query->db, query->code};
	struct study study = {&arena, .said = said};
	Remark *remark = NULL;

	if (baseline_load(&study.baseline, &own, root) && study.baseline.compared > 0 &&
	    !study.baseline.subject->series->ignored)
		remark = decide(&study, &own, fmax(min_added, 1));
	if (remark != NULL)
		remark = arena_clone(query->arena, remark);
	query->code = own.code;
	replay_free(&study.replay);
	period_free(&study.baseline.period);
	arena_free(&arena);
	return remark;
}
