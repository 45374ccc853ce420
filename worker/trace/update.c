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
#include "worker/trace/planner.h"
#include "worker/trace/resource.h"
#include "worker/trace/runlabel.h"
#include "worker/trace/spans.h"
#include "worker/trace/timing.h"
#include "worker/trace/waterfall.h"

static bool
describes_pipeline(const Event *event)
{
	return event->source == SOURCE__PIPELINE_HOOK || event->source == SOURCE__API;
}

const char *
update_filter(struct arena *arena, const Receiver *receiver, const Event *event)
{
	const char *key = label_excluded_by(receiver, event);

	return key == NULL ? NULL
			   : arena_printf(arena, "filtered: pipeline %s does not match %s",
				 event->pipeline->id, key);
}

Event *
update_for_parent(struct arena *arena, const Event *child)
{
	const Pipeline *pipeline = child->pipeline;
	int64_t stop = plan_stop_time(child);

	if (stop == 0 || model_parent_of(pipeline)[0] == '\0' ||
	    pipeline->upstream->trigger_id[0] == '\0')
		return NULL;
	Attempt *trigger = arena_message(arena, &attempt__descriptor);
	trigger->id = pipeline->upstream->trigger_id;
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
	event->pipeline->id = model_parent_of(pipeline);
	event->pipeline->root_id = pipeline->root_id;
	ARENA_PUSH(arena, event->attempts, event->n_attempts, trigger);
	return event;
}

/*
 * Whether a job's event is of an attempt that simply retries the attempt with its name and the next
 * lower id.
 */
static bool
follows_by_id(const Event *event)
{
	const Attempt *attempt = event->attempts[0];

	return event->pipeline->round == 0 && !event->pipeline->runs_once &&
	    plan_stop_time(event) == 0 && attempt->repeats == 0 && !attempt->trigger &&
	    model_id_number(attempt->id) != 0;
}

Lookup
update_lookup(const Event *event)
{
	const Pipeline *pipeline = event->pipeline;
	Lookup lookup = LOOKUP__INIT;

	lookup.instance = pipeline->instance;
	lookup.pipeline_id = pipeline->id;
	lookup.parent_id = model_parent_of(pipeline);
	lookup.stops = plan_stop_time(event) != 0;
	lookup.root_id = pipeline->root_id[0] == '\0' && lookup.parent_id[0] == '\0'
	    ? pipeline->id
	    : pipeline->root_id;
	if (pipeline->project->default_guessed)
		lookup.project_id = pipeline->project->id;
	if (!describes_pipeline(event)) {
		lookup.attempt_id = event->attempts[0]->id;
		lookup.job = event->attempts[0]->name;
		if (follows_by_id(event))
			lookup.began = model_began(event->attempts[0]);
	} else if (pipeline->upstream != NULL && lookup.parent_id[0] == '\0') {
		lookup.upstream_id = pipeline->upstream->pipeline_id;
	}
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

		if (entry->report != NULL && entry->attempt->finished == 0 &&
		    entry->report->state == STATE__ACTIVE)
			return true;
	}
	return plan->history->n_runs < GREATER(plan->event->pipeline->round, 1) ||
	    plan->known->active;
}

static Summary *
summarize(const struct plan *plan)
{
	const Pipeline *pipeline = plan->event->pipeline;
	Summary *summary = arena_message(plan->arena, &summary__descriptor);

	summary->branch = (char *)label_branch(plan->receiver, pipeline);
	summary->workflow = pipeline->workflow;
	summary->source = pipeline->source;
	summary->trigger_id = model_trigger_of(pipeline);
	summary->title = model_title(plan->arena, pipeline);
	summary->stages = pipeline->stages;
	summary->n_stages = pipeline->n_stages;
	if (pipeline->people != NULL)
		summary->author = pipeline->people->author_name;
	if (pipeline->merge_request != NULL) {
		summary->merge_request = pipeline->merge_request->iid;
		summary->target_branch = pipeline->merge_request->target_branch;
		summary->fork = pipeline->merge_request->fork;
	}
	if (plan->run != NULL && plan->number == plan->history->n_runs) {
		summary->result = plan->run->result;
		summary->stopped = plan->run->end;
	}
	summary->name = (char *)runlabel_of(plan->arena, pipeline, summary->branch);
	/* A round with no stop before it is one that had to be approved. */
	summary->created = plan->history->n_runs == 0 && pipeline->created != 0
	    ? GREATER(pipeline->created, pipeline->restarted)
	    : pipeline->created;
	summary->active = is_active(plan);
	summary->executing = plan->known->executing ||
	    (summary->active && pipeline->round != 0 && pipeline->state == STATE__ACTIVE);
	for (size_t i = 0; i < plan->event->n_attempts && summary->active; i++)
		summary->executing |= plan->event->attempts[i]->started != 0;
	if (plan->run != NULL && (plan->number == 1 || plan->known->history.len == 0)) {
		summary->trace_id = plan->run->trace_id;
		summary->duration = plan->run->end - plan->run->start;
	}
	return summary;
}

/* The latest moment that an event mentions. */
static int64_t
moment_of(const Event *event)
{
	int64_t moment = GREATER(event->pipeline->created, event->pipeline->finished);

	for (size_t i = 0; i < event->n_attempts; i++) {
		const Attempt *attempt = event->attempts[i];

		moment = GREATER(moment,
		    GREATER(attempt->created, GREATER(attempt->started, attempt->finished)));
	}
	return moment;
}

static Commit *
begin_commit(struct arena *arena, const Receiver *receiver, const Event *event, Commit__Kind kind)
{
	const Pipeline *pipeline = event->pipeline;
	Commit *commit = arena_message(arena, &commit__descriptor);

	commit->kind = kind;
	commit->instance = pipeline->instance;
	commit->pipeline_id = pipeline->id;
	commit->parent_id = model_parent_of(pipeline);
	commit->origin = arena_message(arena, &origin__descriptor);
	commit->origin->receiver = receiver->name;
	commit->origin->project = pipeline->project;
	/* What is read from the API repeats the path that was known before. */
	commit->origin->as_of = event->source != SOURCE__API ? moment_of(event) : 0;
	commit->origin->ref = pipeline->ref;
	commit->origin->sha = pipeline->sha;
	commit->origin->url = pipeline->url;
	commit->origin->run_origin = label_origin(pipeline);
	return commit;
}

Commit *
update_give_up(struct arena *arena, const Receiver *receiver, const Event *event)
{
	return describes_pipeline(event) && event->pipeline->merge_request != NULL
	    ? begin_commit(arena, receiver, event, COMMIT__KIND__FILTERED)
	    : NULL;
}

static const char *
why_unfinished(const Attempt *attempt)
{
	return attempt->state == STATE__SKIPPED || attempt->result == RESULT__SKIP
	    ? "was skipped, and gets no span unless it runs"
	    : "has not stopped yet";
}

struct update
update_progress(struct arena *arena, const Receiver *receiver, const Event *event)
{
	if (describes_pipeline(event) || event->attempts[0]->finished != 0)
		return (struct update){0};

	Commit *commit = begin_commit(arena, receiver, event, COMMIT__KIND__PROGRESS);
	Attempt *attempt = arena_copy(arena, event->attempts[0], sizeof(*attempt));

	attempt->runner_class = (char *)label_runner_class(receiver, attempt->runner);
	ARENA_PUSH(arena, commit->attempts, commit->n_attempts, attempt);
	return (struct update){commit, OUTCOME_UNFINISHED,
	    arena_printf(arena, "unfinished: job %s %s", attempt->id, why_unfinished(attempt))};
}

static Commit *
describe_change(const struct plan *plan)
{
	const Pipeline *pipeline = plan->event->pipeline;
	bool whole = describes_pipeline(plan->event);
	Commit *commit =
	    begin_commit(plan->arena, plan->receiver, plan->event, COMMIT__KIND__WHOLE);

	commit->version = plan->known->version;
	commit->waiting = plan->known->waiting;
	commit->lookup = plan->known->request;
	if (plan->known->namesakes != NULL)
		commit->namesakes = (uint32_t)plan->known->namesakes->n_others;
	commit->root_id = plan->history->root_id[0] != '\0' ? plan->history->root_id
	    : pipeline->root_id[0] == '\0' && whole && commit->parent_id[0] == '\0'
	    ? pipeline->id
	    : pipeline->root_id;
	commit->quiet = plan->history->quiet;
	commit->run = plan->run;
	if (whole)
		commit->summary = summarize(plan);
	if (plan->history_changed)
		commit->history = arena_pack(plan->arena, plan->history);
	for (size_t i = 0; i < plan->n_entries; i++) {
		Attempt *attempt = plan->entries[i].attempt;

		if (!plan->entries[i].changed)
			continue;
		attempt->runner_class = (char *)label_runner_class(plan->receiver, attempt->runner);
		ARENA_PUSH(plan->arena, commit->attempts, commit->n_attempts, attempt);
	}
	if (!whole && !plan->history_changed && commit->n_attempts <= 1)
		commit->kind = COMMIT__KIND__ONE_JOB;
	return commit;
}

/* The ledger decides whether it may change another receiver's pipeline at all. */
static bool
changes_nothing(const Commit *commit, const Known *known)
{
	return known->version != 0 &&
	    (known->receiver[0] == '\0' || model_same(known->receiver, commit->origin->receiver)) &&
	    commit->history.len == 0 && commit->n_attempts == 0 &&
	    (commit->parent_id[0] == '\0' ||
		(commit->summary == NULL && known->parent_id[0] != '\0') ||
		model_same(commit->parent_id, known->parent_id)) &&
	    (commit->summary == NULL ||
		(commit->summary->active == known->active &&
		    commit->summary->executing == known->executing));
}

/* Adds the records that the exporters take, and says what they hold. */
static const char *
add_records(struct plan *plan, Commit *commit)
{
	struct timing timing = plan->run != NULL ? timing_analyse(plan) : (struct timing){0};
	const Run *run = plan->run != NULL ? plan->run
	    : plan->n_fresh > 0		   ? plan_run_of(plan->history, plan->fresh[0]->attempt)
					   : plan->history->runs[0];
	char trace[2 * MODEL_TRACE_ID_SIZE + 1];
	struct otlp otlp;

	if (!resource_begin(&otlp, plan->arena, plan->receiver, plan->history))
		return plan->history->quiet ? "as history only" : "but its trace is sampled out";
	for (size_t i = 0; i < plan->n_fresh; i++) {
		Attempt *attempt = plan->fresh[i]->attempt;

		attempt->trace_id = plan_run_of(plan->history, attempt)->trace_id;
	}
	if (plan->receiver->sends_spans) {
		spans_build(&otlp, plan, &timing);
		otlp_pack(&otlp, plan->receiver, &commit->records, &commit->n_records);
	}
	if (plan->receiver->prints_waterfalls && (plan->run != NULL || plan->n_fresh > 0)) {
		struct buf text = {0};

		waterfall_render(&text, plan, &timing);
		ARENA_PUSH(plan->arena, commit->records, commit->n_records,
		    waterfall_record(plan->arena, &text, plan->n_fresh + (plan->run != NULL)));
	}
	return arena_printf(plan->arena, "with %zu job%s, as trace %s", plan->n_fresh,
	    text_plural((int64_t)plan->n_fresh),
	    text_hex(trace, run->trace_id.data, MODEL_TRACE_ID_SIZE));
}

static const Event *
with_known_default(struct arena *arena, const Event *event, const Known *known)
{
	if (known->default_branch[0] == '\0')
		return event;
	Event *copy = arena_copy(arena, event, sizeof(*event));

	copy->pipeline = arena_copy(arena, event->pipeline, sizeof(Pipeline));
	copy->pipeline->project = arena_copy(arena, event->pipeline->project, sizeof(Project));
	copy->pipeline->project->default_branch = known->default_branch;
	return copy;
}

struct update
update_make(struct arena *arena, const Receiver *receiver, const Event *event, const Known *known,
    enum update_mode mode)
{
	const Attempt *job = describes_pipeline(event) ? NULL : event->attempts[0];
	struct update update = {0};
	struct plan plan;
	const char *what;

	event = with_known_default(arena, event, known);
	planner_make(&plan, arena, receiver, event, known, mode == UPDATE_QUIET);
	for (size_t i = 0; i < plan.n_fresh; i++)
		plan.fresh[i]->number += (int)known->omitted;
	update.commit = describe_change(&plan);
	update.commit->backfilled = mode != UPDATE_LIVE;
	if (plan.run != NULL || plan.n_fresh > 0 || plan.n_amended > 0) {
		update.outcome = OUTCOME_STORED;
		what = add_records(&plan, update.commit);
	} else if (job != NULL ? job->finished == 0
			       : model_result_of(event->pipeline->state) == RESULT__NONE) {
		update.outcome = OUTCOME_UNFINISHED;
		what = job != NULL ? why_unfinished(job) : "has not stopped yet";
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
	update.reply = arena_printf(arena, "%s: %s %s %s", outcome_names[update.outcome],
	    job != NULL ? "job" : "pipeline", job != NULL ? job->id : event->pipeline->id, what);
	/* The ledger keeps no more of an exported attempt's runner, so it need not unpack it. */
	for (size_t i = 0; i < plan.n_fresh && !update.commit->quiet; i++) {
		Attempt *attempt = plan.fresh[i]->attempt;

		if (attempt->runner != NULL) {
			attempt->runner = arena_copy(arena, attempt->runner, sizeof(Runner));
			attempt->runner->n_tags = 0;
			attempt->runner->type = "";
		}
	}
	update.needless = changes_nothing(update.commit, known);
	return update;
}

struct update
update_blind(struct arena *arena, const Receiver *receiver, const Event *event)
{
	static const Known nothing = KNOWN__INIT;
	const Pipeline *pipeline = event->pipeline;
	bool can = pipeline->round == 0 && !pipeline->reruns_in_place &&
	    !pipeline->project->default_guessed &&
	    (!describes_pipeline(event) || model_result_of(pipeline->state) == RESULT__NONE);

	for (size_t i = 0; i < event->n_attempts; i++)
		can &=
		    event->attempts[i]->name[0] != '\0' && !event->attempts[i]->queued_on_arrival;
	if (!can)
		return (struct update){0};

	struct update update = update_make(arena, receiver, event, &nothing, UPDATE_LIVE);

	update.commit->kind = COMMIT__KIND__BLIND;
	return update.commit->history.len == 0 ? update : (struct update){0};
}
