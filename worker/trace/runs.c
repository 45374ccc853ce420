#include "worker/trace/runs.h"

#include <inttypes.h>

#include "common/base.h"
#include "worker/trace/ids.h"
#include "worker/trace/in_place.h"

/*
 * A retry in a downstream pipeline reopens the trigger that waited for it, under the same id and
 * start.
 */
static bool
trigger_ended_again(const struct plan *plan, const Run *previous)
{
	for (size_t i = 0; i < plan->n_entries; i++) {
		const struct plan_entry *entry = &plan->entries[i];

		if (entry->report != NULL && entry->report->trigger && entry->attempt->run != 0 &&
		    plan_second(entry->report->finished) > plan_second(previous->end) &&
		    plan_second(entry->report->finished) > plan_second(entry->attempt->finished))
			return true;
	}
	return false;
}

/* Its latest run, if that lies between the pipeline's previous stop and this one. */
static Attempt *
rerun_of(const struct plan *plan, const Attempt *child, const Run *previous)
{
	if (!child->is_child || plan_second(child->enqueued) < plan_second(previous->end) ||
	    plan_second(child->finished) > plan_second(plan->stop))
		return NULL;
	Attempt *rerun = arena_copy(plan->arena, child, sizeof(*child));

	rerun->started = child->enqueued;
	return rerun;
}

static bool
lists_triggers(const Event *event)
{
	for (size_t i = 0; i < event->n_attempts; i++)
		if (event->attempts[i]->trigger)
			return true;
	return false;
}

static bool
brings_attempt(const struct plan *plan, int64_t previous)
{
	for (size_t i = 0; i < plan->n_entries; i++) {
		const Attempt *attempt = plan->entries[i].attempt;

		if (plan_waits(attempt) && plan_second(model_began(attempt)) >= previous &&
		    (plan->entries[i].report != NULL ||
			plan_second(model_began(attempt)) < plan_second(plan->stop)))
			return true;
	}
	return false;
}

/*
 * Where hooks list no triggers, a child's new run or the changed result shows it. `own` says that
 * the pipeline's own attempts explain its new stop.
 */
static bool
reopened_from_below(struct plan *plan, const Run *previous, bool own)
{
	State state = plan->event->pipeline->state;
	bool blocked = previous->result == RESULT__BLOCKED;

	/* A block is dated by the jobs listed, so two reports of the same one can differ. */
	if (blocked && (own || state == STATE__MANUAL))
		return false;
	bool reopened = trigger_ended_again(plan, previous) ||
	    (!own && (state == STATE__SUCCEEDED || state == STATE__FAILED) &&
		state != plan->history->pipeline->state);
	bool may_be = reopened || !own ||
	    (model_result_failed(previous->result) && !lists_triggers(plan->event));

	for (size_t i = 0; i < plan->known->n_attempts && may_be; i++) {
		Attempt *rerun = rerun_of(plan, plan->known->attempts[i], previous);

		if (rerun != NULL)
			ARENA_PUSH(plan->arena, plan->reruns, plan->n_reruns, rerun);
	}
	reopened |= plan->n_reruns > 0;
	plan->run_retries = reopened && !blocked;
	return reopened;
}

static bool
begins_new_run(struct plan *plan)
{
	const History *history = plan->history;

	if (plan->stop == 0 || history->n_runs == 0)
		return plan->stop != 0;
	if (plan->event->pipeline->reruns_in_place)
		return plan->run_retries = in_place_stops_again(plan);
	const Run *previous = history->runs[history->n_runs - 1];
	if (plan_second(plan->stop) <= plan_second(previous->end) ||
	    plan_second(plan->stop) < plan_second(history->horizon))
		return false;
	bool own = brings_attempt(plan, plan_second(previous->end));

	return reopened_from_below(plan, previous, own) || own;
}

static void
open_run(struct plan *plan, bool quiet)
{
	History *history = plan->history;
	Pipeline *pipeline = arena_copy(plan->arena, plan->event->pipeline, sizeof(*pipeline));
	Run **runs = ARENA_ARRAY(plan->arena, Run *, history->n_runs + 1);

	if (history->n_runs == 0) {
		history->root_id = pipeline->root_id[0] != '\0' ? pipeline->root_id
		    : model_parent_of(pipeline)[0] != '\0'	? plan->known->root_id
								: pipeline->id;
		history->threshold = ids_threshold(plan->receiver->sampling_percentage);
		history->quiet = quiet;
	}
	pipeline->n_variables = 0;
	pipeline->traceparent = "";
	history->pipeline = pipeline;
	for (size_t i = 0; i < history->n_runs; i++)
		runs[i] = history->runs[i];
	plan->run = runs[history->n_runs++] = arena_message(plan->arena, &run__descriptor);
	history->runs = runs;
	plan->number = (uint32_t)history->n_runs;
	plan->run->end = plan->stop;
	plan->run->stage_spans = plan->receiver->stage_spans;
	plan->history_changed = true;
}

/*
 * Where the source numbers a pipeline's runs, round n is run n in whatever order they are reported.
 * A round that is not reported yet has its ids, and no end.
 */
static void
open_round(struct plan *plan, bool quiet)
{
	History *history = plan->history;
	const Pipeline *pipeline = plan->event->pipeline;
	uint32_t round = pipeline->round;

	if (plan->stop == 0 || (round <= history->n_runs && history->runs[round - 1]->end != 0))
		return;
	while (history->n_runs < round) {
		open_run(plan, quiet);
		plan->run->end = 0;
		ids_round(plan->arena, pipeline->id, history->n_runs, plan->run);
		ids_round_apart(plan->arena, history, plan->known->namesakes);
		if (plan->receiver->retry_same_trace)
			plan->run->trace_id = history->runs[0]->trace_id;
	}
	plan->run = history->runs[round - 1];
	plan->number = round;
	plan->run->end = plan->stop;
	plan->run->start = LESSER(GREATER(pipeline->created, pipeline->restarted), plan->stop);
	plan->history_changed = true;
}

/* A stop that lists no jobs may arrive before their own events. */
static bool
lacks_jobs(const struct plan *plan)
{
	for (size_t i = 0; i < plan->n_entries; i++)
		if (plan->entries[i].attempt->finished == 0 &&
		    (plan->entries[i].attempt->state == STATE__ACTIVE ||
			(plan->entries[i].attempt->gated &&
			    plan->entries[i].attempt->result != RESULT__SKIP)))
			return true;
	return plan->n_fresh == 0;
}

/*
 * A pipeline's failure is the CI system's, or a timeout, only if its source or every job that
 * failed it says so.
 */
static Result
run_result(const struct plan *plan)
{
	Result result = model_result_of(plan->event->pipeline->state), cause = RESULT__NONE;

	if (result == RESULT__FAILURE && model_result_failed(plan->event->pipeline->failure) &&
	    plan->event->pipeline->failure != RESULT__FAILURE)
		return plan->event->pipeline->failure;
	for (size_t i = 0; i < plan->n_entries && result == RESULT__FAILURE; i++) {
		const struct plan_entry *entry = &plan->entries[i];
		Result own = entry->attempt->result;

		if (entry->report != NULL && !entry->superseded && !entry->attempt->allow_failure &&
		    model_result_failed(own))
			cause = cause == RESULT__NONE || cause == own ? own : RESULT__FAILURE;
	}
	return cause != RESULT__NONE ? cause : result;
}

/* Numeric ids are assigned in order. Other ids imply no order. */
static int
succession(const Attempt *x, const Attempt *y)
{
	return model_id_number(x->id) == 0 && x->created != y->created
	    ? ORDER(x->created, y->created)
	    : model_id_order(x->id, y->id);
}

void
runs_complete(struct plan *plan)
{
	const History *history = plan->history;
	const Pipeline *pipeline = history->pipeline;
	Run *run = plan->run;
	const Attempt *lowest = NULL;

	run->result = run_result(plan);
	if (pipeline->round != 0) {
		plan->lacks_jobs = lacks_jobs(plan);
		return;
	}
	plan->lacks_jobs = pipeline->reruns_in_place && lacks_jobs(plan);
	if (history->n_runs == 1) {
		run->start = pipeline->created;
		run->trace_id = ids_trace_apart(plan->arena, plan->receiver, pipeline->instance,
		    history->root_id, plan->known->namesakes);
		run->span_id = ids_pipeline(plan->arena, history->root_id, pipeline->id);
		return;
	}
	run->start = run->end;
	for (size_t i = 0; i < plan->n_fresh; i++) {
		const Attempt *attempt = plan->fresh[i]->attempt;

		if (attempt->run == history->n_runs) {
			lowest =
			    lowest == NULL || succession(attempt, lowest) < 0 ? attempt : lowest;
			run->start = LESSER(run->start, model_enqueued(attempt));
		}
	}
	for (size_t i = 0; i < plan->n_reruns; i++)
		run->start = LESSER(run->start, plan->reruns[i]->started);
	/*
	 * It is chance which of its attempts have been reported by now, so they must not decide its
	 * ids.
	 */
	int64_t stop = run->end;

	if (pipeline->reruns_in_place) {
		lowest = NULL;
		stop = pipeline->finished;
		run->start =
		    LESSER(run->start, pipeline->restarted != 0 ? pipeline->restarted : stop);
	}
	ids_bytes hash = IDS_HASH(plan->arena, MODEL_TRACE_ID_SIZE + IDS_SPAN_SIZE,
	    "run:", pipeline->instance, ":", pipeline->id, ":",
	    lowest != NULL ? lowest->id
			   : arena_printf(plan->arena, "@%" PRId64, plan_second(stop)));
	run->span_id = (ids_bytes){IDS_SPAN_SIZE, hash.data + MODEL_TRACE_ID_SIZE};
	run->trace_id = plan->run_retries && !plan->receiver->retry_same_trace
	    ? (ids_bytes){MODEL_TRACE_ID_SIZE, hash.data}
	    : history->runs[0]->trace_id;
}

/* A run lists its stages, so that one job's event need not look at all the others. */
void
runs_open_stages(struct plan *plan)
{
	size_t *n_before = ARENA_ARRAY(plan->arena, size_t, plan->history->n_runs);

	for (size_t n = 0; n < plan->history->n_runs; n++) {
		Run *run = plan->history->runs[n];
		char **stages = run->stages;

		n_before[n] = run->n_stages;
		for (run->n_stages = 0; run->n_stages < n_before[n];)
			ARENA_PUSH(plan->arena, run->stages, run->n_stages, stages[run->n_stages]);
	}
	for (size_t i = 0; i < plan->n_fresh; i++) {
		const Attempt *attempt = plan->fresh[i]->attempt;

		if (!plan_is_staged(plan->history, attempt))
			continue;
		Run *run = plan->history->runs[attempt->run - 1];
		size_t at = 0;

		while (at < run->n_stages && !model_same(run->stages[at], attempt->stage))
			at++;
		plan->fresh[i]->opens_stage = at >= n_before[attempt->run - 1];
		if (at == run->n_stages && at < MODEL_LIST_MAX) {
			ARENA_PUSH(plan->arena, run->stages, run->n_stages, attempt->stage);
			plan->history_changed = true;
		}
	}
}

void
runs_open(struct plan *plan, bool quiet)
{
	if (plan->event->pipeline->round != 0)
		open_round(plan, quiet);
	else if (begins_new_run(plan))
		open_run(plan, quiet);
}
