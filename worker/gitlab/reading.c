#include "worker/gitlab/reading.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/model.h"
#include "proto/tasks.pb-c.h"
#include "worker/gitlab/api.h"
#include "worker/gitlab/branch.h"
#include "worker/gitlab/graph.h"
#include "worker/gitlab/hook.h"
#include "worker/gitlab/stops.h"
#include "worker/json/json.h"
#include "worker/task/assignment.h"
#include "worker/task/handin.h"
#include "worker/trace/plan.h"

static bool
has_stopped(const Pipeline *pipeline)
{
	return model_result_of(pipeline->state) != RESULT__NONE;
}

/*
 * Stops that no hook reported are submitted first, so that each makes the run that its hook would
 * have.
 */
static void
submit(struct assignment *assignment)
{
	const Task *task = assignment->task;
	const History *history = plan_read_history(&assignment->arena, task->history);
	int64_t heard = history == NULL || (history->quiet && !task->quiet) ? 0 : history->horizon;

	assignment->earlier = stops_before(&assignment->arena, assignment->event,
	    assignment->done.n_graph > 0, &assignment->n_earlier);
	while (assignment->n_earlier > 0 &&
	    assignment->earlier[0]->pipeline->finished / NS_PER_S <= heard / NS_PER_S) {
		assignment->earlier++;
		assignment->n_earlier--;
	}
	handin_events(assignment);
}

/* A child does not name its parent in the API, so the parent's triggers must. */
static void
follow_child(struct assignment *assignment, const cJSON *bridge)
{
	const cJSON *child = json_object(bridge, "downstream_pipeline");
	const Pipeline *pipeline = assignment->event->pipeline;
	char *id = json_id(&assignment->arena, child, "id"),
	     *project_id = json_id(&assignment->arena, child, "project_id");

	/* Ids rise, which also keeps a forged loop from running forever. */
	if (model_id_order(id, pipeline->id) <= 0 ||
	    (project_id[0] != '\0' && !model_same(project_id, pipeline->project->id)))
		return;

	Task *next = assignment_follow(assignment, TASK__KIND__PIPELINE, pipeline->project->id);
	next->pipeline_id = id;
	next->updated = json_time(child, "updated_at") / NS_PER_MS;
	next->root_id = pipeline->root_id[0] != '\0' ? pipeline->root_id : pipeline->id;
	next->upstream = arena_message(&assignment->arena, &upstream__descriptor);
	next->upstream->project = pipeline->project;
	next->upstream->pipeline_id = pipeline->id;
	next->upstream->trigger_id = json_id(&assignment->arena, bridge, "id");
}

static void on_jobs(struct assignment *, const cJSON *);

/* GitLab 19.2 gave the route a new name, and a later one will drop the old. */
static void
ask_for_trigger_jobs(struct assignment *assignment)
{
	assignment_ask(assignment, QUERY__KIND__TRIGGER_JOBS, 1, on_jobs, NULL);
}

static void
on_jobs(struct assignment *assignment, const cJSON *jobs)
{
	Query__Kind kind = assignment->query.kind;
	Event *event = assignment->event;
	const cJSON *job;

	cJSON_ArrayForEach(job, jobs) {
		Attempt *attempt = api_attempt(&assignment->arena, job, kind != QUERY__KIND__JOBS);
		if (attempt == NULL)
			continue;
		ARENA_PUSH(&assignment->arena, event->attempts, event->n_attempts, attempt);
		if (attempt->finished != 0 && api_has_test_report(job))
			ARENA_PUSH(&assignment->arena, assignment->done.reported,
			    assignment->done.n_reported, attempt->id);
		follow_child(assignment, job);
	}
	if (event->n_attempts > HOOK_JOBS_MAX || assignment->next_page > HOOK_JOBS_MAX)
		assignment_end(
		    assignment, DONE__CODE__GONE, "the pipeline has more than 50,000 jobs");
	else if (assignment->next_page != 0 && cJSON_GetArraySize(jobs) > 0)
		assignment_ask(assignment, kind, assignment->next_page, on_jobs, NULL);
	else if (kind == QUERY__KIND__JOBS)
		assignment_ask(assignment, QUERY__KIND__BRIDGES, 1, on_jobs, ask_for_trigger_jobs);
	else if (has_stopped(event->pipeline))
		graph_read(assignment, submit);
	else if (assignment->task->history.len > 0)
		submit(assignment);
	else
		assignment_end(assignment, DONE__CODE__FINISHED, "");
}

/* A filtered pipeline is submitted anyway, so that its stored Job Hooks are released. */
static void
ask_for_jobs(struct assignment *assignment)
{
	if (assignment->done.filtered)
		handin_events(assignment);
	else
		assignment_ask(assignment, QUERY__KIND__JOBS, 1, on_jobs, NULL);
}

/* A webhook has more detail than the API, so what a webhook reported is kept. */
static Pipeline *
reconcile(struct assignment *assignment, Pipeline *fetched)
{
	const Task *task = assignment->task;
	const History *history = plan_read_history(&assignment->arena, task->history);

	if (history != NULL) {
		history->pipeline->state = fetched->state;
		history->pipeline->finished = fetched->finished;
		if (fetched->origin == RUN_ORIGIN__MERGE_QUEUE)
			history->pipeline->origin = fetched->origin;
		history->pipeline->root_id = history->root_id;
		return history->pipeline;
	}
	fetched->instance = task->instance;
	fetched->upstream = task->upstream;
	if (task->upstream != NULL && strcmp(fetched->source, "pipeline") != 0) {
		fetched->upstream->is_parent = true;
		fetched->root_id = task->root_id;
	}
	return fetched;
}

static void
on_pipeline(struct assignment *assignment, const cJSON *object)
{
	const Task *task = assignment->task;
	Pipeline *fetched =
	    api_pipeline(&assignment->arena, assignment->receiver, object, task->project);

	if (fetched == NULL || !model_same(fetched->id, task->pipeline_id) ||
	    fetched->created == 0) {
		assignment_end(assignment, DONE__CODE__FAILED,
		    "the answer lacks the pipeline's id, web_url or created_at");
		return;
	}
	if (has_stopped(fetched)) {
		assignment->done.updated =
		    GREATER(json_time(object, "updated_at") / NS_PER_MS, task->updated);
	} else if (task->upstream != NULL) {
		assignment_end(assignment, DONE__CODE__EARLY, "");
		return;
	}
	graph_prepare(assignment, object);
	assignment->event = arena_message(&assignment->arena, &event__descriptor);
	assignment->event->source = SOURCE__API;
	assignment->event->pipeline = reconcile(assignment, fetched);
	branch_read(assignment, ask_for_jobs);
}

void
reading_pipeline(struct assignment *assignment)
{
	assignment_ask(assignment, QUERY__KIND__PIPELINE, 0, on_pipeline, NULL);
}
