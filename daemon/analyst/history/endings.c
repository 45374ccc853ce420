#include "daemon/analyst/history/endings.h"

#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "common/model.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

/* `newer` has, by index, each pipeline's successor in its workflow and on its ref. */
static bool
is_superseded(const struct period_attempt *attempt, const struct period_pipeline *const *newer)
{
	for (const struct period_pipeline *each = newer[attempt->pipeline->index];
	     each != NULL && each->created <= attempt->finished_at + ENDINGS_NEWER_AFTER_MS;
	     each = newer[each->index])
		if (each->sha != attempt->pipeline->sha &&
		    each->created >= attempt->finished_at - ENDINGS_NEWER_BEFORE_MS)
			return true;
	return false;
}

static void
mark_superseded(struct period *period)
{
	const struct period_pipeline **newer =
	    base_calloc(period->n_pipelines + 1, sizeof(struct period_pipeline *));

	for (size_t p = period->n_pipelines; p-- > 0;) {
		struct period_pipeline *pipeline = period->pipelines[p];
		void **slot =
		    period_slot(period, PERIOD_KEY("newer run", pipeline->series, pipeline->ref));

		newer[p] = *slot;
		*slot = pipeline;
		for (struct period_attempt *each = pipeline->attempts;
		     each < pipeline->attempts + pipeline->n_attempts; each++)
			each->superseded =
			    each->result == RESULT__CANCELLATION && is_superseded(each, newer);
	}
	free(newer);
}

/* When an attempt made it impossible for its pipeline to pass; infinity if it did not. */
static float
spoiled_at(const struct period_attempt *attempt)
{
	return !attempt->may_fail &&
		(model_result_failed(attempt->result) || attempt->result == RESULT__CANCELLATION)
	    ? attempt->finished
	    : INFINITY;
}

/*
 * Sets `echoes` in all attempts that were queued after another had not passed, and before its
 * retry.
 */
static void
mark_followers(struct period_pipeline *pipeline)
{
	struct period_attempt *all = pipeline->attempts;
	float spoiled = INFINITY;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++)
		if (all[i].next == PERIOD_NONE)
			spoiled = fminf(spoiled, spoiled_at(&all[i]));
	for (uint32_t i = pipeline->n_attempts; i-- > 0;) {
		all[i].echoes = all[i].ran && all[i].n_waits_for > 0 && !all[i].by_hand &&
		    all[i].waits_for[0] != all[i].previous &&
		    spoiled <= all[i].ready + PERIOD_SLACK && spoiled < all[i].finished;
		if (all[i].previous != PERIOD_NONE)
			spoiled = fminf(spoiled, spoiled_at(&all[all[i].previous]));
	}
}

/* A job repeats others' results if its failures and theirs go together more often than not. */
static void
keep_echoes(const struct period_job *job)
{
	size_t together = 0, apart = 0;

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];
		bool failed = attempt->result == RESULT__FAILURE;

		together += failed && attempt->echoes;
		apart += attempt->echoes ? attempt->result == RESULT__SUCCESS : failed;
	}
	for (size_t i = 0; i < job->n_attempts; i++)
		job->attempts[i]->echoes &=
		    together > apart && job->attempts[i]->result == RESULT__FAILURE;
}

void
endings_mark(struct period *period)
{
	mark_superseded(period);
	for (size_t p = 0; p < period->n_pipelines; p++) {
		struct period_pipeline *pipeline = period->pipelines[p];

		mark_followers(pipeline);
		for (struct period_attempt *each = pipeline->attempts;
		     each < pipeline->attempts + pipeline->n_attempts; each++)
			each->infrastructure = each->result == RESULT__ERROR && !each->trigger &&
			    (each->ran || each->runner[0] != '\0');
	}
	for (size_t j = 0; j < period->n_jobs; j++)
		keep_echoes(period->jobs[j]);
}

/* A runner's failures of one kind, and how many it would have had by chance. */
struct suspect {
	double hits, expected;
};

/* One kind of failure, in one project. */
struct inquest {
	struct period *period;
	const char *kind;
	bool (*is_hit)(const struct period_attempt *);
	double hits;
};

static struct suspect *
suspect_of(const struct inquest *inquest, const struct period_attempt *attempt)
{
	return period_record(
	    inquest->period, PERIOD_KEY(inquest->kind, attempt->runner), sizeof(struct suspect));
}

/* Only attempts of the same job at about the same time are compared, since jobs and days differ. */
static void
count_hit(struct inquest *inquest, const struct period_job *job, size_t at)
{
	size_t start = at - LESSER(at, ENDINGS_NEIGHBOURS),
	       end = LESSER(at + ENDINGS_NEIGHBOURS + 1, job->n_attempts), ran = 0;

	for (size_t i = start; i < end; i++)
		ran += job->attempts[i]->ran;
	for (size_t i = start; i < end; i++)
		if (job->attempts[i]->ran)
			suspect_of(inquest, job->attempts[i])->expected += 1 / (double)ran;
	suspect_of(inquest, job->attempts[at])->hits++;
	inquest->hits++;
}

static bool
is_guilty(const struct suspect *own, double all)
{
	double share = own->expected / all;

	return own->hits >= INFRASTRUCTURE_ERRORS_LEAST && own->hits > own->expected + 1 &&
	    own->hits * (1 - share) >= INFRASTRUCTURE_BAD_FACTOR * (all - own->hits) * share &&
	    rate_is_sure(rate_evidence_above((struct rate_tally){own->hits, all}, share),
		INFRASTRUCTURE_BAD_CHANCE * share);
}

/* With `pass_suffices`, a later pass of the same code proves it, whichever runner it was. */
static void
hold(struct inquest inquest, bool pass_suffices)
{
	const struct period *period = inquest.period;

	for (size_t j = 0; j < period->n_jobs; j++)
		for (size_t i = 0; i < period->jobs[j]->n_attempts; i++)
			if (inquest.is_hit(period->jobs[j]->attempts[i]))
				count_hit(&inquest, period->jobs[j], i);
	for (size_t j = 0; j < period->n_jobs && inquest.hits > 0; j++)
		for (size_t i = 0; i < period->jobs[j]->n_attempts; i++) {
			struct period_attempt *each = period->jobs[j]->attempts[i];

			if (inquest.is_hit(each) &&
			    ((pass_suffices && each->passed_later) ||
				(each->runner[0] != '\0' &&
				    is_guilty(suspect_of(&inquest, each), inquest.hits)))) {
				each->infrastructure = true;
				each->flaked = false;
			}
		}
}

static bool
failed_in_setup(const struct period_attempt *attempt)
{
	return attempt->result == RESULT__FAILURE && attempt->ran &&
	    model_step_is_setup(attempt->failed_step);
}

static bool
flaked(const struct period_attempt *attempt)
{
	return attempt->flaked;
}

/*
 * A commit can break the setup too, with a missing action or submodule, so that alone
 * is no proof.
 */
void
endings_blame_runners(struct period *period)
{
	hold((struct inquest){period, "setup failures of", failed_in_setup}, true);
	hold((struct inquest){period, "flakes of", flaked}, false);
}
