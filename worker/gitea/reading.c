#include "worker/gitea/reading.h"

#include "worker/gitea/attempts.h"
#include "worker/gitea/listing.h"
#include "worker/gitea/objects.h"
#include "worker/gitea/stops.h"
#include "worker/source/source.h"
#include "worker/task/handin.h"
#include "worker/trace/plan.h"

struct reading {
	struct gitea_search search; /* first, as the search requires */
	const History *history; /* or NULL */
	int64_t n_jobs;
};

/* Each stop that is not yet known makes an event, like the one that its hooks would have sent. */
static void
hand_in(struct assignment *assignment)
{
	const History *history = ((const struct reading *)assignment->own)->history;
	bool starts_over = history == NULL || (history->quiet && !assignment->task->quiet);

	assignment->earlier = gitea_earlier_stops(&assignment->arena, assignment->event,
	    starts_over ? 0 : history->horizon, &assignment->n_earlier);
	handin_events(assignment);
}

static assignment_step on_jobs;

static void
ask_for_jobs(struct assignment *assignment, int64_t page)
{
	assignment_query(assignment, QUERY__KIND__JOBS, page, on_jobs);
	assignment->list_member = "jobs";
	assignment_send(assignment);
}

static void
on_jobs(struct assignment *assignment, const cJSON *answer)
{
	struct reading *reading = assignment->own;
	const cJSON *jobs = json_array(answer, "jobs"), *job;
	Event *event = assignment->event;
	bool runs_again = false;

	cJSON_ArrayForEach(job, jobs) {
		Attempt *attempt = gitea_job(&assignment->arena, job, SOURCE__API);

		reading->n_jobs++;
		if (attempt == NULL)
			continue;
		runs_again |= attempt->state == STATE__ACTIVE;
		ARENA_PUSH(&assignment->arena, event->attempts, event->n_attempts, attempt);
		gitea_search_note(&assignment->arena, &reading->search, job, attempt);
	}
	if (reading->n_jobs > HOOK_JOBS_MAX)
		assignment_end(assignment, DONE__CODE__GONE, "the run has more than 50,000 jobs");
	else if (runs_again)
		assignment_end(assignment, DONE__CODE__EARLY, "");
	else if (cJSON_GetArraySize(jobs) > 0 &&
	    reading->n_jobs < json_whole(answer, "total_count"))
		ask_for_jobs(assignment, assignment->query.page + 1);
	else
		gitea_search_begin(assignment, hand_in);
}

/* They are those of the default branch, from which a hook takes the name too. */
static void
on_workflows(struct assignment *assignment, const cJSON *answer)
{
	Pipeline *pipeline = assignment->event->pipeline;
	const cJSON *workflow;

	cJSON_ArrayForEach(workflow, json_array(answer, "workflows"))
		if (model_same(json_raw(workflow, "id"), pipeline->workflow) &&
		    json_raw(workflow, "name")[0] != '\0')
			pipeline->name =
			    json_text(&assignment->arena, workflow, "name", MODEL_NAME_MAX);
	ask_for_jobs(assignment, 1);
}

static void
go_without_name(struct assignment *assignment, const char *reason)
{
	ask_for_jobs(assignment, 1);
}

static void
on_run(struct assignment *assignment, const cJSON *run)
{
	struct reading *reading = assignment->own;
	const Task *task = assignment->task;
	Pipeline *pipeline =
	    gitea_run(&assignment->arena, assignment->receiver, run, &(const char *){0});

	if (pipeline == NULL || !model_same(pipeline->id, task->pipeline_id)) {
		assignment_end(
		    assignment, DONE__CODE__FAILED, "the answer lacks the run's id or times");
		return;
	}
	if (!model_same(json_raw(run, "status"), "completed")) {
		assignment_end(assignment, DONE__CODE__EARLY, "");
		return;
	}
	pipeline->instance = task->instance;
	pipeline->project = task->project;
	assignment->event = arena_message(&assignment->arena, &event__descriptor);
	assignment->event->source = SOURCE__API;
	assignment->event->pipeline = pipeline;
	assignment->done.updated = GREATER(gitea_run_updated(run), task->updated);
	reading->search.run_number = json_whole(run, "run_number");
	if (reading->history != NULL) {
		pipeline->name = reading->history->pipeline->name;
		ask_for_jobs(assignment, 1);
		return;
	}
	assignment_query(assignment, QUERY__KIND__WORKFLOW, 0, on_workflows);
	assignment->if_failed = go_without_name;
	assignment_send(assignment);
}

void
gitea_read_run(struct assignment *assignment)
{
	struct reading *reading = assignment->own =
	    ARENA_ARRAY(&assignment->arena, struct reading, 1);

	reading->history = plan_read_history(&assignment->arena, assignment->task->history);
	assignment_ask(assignment, QUERY__KIND__PIPELINE, 0, on_run, NULL);
}
