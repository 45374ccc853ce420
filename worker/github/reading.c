#include "worker/github/reading.h"

#include <inttypes.h>

#include "worker/github/objects.h"
#include "worker/source/source.h"
#include "worker/task/handin.h"
#include "worker/trace/plan.h"

#define REVIEW_LEAST (60 * NS_PER_S) /* a shorter wait is not worth a request */

/* Attempts of the run are read oldest first, each into an event such as its hooks would make. */
struct reading {
	const History *history; /* or NULL */
	Event *latest;
	size_t n_jobs;
};

static void read_round(struct assignment *, uint32_t round);

static Query *
query_round(struct assignment *assignment, Query__Kind kind, uint32_t round, int64_t page,
    assignment_step *then)
{
	Query *query = assignment_query(assignment, kind, page, then);

	query->number = arena_printf(&assignment->arena, "%" PRIu32, round);
	return query;
}

/* Marks the jobs that were slow to begin as gated, or only counts them. */
static size_t
slow_to_begin(const Event *event, bool gate)
{
	size_t count = 0;

	for (size_t i = 0; i < event->n_attempts; i++) {
		Attempt *attempt = event->attempts[i];

		if (attempt->created == 0 || model_began(attempt) - attempt->created < REVIEW_LEAST)
			continue;
		count++;
		if (gate)
			model_gate(attempt);
	}
	return count;
}

static void
end_round(struct assignment *assignment)
{
	Event *event = assignment->event;

	if (event == ((const struct reading *)assignment->own)->latest) {
		handin_events(assignment);
		return;
	}
	ARENA_PUSH(&assignment->arena, assignment->earlier, assignment->n_earlier, event);
	read_round(assignment, event->pipeline->round + 1);
}

/* A review names neither its job nor its time. */
static void
on_reviews(struct assignment *assignment, const cJSON *reviews)
{
	slow_to_begin(assignment->event, cJSON_GetArraySize(reviews) > 0);
	end_round(assignment);
}

static assignment_step on_jobs;

static void
ask_for_jobs(struct assignment *assignment, int64_t page)
{
	query_round(
	    assignment, QUERY__KIND__JOBS, assignment->event->pipeline->round, page, on_jobs);
	assignment->list_member = "jobs";
	assignment_send(assignment);
}

static void
on_jobs(struct assignment *assignment, const cJSON *answer)
{
	struct reading *reading = assignment->own;
	const cJSON *jobs = json_array(answer, "jobs"), *job;
	Event *event = assignment->event;

	cJSON_ArrayForEach(job, jobs) {
		Attempt *attempt = github_job(&assignment->arena, job, SOURCE__API);

		reading->n_jobs++;
		if (attempt != NULL)
			ARENA_PUSH(&assignment->arena, event->attempts, event->n_attempts, attempt);
	}
	if (reading->n_jobs > HOOK_JOBS_MAX) {
		assignment_end(assignment, DONE__CODE__GONE, "the run has more than 50,000 jobs");
	} else if (assignment->next_page != 0 && cJSON_GetArraySize(jobs) > 0) {
		ask_for_jobs(assignment, assignment->next_page);
	} else if (slow_to_begin(event, false) > 0) {
		assignment_ask(assignment, QUERY__KIND__APPROVALS, 1, on_reviews, end_round);
	} else {
		end_round(assignment);
	}
}

/* NULL once it has ended the assignment. */
static Event *
event_of(struct assignment *assignment, const cJSON *run)
{
	const History *history = ((const struct reading *)assignment->own)->history;
	const Task *task = assignment->task;
	struct arena *arena = &assignment->arena;
	Event *event = arena_message(arena, &event__descriptor);
	Pipeline *pipeline = github_run(arena, assignment->receiver, run, &(const char *){0});

	if (pipeline != NULL)
		pipeline->project = task->project != NULL
		    ? task->project
		    : github_project(arena, json_object(run, "repository"), &(char *){0});
	if (pipeline == NULL || pipeline->project == NULL ||
	    !model_same(pipeline->id, task->pipeline_id)) {
		assignment_end(assignment, DONE__CODE__FAILED,
		    "the answer lacks the run's id, repository or times");
		return NULL;
	}
	pipeline->instance = task->instance;
	/* Reusing the stored name saves a request, and the API forgets a closed pull request. */
	if (history != NULL) {
		pipeline->name = history->pipeline->name;
		pipeline->merge_request = history->pipeline->merge_request;
	}
	event->source = SOURCE__API;
	event->pipeline = pipeline;
	return event;
}

static void
on_earlier(struct assignment *assignment, const cJSON *run)
{
	const struct reading *reading = assignment->own;
	Event *event = assignment->event = event_of(assignment, run);

	if (event == NULL)
		return;
	event->pipeline->round = (uint32_t)model_id_number(assignment->query.number);
	event->pipeline->created = reading->latest->pipeline->created;
	event->pipeline->name = reading->latest->pipeline->name;
	ask_for_jobs(assignment, 1);
}

static void
read_round(struct assignment *assignment, uint32_t round)
{
	const struct reading *reading = assignment->own;

	if (round >= reading->latest->pipeline->round) {
		assignment->event = reading->latest;
		ask_for_jobs(assignment, 1);
	} else {
		query_round(assignment, QUERY__KIND__PIPELINE, round, 0, on_earlier);
		assignment_send(assignment);
	}
}

/* The last attempt that is known is read again, for jobs whose hooks were lost. */
static void
read_rounds(struct assignment *assignment)
{
	const History *history = ((const struct reading *)assignment->own)->history;

	read_round(assignment,
	    history == NULL || (history->quiet && !assignment->task->quiet)
		? 1
		: GREATER(history->pipeline->round, 1));
}

static void
on_workflow(struct assignment *assignment, const cJSON *workflow)
{
	const struct reading *reading = assignment->own;
	char *name = json_text(&assignment->arena, workflow, "name", MODEL_NAME_MAX);

	if (name[0] != '\0')
		reading->latest->pipeline->name = name;
	read_rounds(assignment);
}

static void
on_latest(struct assignment *assignment, const cJSON *run)
{
	struct reading *reading = assignment->own;

	if ((reading->latest = event_of(assignment, run)) == NULL)
		return;
	if (reading->latest->pipeline->finished == 0) {
		assignment_end(assignment,
		    reading->latest->pipeline->state == STATE__MANUAL ? DONE__CODE__FINISHED
								      : DONE__CODE__EARLY,
		    "");
		return;
	}
	assignment->done.updated =
	    GREATER(reading->latest->pipeline->finished / NS_PER_MS, assignment->task->updated);

	char *workflow = json_id(&assignment->arena, run, "workflow_id");

	if (reading->history != NULL || !github_run_hides_workflow(run) || workflow[0] == '\0') {
		read_rounds(assignment);
		return;
	}
	assignment_query(assignment, QUERY__KIND__WORKFLOW, 0, on_workflow)->number = workflow;
	assignment->if_missing = read_rounds;
	assignment_send(assignment);
}

void
github_read_run(struct assignment *assignment)
{
	struct reading *reading = assignment->own =
	    ARENA_ARRAY(&assignment->arena, struct reading, 1);

	reading->history = plan_read_history(&assignment->arena, assignment->task->history);
	assignment_ask(assignment, QUERY__KIND__PIPELINE, 0, on_latest, NULL);
}
