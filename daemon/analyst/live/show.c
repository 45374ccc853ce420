#include "daemon/analyst/live/show.h"

#include <math.h>
#include <stdlib.h>

#include "common/model.h"
#include "common/role.h"
#include "common/system.h"
#include "common/text.h"
#include "common/view/showtext.h"
#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/history/links.h"
#include "daemon/analyst/history/push.h"
#include "daemon/analyst/live/beside_usual.h"
#include "daemon/analyst/live/failures.h"
#include "daemon/analyst/live/headline.h"
#include "daemon/analyst/live/live.h"
#include "daemon/analyst/live/locate.h"

#define JOBS_MAX 2000 /* beyond these, only the ones that matter */

struct study {
	struct query *query;
	Shown *shown;
	int64_t now, timeout;
	struct delays delays;
	struct failed_tests tests;
	struct period_push push;
	struct push_spans spans;
	struct studied {
		int64_t key;
		RunOrigin origin;
		bool counts; /* it is a check that people wait for */
		bool awaited; /* and it ran */
		bool passed;
	} * roots; /* as shown->pipelines */
	size_t n_roots;
	uint32_t lead; /* the pipeline with the longest wait */
	enum usual_kind kind; /* what the usual wait is based on */
};

static void
describe(struct arena *arena, Shown *shown, const struct period_pipeline *pipeline)
{
	const struct period_series *series = pipeline->series;

	shown->server = arena_strdup(arena, series->project->server);
	shown->repo = arena_strdup(arena, series->project->repo);
	shown->workflow = arena_strdup(arena, series->workflow);
	shown->default_branch = arena_strdup(arena, series->project->default_branch);
	shown->id = arena_strdup(arena, pipeline->id);
	shown->number = system_pipeline_number(arena, pipeline->id, pipeline->url);
	shown->ref = arena_strdup(arena, pipeline->ref);
	shown->sha = arena_strdup(arena, pipeline->sha);
	shown->title = arena_strdup(arena, pipeline->title);
	shown->merge_request = arena_strdup(arena, pipeline->merge_request);
	shown->created = pipeline->created;
	shown->url = links_to_pipeline(arena, pipeline);
	shown->commit_url = links_to_commit(arena, pipeline);
	shown->trace_id = "";
	if (pipeline->trace_id.len > 0)
		shown->trace_id = text_hex(arena_alloc(arena, 2 * pipeline->trace_id.len + 1),
		    pipeline->trace_id.data, pipeline->trace_id.len);
}

static bool
is_waited_for_longer(const struct study *study, uint32_t index)
{
	const ShownPipeline *own = study->shown->pipelines[index],
			    *lead = study->shown->pipelines[study->lead];
	bool running = model_same(own->result, "running");

	if (study->roots[index].awaited != study->roots[study->lead].awaited)
		return study->roots[index].awaited;
	if (running != model_same(lead->result, "running"))
		return running;
	return own->offset + own->wait_seconds >= lead->offset + lead->wait_seconds;
}

/* A push usually takes as long as the slowest of its workflows. */
static void
add_wait(
    struct study *study, const struct period_pipeline *pipeline, struct usual_wait usual, bool ran)
{
	Shown *shown = study->shown;
	struct period_pipeline member = *pipeline;
	bool any_ran = study->spans.count > 0,
	     is_slowest = shown->compared == 0 || usual.median > shown->usual_seconds;

	member.push = &study->push;
	if (ran)
		push_add_spans(&study->spans, &member, NULL);
	/* A workflow in which nothing ran gives the usual only until one that ran does. */
	if (ran == any_ran ? is_slowest : ran) {
		shown->usual_seconds = usual.median;
		shown->compared = (uint32_t)usual.runs;
		study->kind = usual.kind;
	}
}

static void
add_pipeline(struct study *study, const struct period_pipeline *pipeline, bool running)
{
	struct arena *arena = study->query->arena;
	Shown *shown = study->shown;
	struct usual_history history = usual_history(arena, pipeline->series);
	struct usual_basis basis = usual_basis(&history, pipeline);
	struct usual_wait usual = usual_wait(&basis);
	ShownPipeline *own = arena_message(arena, &shown_pipeline__descriptor);
	bool is_alone = shown->push[0] == '\0', ran = running || pipeline->ran,
	     counts = is_alone || (!pipeline->series->never_passes && !ignore_covers(pipeline));
	struct studied root = {pipeline->key, pipeline->origin, .counts = counts,
	    .awaited = counts && (ran || is_alone),
	    .passed = !is_alone && !running && ignore_passed(pipeline) &&
		pipeline->result != RESULT__BLOCKED};
	uint32_t index = (uint32_t)study->n_roots;

	if (index == 0)
		study->push.created = pipeline->created;
	own->id = arena_strdup(arena, pipeline->id);
	own->number = system_pipeline_number(arena, own->id, pipeline->url);
	own->workflow = arena_strdup(arena, pipeline->series->workflow);
	own->result = running ? "running" : (char *)model_result_name(pipeline->result);
	own->offset = (double)(pipeline->created - study->push.created) / 1000;
	own->wait_seconds = pipeline->wait;
	own->usual_seconds = usual.median;
	/* A workflow's later run takes the place of the earlier one, unless nothing ran in it. */
	for (uint32_t i = 0; i < index; i++) {
		if (study->roots[i].origin != root.origin ||
		    !model_same(shown->pipelines[i]->workflow, own->workflow))
			continue;
		shown->pipelines[i]->repeated |= ran;
		root.counts &= ran || !study->roots[i].awaited;
	}
	ARENA_PUSH(arena, shown->pipelines, shown->n_pipelines, own);
	ARENA_PUSH(arena, study->roots, study->n_roots, root);
	if (is_waited_for_longer(study, index)) {
		study->lead = index;
		describe(arena, shown, pipeline);
	}
	if (root.counts)
		add_wait(study, pipeline, usual, root.awaited);
	beside_usual_pipeline(&study->tests, shown, &study->delays, &basis);
}

/* Each workflow has its own usual times, so each root has its own period. */
static void
study_root(struct study *study, int64_t key, const char *branch)
{
	struct choices choices = {study->query};
	struct period period;

	choose_subject(&choices, key, study->now, study->timeout);
	failures_choose_flakes(&choices, key);
	study->tests.branch = failures_choose_branch(&choices, key, branch);
	choose_load(&choices, &period);

	const struct period_pipeline *pipeline = choose_find(&period, key);

	if (study->query->code == SQLITE_OK && pipeline != NULL) {
		if (study->shown->push[0] != '\0')
			push_read_context(&period, study->query);
		add_pipeline(study, pipeline, choices.running);
	}
	period_free(&period);
}

static void
add_held(struct study *study, const LiveJob *held)
{
	struct arena *arena = study->query->arena;
	ShownJob *job = arena_message(arena, &shown_job__descriptor);
	int64_t root = choose_root(study->query, held->pipeline_key);

	for (uint32_t i = 0; i < study->n_roots; i++)
		job->pipeline = study->roots[i].key == root ? i : job->pipeline;
	job->job = job->name = job->family = held->job;
	job->id = held->id;
	job->held_by = held->held_by;
	job->held_seconds = held->seconds;
	job->seconds = job->usual_seconds = job->usual_started = NAN;
	job->queued_seconds = job->usual_queued_seconds = NAN;
	ARENA_PUSH(arena, study->shown->jobs, study->shown->n_jobs, job);
}

/* What nobody waits for decides nothing about a push, unless the push has nothing else. */
static void
mark_deciding(const struct study *study)
{
	bool any = false;

	for (size_t i = 0; i < study->n_roots; i++)
		any |= study->roots[i].counts;
	for (size_t i = 0; i < study->n_roots; i++)
		study->shown->pipelines[i]->decides = study->roots[i].counts || !any;
}

static void
add_live(struct study *study)
{
	Shown *shown = study->shown;
	int64_t *roots = NULL;
	size_t count = 0;

	for (size_t i = 0; i < study->n_roots; i++)
		if (shown->pipelines[i]->decides)
			ARENA_PUSH(study->query->arena, roots, count, study->roots[i].key);

	const Live *live = live_of_roots(study->query, roots, count, study->now, study->timeout);

	shown->remaining_seconds = live->n_pipelines > 0 ? live->remaining_seconds : NAN;
	for (size_t i = 0; i < live->n_jobs; i++) {
		if (live->jobs[i]->held_by[0] != '\0')
			add_held(study, live->jobs[i]);
		for (size_t k = 0; live->jobs[i]->late && k < shown->n_jobs; k++)
			shown->jobs[k]->late |= model_same(shown->jobs[k]->id, live->jobs[i]->id);
	}
}

/* The first of these that one of its workflows has. */
static char *
result_of(const struct study *study)
{
	const Shown *shown = study->shown;
	static char *const results[] = {"running", "failure", "error", "timeout", "blocked",
	    "unknown", "cancellation", "success"};

	for (size_t i = 0; i < COUNT(results); i++)
		for (size_t k = 0; k < study->n_roots; k++)
			if (!shown->pipelines[k]->repeated && shown->pipelines[k]->decides &&
			    model_same(results[i],
				study->roots[k].passed ? "success" : shown->pipelines[k]->result))
				return results[i];
	return shown->pipelines[shown->n_pipelines - 1]->result;
}

static void
limit_jobs(struct arena *arena, Shown *shown)
{
	uint32_t *moved = ARENA_ARRAY(arena, uint32_t, shown->n_jobs), kept = 0;

	for (size_t i = 0; i < shown->n_jobs; i++) {
		moved[i] = kept;
		if (i < JOBS_MAX || showtext_matters(shown->jobs[i]))
			shown->jobs[kept++] = shown->jobs[i];
	}
	for (size_t i = 0; i < shown->n_failures; i++)
		shown->failures[i]->job = moved[shown->failures[i]->job];
	shown->jobs_left_out = (uint32_t)shown->n_jobs - kept;
	shown->n_jobs = kept;
}

static void
conclude(struct study *study)
{
	struct arena *arena = study->query->arena;
	Shown *shown = study->shown;
	double end = ((double)study->push.replaced - (double)study->push.created) / 1000;

	shown->result = result_of(study);
	for (size_t i = 0; i < study->spans.count; i++)
		shown->replaced |=
		    study->spans.items[i].from <= end && end < study->spans.items[i].until;
	shown->wait_seconds = shown->push[0] != '\0' && study->spans.count > 0
	    ? push_wait(&study->spans, &study->push)
	    : shown->pipelines[study->lead]->wait_seconds;
	for (size_t i = 0; i < shown->n_jobs; i++)
		shown->jobs[i]->critical &= shown->jobs[i]->pipeline == study->lead;
	failures_settle(shown);
	delays_settle(arena, shown, &study->delays);
	headline_write(arena, shown, study->kind, &study->delays);
	limit_jobs(arena, shown);
}

void *
show_answer(struct query *query, const void *inquiry)
{
	Shown *shown = arena_message(query->arena, &shown__descriptor);
	struct study study = {query, shown, base_wall_ms(), role_config->active_timeout};
	struct stored_push located = locate_pipelines(query, inquiry, shown);

	shown->usual_seconds = NAN;
	study.tests.query = query;
	study.push.replaced = located.replaced;
	for (size_t i = 0; i < located.n_roots; i++)
		study_root(&study, located.roots[i], located.branch);
	if (shown->n_pipelines > 0) {
		mark_deciding(&study);
		add_live(&study);
		conclude(&study);
	} else if (shown->outcome == SHOWN__OUTCOME__FOUND) {
		shown->outcome = SHOWN__OUTCOME__UNKNOWN;
		shown->sentence = "That pipeline is no longer in the history.";
	}
	failed_tests_free(&study.tests);
	free(study.spans.items);
	return shown;
}
