#include "worker/trace/spans.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/system.h"
#include "worker/trace/resource.h"

/* The span that started a downstream pipeline: its trigger, or else the upstream pipeline's. */
static ids_bytes
upstream_span(const struct plan *plan, const Upstream *upstream, const char *root)
{
	return upstream->trigger_id[0] != '\0'
	    ? ids_trigger(plan->arena, upstream->trigger_id)
	    : ids_pipeline(plan->arena, root, upstream->pipeline_id);
}

/*
 * A round that is not reported yet gets its span later. But a merge request's first may only have
 * awaited approval, and then it never does.
 */
static size_t
first_with_span(const struct plan *plan)
{
	return plan->number > 1 && plan->history->runs[0]->end == 0 &&
	    plan->event->pipeline->merge_request != NULL;
}

static ids_bytes
run_parent(const struct plan *plan)
{
	const History *history = plan->history;
	const Run *first = history->runs[first_with_span(plan)];

	if (plan->run != first)
		return plan_in_first_trace(history, plan->run) ? first->span_id : (ids_bytes){0};
	if (model_same(history->root_id, history->pipeline->id))
		return (ids_bytes){0};
	if (model_parent_of(history->pipeline)[0] != '\0')
		return upstream_span(plan, history->pipeline->upstream, history->root_id);
	return ids_pipeline(plan->arena, history->root_id, history->root_id);
}

static void
describe_upstream(struct otlp *otlp, const struct plan *plan, const Upstream *upstream)
{
	const Pipeline *pipeline = plan->event->pipeline;
	const char *root = plan->known->upstream_root_id[0] != '\0' ? plan->known->upstream_root_id
								    : upstream->pipeline_id;

	otlp_text(
	    otlp, RESOURCE_KEY(pipeline, "pipeline.source.pipeline.id"), upstream->pipeline_id);
	otlp_text(
	    otlp, RESOURCE_KEY(pipeline, "pipeline.source.pipeline.job.id"), upstream->job_id);
	if (upstream->project != NULL) {
		otlp_text(otlp, RESOURCE_KEY(pipeline, "pipeline.source.pipeline.project.id"),
		    upstream->project->id);
		otlp_text(otlp,
		    RESOURCE_KEY(pipeline, "pipeline.source.pipeline.project.namespace"),
		    upstream->project->path);
		otlp_text(otlp, RESOURCE_KEY(pipeline, "pipeline.source.pipeline.project.url"),
		    upstream->project->url);
	}
	if (!upstream->is_parent)
		otlp_link(otlp, "upstream",
		    ids_trace_apart(plan->arena, plan->receiver, pipeline->instance, root,
			plan->known->upstream_namesakes),
		    upstream_span(plan, upstream, root));
}

static void
add_run(struct otlp *otlp, const struct plan *plan, const struct timing *timing)
{
	const Pipeline *pipeline = plan->event->pipeline;
	const Run *run = plan->run;
	size_t number = plan->number;
	ids_bytes caller_trace, caller_span;
	bool sampled;

	otlp_span(otlp, "pipeline",
	    (struct otlp_place){run->trace_id, run->span_id, run_parent(plan), .serves = true},
	    arena_printf(plan->arena, "RUN %s", resource_pipeline_name(pipeline)), run->start,
	    run->end);
	otlp_text(otlp, "cicd.pipeline.action.name", "RUN");
	otlp_text(otlp, "cicd.pipeline.result", model_result_name(run->result));
	if (model_result_failed(run->result))
		otlp_error(otlp, model_result_name(run->result));
	otlp_text(otlp, RESOURCE_KEY(pipeline, "pipeline.source"), pipeline->source);
	otlp_integer(otlp, "pipetrace.run.number", (int64_t)number);
	if (!run->jobs_unheard) {
		otlp_seconds(otlp, "pipetrace.time.running", timing->running);
		if (!timing->queue_unknown)
			otlp_seconds(otlp, "pipetrace.time.queued", timing->queued);
		otlp_seconds(otlp, "pipetrace.time.waiting", timing->waiting);
	}
	if (number > 1 + first_with_span(plan)) {
		const Run *previous = plan->history->runs[number - 2];

		if (previous->end != 0)
			otlp_seconds(
			    otlp, "pipetrace.run.wait", GREATER(run->start - previous->end, 0));
		otlp_link(otlp, "previous_run", previous->trace_id, previous->span_id);
	}
	if (pipeline->upstream != NULL)
		describe_upstream(otlp, plan, pipeline->upstream);
	if (ids_traceparent(
		plan->arena, pipeline->traceparent, &caller_trace, &caller_span, &sampled))
		otlp_link(otlp, "caller", caller_trace, caller_span);
	for (size_t i = 0; i < pipeline->n_variables; i++)
		otlp_text(otlp,
		    arena_printf(plan->arena, "pipetrace.variable.%s", pipeline->variables[i]->key),
		    pipeline->variables[i]->value);
}

static ids_bytes
stage_id(const struct plan *plan, const Attempt *attempt)
{
	return IDS_HASH(plan->arena, IDS_SPAN_SIZE, "stage:", plan->history->root_id, ":",
	    plan->history->pipeline->id, arena_printf(plan->arena, ":%" PRIu32 ":", attempt->run),
	    attempt->stage);
}

static int
by_stage(const void *a, const void *b)
{
	const Attempt *x = (*(struct plan_entry *const *)a)->attempt,
		      *y = (*(struct plan_entry *const *)b)->attempt;

	return x->run != y->run ? ORDER(x->run, y->run) : strcmp(x->stage, y->stage);
}

/* A stage's span goes out with the first of its jobs to be exported, and covers those. */
static void
add_stages(struct otlp *otlp, const struct plan *plan)
{
	struct plan_entry **staged = NULL;
	size_t count = 0;

	for (size_t i = 0; i < plan->n_fresh; i++)
		if (plan->fresh[i]->opens_stage)
			ARENA_PUSH(plan->arena, staged, count, plan->fresh[i]);
	if (count > 0)
		qsort(staged, count, sizeof(struct plan_entry *), by_stage);
	for (size_t first = 0, next = 0; first < count; first = next) {
		const Attempt *member = staged[first]->attempt;
		const Run *run = plan_run_of(plan->history, member);
		int64_t start = INT64_MAX, end = 0;

		for (; next < count && by_stage(&staged[first], &staged[next]) == 0; next++) {
			start = LESSER(start, model_began(staged[next]->attempt));
			end = GREATER(end, staged[next]->attempt->finished);
		}
		otlp_span(otlp, "stage",
		    (struct otlp_place){run->trace_id, stage_id(plan, member), run->span_id},
		    member->stage, start, end);
	}
}

static void
describe_runner(struct otlp *otlp, const Runner *runner)
{
	otlp_text(otlp, "cicd.worker.id", runner->id);
	otlp_text(otlp, "cicd.worker.name", runner->description);
	otlp_text(otlp, "cicd.worker.type", runner->type);
	otlp_texts(otlp, "cicd.worker.tags", runner->tags, runner->n_tags);
	otlp_flag(otlp, "cicd.worker.shared", runner->shared);
}

static void
describe_environment(struct otlp *otlp, const Pipeline *pipeline, const Attempt *attempt)
{
	const Environment *environment = attempt->environment;

	otlp_text(otlp, "deployment.environment.name", environment->name);
	otlp_text(otlp, "cicd.pipeline.task.run.environment.name", environment->name);
	otlp_text(otlp, RESOURCE_KEY(pipeline, "environment.action"), environment->action);
	otlp_text(otlp, RESOURCE_KEY(pipeline, "environment.deployment_tier"), environment->tier);
	/* The other actions prepare, verify, access or stop an environment. */
	if (strcmp(environment->action, "start") != 0)
		return;
	otlp_text(otlp, "cicd.pipeline.task.type", "deploy");
	if (attempt->result == RESULT__SUCCESS || model_result_failed(attempt->result))
		otlp_text(otlp, "deployment.status",
		    attempt->result == RESULT__SUCCESS ? "succeeded" : "failed");
}

static void
describe_attempt(struct otlp *otlp, const struct plan *plan, const struct plan_entry *entry)
{
	const Attempt *attempt = entry->attempt;
	const Pipeline *pipeline = plan->history->pipeline;

	otlp_text(otlp, "cicd.pipeline.task.name", otlp->newest->name);
	otlp_text(otlp, "cicd.pipeline.task.run.id", attempt->id);
	otlp_text(otlp, "cicd.pipeline.task.run.url.full",
	    system_page(plan->arena, attempt->url, pipeline->project->url,
		system_of(pipeline->project->system)->job_page, attempt->id));
	otlp_text(otlp, "cicd.pipeline.task.run.result", model_result_name(attempt->result));
	otlp_text(otlp, "pipetrace.stage", attempt->stage);
	otlp_integer(otlp, "pipetrace.attempt", entry->number);
	otlp_flag(otlp, RESOURCE_KEY(pipeline, "job.allow_failure"), attempt->allow_failure);
	if (attempt->queued >= 0)
		otlp_seconds(otlp, RESOURCE_KEY(pipeline, "job.queued_duration"), attempt->queued);
	if (model_result_failed(attempt->result)) {
		otlp_error(otlp, attempt->failure_reason);
		otlp_text(
		    otlp, RESOURCE_KEY(pipeline, "job.failure_reason"), attempt->failure_reason);
	}
	const struct {
		const char *key;
		bool holds;
	} marks[] = {
	    {"pipetrace.critical_path", entry->critical},
	    {"pipetrace.flaky", entry->flaky},
	    {"pipetrace.failure_allowed",
		attempt->allow_failure && model_result_failed(attempt->result)},
	    {"pipetrace.manual", attempt->manual},
	    {"pipetrace.inferred", attempt->source == SOURCE__INFERRED},
	};
	for (size_t i = 0; i < COUNT(marks); i++)
		if (marks[i].holds)
			otlp_flag(otlp, marks[i].key, true);
	if (attempt->runner != NULL)
		describe_runner(otlp, attempt->runner);
	if (attempt->environment != NULL)
		describe_environment(otlp, pipeline, attempt);
}

static ids_bytes
attempt_id(const struct plan *plan, const Attempt *attempt)
{
	return attempt->trigger
	    ? ids_trigger(plan->arena, attempt->id)
	    : ids_job(plan->arena, plan->receiver, plan->history->root_id, attempt->id);
}

static void
add_queue(struct otlp *otlp, const struct plan *plan, const Attempt *attempt, ids_bytes job)
{
	if (attempt->trigger || model_enqueued(attempt) == model_began(attempt))
		return;
	struct otlp_place place = {plan_run_of(plan->history, attempt)->trace_id,
	    ids_queue(plan->arena, plan->receiver, plan->history->root_id, attempt->id), job};

	otlp_span(otlp, "queue", place, "queued", model_enqueued(attempt), model_began(attempt));
	otlp_text(otlp, "cicd.pipeline.task.name", attempt->name);
}

/* A runner's clock is not the server's, so a step's times are clamped to its job's. */
static void
add_steps(struct otlp *otlp, const struct plan *plan, const Attempt *attempt, ids_bytes job)
{
	struct otlp_place place = {plan_run_of(plan->history, attempt)->trace_id, {0}, job};

	for (size_t i = 0; i < attempt->n_steps; i++) {
		const Step *step = attempt->steps[i];
		int64_t start = LESSER(GREATER(step->start * NS_PER_MS, model_began(attempt)),
			    attempt->finished),
			end = (step->start + step->duration) * NS_PER_MS;

		place.span = step->span_id.len == IDS_SPAN_SIZE
		    ? step->span_id
		    : ids_step(plan->arena, plan->receiver, plan->history->root_id, attempt->id,
			  step->name);
		otlp_span(otlp, "step", place, step->name, start,
		    LESSER(GREATER(end, start), attempt->finished));
		otlp_text(otlp, "cicd.pipeline.task.name", attempt->name);
		otlp_text(otlp, "pipetrace.step.source", "reported");
		otlp_text(otlp, "pipetrace.step.result", model_result_name(step->result));
		if (model_result_failed(step->result))
			otlp_error(otlp, model_result_name(step->result));
	}
}

static void
add_attempt(struct otlp *otlp, const struct plan *plan, const struct plan_entry *entry)
{
	const Attempt *attempt = entry->attempt;
	const Run *run = plan_run_of(plan->history, attempt);
	struct otlp_place place = {run->trace_id, attempt_id(plan, attempt),
	    plan_is_staged(plan->history, attempt) ? stage_id(plan, attempt) : run->span_id};

	otlp_span(otlp, attempt->trigger ? "trigger" : "job", place, attempt->name,
	    model_began(attempt), attempt->finished);
	describe_attempt(otlp, plan, entry);
	if (entry->previous != NULL)
		otlp_link(otlp, "previous_attempt",
		    plan_run_of(plan->history, entry->previous)->trace_id,
		    attempt_id(plan, entry->previous));
	add_queue(otlp, plan, attempt, place.span);
	add_steps(otlp, plan, attempt, place.span);
}

void
spans_build(struct otlp *otlp, const struct plan *plan, const struct timing *timing)
{
	if (plan->run != NULL)
		add_run(otlp, plan, timing);
	add_stages(otlp, plan);
	for (size_t i = 0; i < plan->n_fresh; i++)
		add_attempt(otlp, plan, plan->fresh[i]);
	for (size_t i = 0; i < plan->n_entries; i++)
		if (plan->entries[i].attempt->amends)
			add_queue(otlp, plan, plan->entries[i].attempt,
			    attempt_id(plan, plan->entries[i].attempt));
}
