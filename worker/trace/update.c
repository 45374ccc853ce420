#include "worker/trace/update.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/buf.h"
#include "common/model.h"
#include "common/outcome.h"
#include "common/text.h"
#include "worker/trace/ids.h"
#include "worker/trace/label.h"
#include "worker/trace/otlp.h"
#include "worker/trace/plan.h"
#include "worker/trace/resource.h"
#include "worker/trace/spans.h"
#include "worker/trace/timing.h"
#include "worker/trace/waterfall.h"

static bool
describes_pipeline(const Event *event)
{
	return event->source == SOURCE__PIPELINE_HOOK || event->source == SOURCE__API;
}

const char *
update_filter(struct arena *arena, const Config *config, const Event *event)
{
	const char *key = label_excluded_by(config, event);

	return key == NULL ? NULL
			   : arena_printf(arena, "filtered: pipeline %" PRId64 " does not match %s",
				 event->pipeline->id, key);
}

Event *
update_for_parent(struct arena *arena, const Event *child)
{
	const Pipeline *pipeline = child->pipeline;
	int64_t stop = plan_stop_time(child);

	if (stop == 0 || plan_parent_id(pipeline) == 0 || pipeline->upstream->bridge_id == 0)
		return NULL;
	Attempt *trigger = arena_message(arena, &attempt__descriptor);
	trigger->id = pipeline->upstream->bridge_id;
	trigger->trigger = true;
	trigger->started = pipeline->created;
	trigger->finished = stop;
	trigger->queued = -1;
	trigger->state = pipeline->state;
	trigger->result = model_result_of(pipeline->state);

	Event *event = arena_message(arena, &event__descriptor);
	event->pipeline = arena_message(arena, &pipeline__descriptor);
	event->pipeline->instance = pipeline->instance;
	event->pipeline->project = pipeline->project;
	event->pipeline->id = plan_parent_id(pipeline);
	event->pipeline->root_id = pipeline->root_id;
	ARENA_PUSH(arena, event->attempts, event->n_attempts, trigger);
	return event;
}

Lookup
update_lookup(const Event *event)
{
	const Pipeline *pipeline = event->pipeline;
	Lookup lookup = LOOKUP__INIT;

	lookup.instance = pipeline->instance;
	lookup.pipeline_id = pipeline->id;
	lookup.parent_id = plan_parent_id(pipeline);
	if (!describes_pipeline(event))
		lookup.attempt_id = event->attempts[0]->finished != 0 ? event->attempts[0]->id : -1;
	else if (pipeline->upstream != NULL && lookup.parent_id == 0)
		lookup.upstream_id = pipeline->upstream->pipeline_id;
	return lookup;
}

/* A "running" that arrives after the stop brings no job that is still to be exported. */
static bool
is_active(const struct plan *plan)
{
	if (model_result_of(plan->event->pipeline->state) != RESULT__NONE)
		return plan->known->active && plan->stop != 0 && !plan->history_changed;
	for (size_t i = 0; i < plan->n_entries; i++) {
		const struct plan_entry *entry = &plan->entries[i];

		if (entry->listed && entry->attempt->run == 0 &&
		    entry->attempt->state == STATE__ACTIVE)
			return true;
	}
	return plan->history->n_runs == 0 || plan->known->active;
}

static Summary *
summarize(const struct plan *plan)
{
	const Pipeline *pipeline = plan->event->pipeline;
	Summary *summary = arena_message(plan->arena, &summary__descriptor);

	summary->project_id = pipeline->project->id;
	summary->repo = pipeline->project->path;
	summary->ref = pipeline->ref;
	summary->branch = (char *)label_branch(plan->config, pipeline);
	summary->sha = pipeline->sha;
	summary->name = (char *)resource_pipeline_name(pipeline);
	summary->created = pipeline->created;
	summary->active = is_active(plan);
	summary->executing = plan->known->executing;
	for (size_t i = 0; i < plan->event->n_attempts && summary->active; i++)
		summary->executing |= plan->event->attempts[i]->started != 0;
	if (plan->run != NULL && plan->history->n_runs == 1) {
		summary->trace_id = plan->run->trace_id;
		summary->duration = plan->run->end - plan->run->start;
	}
	return summary;
}

static Commit *
describe_change(const struct plan *plan)
{
	const Pipeline *pipeline = plan->event->pipeline;
	Commit *commit = arena_message(plan->arena, &commit__descriptor);
	bool whole = describes_pipeline(plan->event);

	commit->instance = pipeline->instance;
	commit->pipeline_id = pipeline->id;
	commit->version = plan->known->version;
	commit->parent_id = whole || plan->known->parent_id == 0 ? plan_parent_id(pipeline)
								 : plan->known->parent_id;
	commit->root_id = plan->history->root_id != 0			? plan->history->root_id
	    : pipeline->root_id == 0 && whole && commit->parent_id == 0 ? pipeline->id
									: pipeline->root_id;
	commit->additive = plan->event->source == SOURCE__JOB_HOOK && plan->history->n_runs == 0;
	commit->quiet = plan->history->quiet;
	commit->run = plan->run;
	if (plan->run != NULL && plan->config->uses_api)
		commit->project = pipeline->project;
	if (whole)
		commit->summary = summarize(plan);
	if (plan->history_changed)
		commit->history = arena_pack(plan->arena, plan->history);
	for (size_t i = 0; i < plan->n_entries; i++) {
		Attempt *attempt = plan->entries[i].attempt;

		if (!plan->entries[i].changed)
			continue;
		attempt->runner_class = (char *)label_runner_class(plan->config, attempt->runner);
		ARENA_PUSH(plan->arena, commit->attempts, commit->n_attempts, attempt);
	}
	return commit;
}

static bool
changes_nothing(const Commit *commit, const Known *known)
{
	return known->version != 0 && commit->history.len == 0 && commit->n_attempts == 0 &&
	    (commit->parent_id == 0 || commit->parent_id == known->parent_id) &&
	    (commit->summary == NULL ||
		(commit->summary->active == known->active &&
		    commit->summary->executing == known->executing));
}

/* Adds the records that the exporters take, and says what they hold. */
static const char *
add_records(struct plan *plan, Commit *commit)
{
	struct timing timing = plan->run != NULL ? timing_analyse(plan) : (struct timing){0};
	const Run *run =
	    plan->run != NULL ? plan->run : plan_run_of(plan->history, plan->fresh[0]->attempt);
	char trace[2 * MODEL_TRACE_ID_SIZE + 1];
	struct otlp otlp;

	if (!resource_begin(&otlp, plan->arena, plan->config, plan->history))
		return plan->history->quiet ? "as history only" : "but its trace is sampled out";
	for (size_t i = 0; i < plan->n_fresh; i++) {
		Attempt *attempt = plan->fresh[i]->attempt;

		attempt->trace_id = plan_run_of(plan->history, attempt)->trace_id;
	}
	if (otlp_wanted(plan->config, SIGNAL__TRACES)) {
		spans_build(&otlp, plan, &timing);
		otlp_pack(&otlp, plan->config, &commit->records, &commit->n_records);
	}
	if (otlp_wanted(plan->config, SIGNAL__WATERFALL)) {
		struct buf text = {0};

		waterfall_render(&text, plan, &timing);
		ARENA_PUSH(plan->arena, commit->records, commit->n_records,
		    waterfall_record(plan->arena, &text, plan->n_fresh + (plan->run != NULL)));
	}
	return arena_printf(plan->arena, "with %zu job%s, as trace %s", plan->n_fresh,
	    text_plural((int64_t)plan->n_fresh),
	    text_hex(trace, run->trace_id.data, MODEL_TRACE_ID_SIZE));
}

struct update
update_make(struct arena *arena, const Config *config, const Event *event, const Known *known,
    enum update_mode mode)
{
	const Attempt *job = describes_pipeline(event) ? NULL : event->attempts[0];
	struct update update = {0};
	struct plan plan;
	const char *what;

	plan_make(&plan, arena, config, event, known, mode == UPDATE_QUIET);
	update.commit = describe_change(&plan);
	update.commit->backfilled = mode != UPDATE_LIVE;
	if (plan.run != NULL || plan.n_fresh > 0) {
		update.outcome = OUTCOME_STORED;
		what = add_records(&plan, update.commit);
	} else if (job != NULL ? job->finished == 0
			       : model_result_of(event->pipeline->state) == RESULT__NONE) {
		update.outcome = OUTCOME_UNFINISHED;
		what = "has not stopped yet";
	} else if (job != NULL && update.commit->n_attempts > 0) {
		update.outcome = OUTCOME_STORED;
		what = "until its pipeline stops";
	} else if (job == NULL && plan.stop == 0) {
		update.outcome = OUTCOME_IGNORED;
		what = "stopped before anything ran";
	} else {
		update.outcome = OUTCOME_DUPLICATE;
		what = "brings nothing new";
	}
	update.reply = arena_printf(arena, "%s: %s %" PRId64 " %s", outcome_names[update.outcome],
	    job != NULL ? "job" : "pipeline", job != NULL ? job->id : event->pipeline->id, what);
	/* The ledger keeps these only until the span is made, so it need not unpack them now. */
	for (size_t i = 0; i < plan.n_fresh && !update.commit->quiet; i++) {
		plan.fresh[i]->attempt->runner = NULL;
		plan.fresh[i]->attempt->environment = NULL;
	}
	if (changes_nothing(update.commit, known))
		update.commit = NULL;
	return update;
}
