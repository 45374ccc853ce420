#include "daemon/analyst/waste/needless.h"

#include <math.h>

#include "daemon/analyst/stats/thresholds.h"

const Waste__Kind needless_kinds[NEEDLESS_REASONS] = {
    [NEEDLESS_RAN_ON] = WASTE__KIND__SUPERSEDED,
    [NEEDLESS_OUTLASTED] = WASTE__KIND__SUPERSEDED,
    [NEEDLESS_TWICE] = WASTE__KIND__DUPLICATE,
    [NEEDLESS_BEFORE_OPENING] = WASTE__KIND__DUPLICATE,
    [NEEDLESS_FLAKED] = WASTE__KIND__RETRIES,
    [NEEDLESS_RUNNER_FAILED] = WASTE__KIND__RETRIES,
    [NEEDLESS_PASSED] = WASTE__KIND__RETRIES,
    [NEEDLESS_RETRIED] = WASTE__KIND__RETRIES,
    [NEEDLESS_HUNG] = WASTE__KIND__HANGS,
    [NEEDLESS_WORKFLOW_FAILS] = WASTE__KIND__NEVER_PASSES,
    [NEEDLESS_JOB_FAILS] = WASTE__KIND__NEVER_PASSES,
};

static struct table_key
key_of(const struct period_attempt *attempt)
{
	return (struct table_key){(uintptr_t)attempt->job->place, (char *const *)&attempt->name, 1};
}

/*
 * Whether each job that ran for the merge request finished, rather than being canceled. Jobs are
 * matched by name, since the series may be another branch's.
 */
static struct lookup
list_jobs(const struct period_pipeline *request)
{
	struct lookup jobs = {0};

	for (uint32_t i = 0; request != NULL && i < request->n_attempts; i++)
		if (request->attempts[i].ran)
			*(bool *)lookup_record(&jobs, key_of(&request->attempts[i]),
			    sizeof(bool)) |= request->attempts[i].result != RESULT__CANCELLATION;
	return jobs;
}

/* Without retries, a commit runs again in a new pipeline. A schedule would have run anyway. */
static enum needless_reason
reason_to_retry(const struct period_attempt *attempt)
{
	const struct period_pipeline *pipeline = attempt->pipeline;
	bool repeated = attempt->next != PERIOD_NONE
	    ? pipeline->attempts[attempt->next].ran
	    : attempt->passed_later && pipeline->origin != RUN_ORIGIN__SCHEDULE &&
		(attempt->flaked || attempt->infrastructure);

	if (!repeated)
		return NEEDLESS_NOT;
	if (attempt->result == RESULT__SUCCESS)
		return attempt->manual ? NEEDLESS_NOT : NEEDLESS_PASSED;
	if (attempt->infrastructure)
		return NEEDLESS_RUNNER_FAILED;
	return attempt->flaked ? NEEDLESS_FLAKED : NEEDLESS_RETRIED;
}

/* Why an attempt need not have started at all. */
static enum needless_reason
reason_to_skip(const struct needless_run *run, const struct period_attempt *attempt)
{
	const bool *twin_finished = lookup_find(&run->twin_jobs, key_of(attempt));

	if (attempt->pipeline->series->never_passes)
		return NEEDLESS_WORKFLOW_FAILS;
	if (attempt->job->never_passes)
		return NEEDLESS_JOB_FAILS;
	if (twin_finished != NULL && (*twin_finished || attempt->result == RESULT__CANCELLATION))
		return run->twins->opened_later ? NEEDLESS_BEFORE_OPENING : NEEDLESS_TWICE;
	return NEEDLESS_NOT;
}

/* A cancellation takes some time, which no setting would save. */
static bool
was_canceled(const struct period_attempt *attempt, int64_t replaced)
{
	return attempt->superseded && attempt->finished_at >= replaced - ENDINGS_NEWER_AFTER_MS &&
	    attempt->finished_at - ENDINGS_NEWER_BEFORE_MS <= replaced;
}

struct needless_run
needless_begin(const struct period_pipeline *pipeline, const struct twins *twins)
{
	struct needless_run run = {twins, list_jobs(twins->request)};

	for (; run.unasked < pipeline->n_attempts; run.unasked++) {
		const struct period_attempt *attempt = &pipeline->attempts[run.unasked];

		if (attempt->by_hand && period_ready_at(attempt) > twins->replaced)
			break;
		run.canceled |= was_canceled(attempt, twins->replaced);
		run.replaced |= run.canceled ||
		    (attempt->ran &&
			attempt->finished_at - ENDINGS_NEWER_AFTER_MS > twins->replaced);
	}
	return run;
}

struct needless_attempt
needless_judge(const struct needless_run *run, const struct period_attempt *attempt)
{
	struct needless_attempt own = {reason_to_skip(run, attempt), .cut = period_ran(attempt)};
	int64_t replaced = run->twins->replaced;

	if (own.before != NEEDLESS_NOT)
		return own;
	own.before = attempt->hung ? NEEDLESS_HUNG : reason_to_retry(attempt);
	if (!run->replaced || attempt >= attempt->pipeline->attempts + run->unasked ||
	    attempt->finished_at <= replaced || was_canceled(attempt, replaced) ||
	    (run->canceled && attempt->finished_at - ENDINGS_NEWER_AFTER_MS <= replaced))
		return own;
	own.after = run->canceled ? NEEDLESS_OUTLASTED : NEEDLESS_RAN_ON;
	own.cut = fmax(own.cut - (double)(attempt->finished_at - replaced) / 1000, 0);
	return own;
}
