#include "worker/parser/reading.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/model.h"
#include "common/role.h"
#include "worker/gitlab/api.h"
#include "worker/gitlab/hook.h"
#include "worker/gitlab/json.h"
#include "worker/joblog/findings.h"
#include "worker/joblog/joblog.h"
#include "worker/ledger/submit.h"
#include "worker/parser/errand.h"
#include "worker/trace/inside.h"
#include "worker/trace/plan.h"

static bool
has_stopped(const Pipeline *pipeline)
{
	return model_result_of(pipeline->state) != RESULT__NONE;
}

static void
on_submitted(void *context, enum outcome outcome, const char *reply)
{
	errand_end(context,
	    outcome == OUTCOME_UNAVAILABLE   ? DONE__CODE__WAITING
		: outcome == OUTCOME_INVALID ? DONE__CODE__GONE
					     : DONE__CODE__FINISHED,
	    reply);
}

static void
submit(struct errand *errand)
{
	const Task *task = errand->task;

	if (has_stopped(errand->event->pipeline) || task->history.len > 0)
		submit_event(&(struct arena){0}, errand->event,
		    task->quiet		      ? UPDATE_QUIET
			: task->backfill != 0 ? UPDATE_BACKFILL
					      : UPDATE_LIVE,
		    on_submitted, errand);
	else
		errand_end(errand, DONE__CODE__FINISHED, "");
}

/* A child does not name its parent in the API, so the parent's triggers must. */
static void
follow_child(struct errand *errand, const cJSON *bridge)
{
	const cJSON *child = json_object(bridge, "downstream_pipeline");
	const Pipeline *pipeline = errand->event->pipeline;
	int64_t id = json_id(child, "id"), project_id = json_id(child, "project_id");

	/* Ids rise, which also keeps a forged loop from running for ever. */
	if (id <= pipeline->id || (project_id != 0 && project_id != pipeline->project->id))
		return;

	Task *next = errand_follow(errand, TASK__KIND__PIPELINE, pipeline->project->id);
	next->pipeline_id = id;
	next->updated = json_time(child, "updated_at") / NS_PER_MS;
	next->root_id = pipeline->root_id != 0 ? pipeline->root_id : pipeline->id;
	next->upstream = arena_message(&errand->arena, &upstream__descriptor);
	next->upstream->project = pipeline->project;
	next->upstream->pipeline_id = pipeline->id;
	next->upstream->bridge_id = json_id(bridge, "id");
}

static void on_jobs(struct errand *, const cJSON *);

/* GitLab 19.2 gave the route a new name, and a later one will drop the old. */
static void
ask_for_trigger_jobs(struct errand *errand)
{
	errand_ask(errand, QUERY__KIND__TRIGGER_JOBS, 1, on_jobs, NULL);
}

static void
on_jobs(struct errand *errand, const cJSON *jobs)
{
	Query__Kind kind = errand->query.kind;
	Event *event = errand->event;
	const cJSON *job;

	cJSON_ArrayForEach(job, jobs) {
		Attempt *attempt = api_attempt(&errand->arena, job, kind != QUERY__KIND__JOBS);
		if (attempt == NULL)
			continue;
		ARENA_PUSH(&errand->arena, event->attempts, event->n_attempts, attempt);
		follow_child(errand, job);
	}
	if (event->n_attempts > HOOK_JOBS_MAX || errand->next_page > HOOK_JOBS_MAX)
		errand_end(errand, DONE__CODE__GONE, "the pipeline has more than 50,000 jobs");
	else if (errand->next_page != 0 && cJSON_GetArraySize(jobs) > 0)
		errand_ask(errand, kind, errand->next_page, on_jobs, NULL);
	else if (kind == QUERY__KIND__JOBS)
		errand_ask(errand, QUERY__KIND__BRIDGES, 1, on_jobs, ask_for_trigger_jobs);
	else
		submit(errand);
}

/* A webhook tells more of a pipeline than the API, so what one has told stands. */
static Pipeline *
reconcile(struct errand *errand, Pipeline *fetched)
{
	const Task *task = errand->task;
	const History *history = plan_read_history(&errand->arena, task->history);

	if (history != NULL) {
		history->pipeline->state = fetched->state;
		history->pipeline->finished = fetched->finished;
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
on_pipeline(struct errand *errand, const cJSON *object)
{
	const Task *task = errand->task;
	Pipeline *fetched = api_pipeline(&errand->arena, role_config, object, task->project);

	if (fetched == NULL || fetched->id != task->pipeline_id || fetched->created == 0) {
		errand_end(errand, DONE__CODE__FAILED,
		    "the answer lacks the pipeline's id, web_url or created_at");
		return;
	}
	if (has_stopped(fetched)) {
		errand->done.updated =
		    GREATER(json_time(object, "updated_at") / NS_PER_MS, task->updated);
	} else if (task->upstream != NULL) {
		errand_end(errand, DONE__CODE__EARLY, "");
		return;
	}
	errand->event = arena_message(&errand->arena, &event__descriptor);
	errand->event->source = SOURCE__API;
	errand->event->pipeline = reconcile(errand, fetched);
	errand_ask(errand, QUERY__KIND__JOBS, 1, on_jobs, NULL);
}

void
reading_pipeline(struct errand *errand)
{
	errand_ask(errand, QUERY__KIND__PIPELINE, 0, on_pipeline, NULL);
}

static void
on_log(struct errand *errand, const cJSON *unused)
{
	joblog_finish(errand->log);
	findings_add_steps(&errand->arena, errand->log, &errand->done);
	findings_add_spans(&errand->arena, role_config, errand->task, errand->log, &errand->done);
	errand_end(errand, DONE__CODE__FINISHED, "");
}

void
reading_log(struct errand *errand)
{
	if (errand->task->attempt == NULL) {
		errand_end(errand, DONE__CODE__FINISHED, "");
		return;
	}
	errand->log =
	    joblog_new(&errand->arena, errand->task->attempt, role_config->api_command_lines);
	errand_ask(errand, QUERY__KIND__LOG, 0, on_log, NULL);
}

void
reading_pushed(struct errand *errand)
{
	inside_add_pushed(&errand->arena, role_config, errand->task, &errand->done);
	errand_end(errand, DONE__CODE__FINISHED, "");
}
