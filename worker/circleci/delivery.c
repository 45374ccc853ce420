#include "worker/circleci/delivery.h"

#include <string.h>

#include "common/model.h"
#include "worker/circleci/entity.h"

/* The workflow's page is the only field that names the instance. */
static const char *
read_project(struct arena *arena, const Receiver *receiver, Pipeline *pipeline, const cJSON *body)
{
	const cJSON *project = json_object(body, "project");
	struct url page;

	if (!url_parse(arena, &page,
		json_text(arena, json_object(body, "workflow"), "url", MODEL_TEXT_MAX)) ||
	    strlen(page.instance) > MODEL_NAME_MAX)
		return "workflow.url is not a URL";
	pipeline->instance = entity_instance(&page);
	pipeline->project = entity_project(arena, receiver, project,
	    json_text(arena, json_object(body, "organization"), "name", MODEL_NAME_MAX),
	    arena_printf(arena, "%s://%s", page.tls ? "https" : "http", page.instance));
	return pipeline->project == NULL ? "project.id or project.slug is not usable" : NULL;
}

static struct hook
read_job(struct arena *arena, Event *event, const cJSON *body)
{
	Attempt *attempt = entity_attempt(arena, event->pipeline, json_object(body, "job"),
	    SOURCE__JOB_HOOK, json_time(body, "happened_at"));

	if (attempt == NULL)
		return source_refuse(400, "job.id is not an id");
	if (entity_is_carried_over(event->pipeline, attempt))
		return source_refuse(
		    200, "ignored: the job ran before this re-run of its workflow");
	if (attempt->finished == 0)
		return source_refuse(200, "ignored: job.status and job.stopped_at show no end");
	event->source = SOURCE__JOB_HOOK;
	event->pipeline->state = STATE__UNKNOWN;
	event->pipeline->finished = 0;
	ARENA_PUSH(arena, event->attempts, event->n_attempts, attempt);
	return (struct hook){event, 200};
}

struct hook
delivery_read(struct arena *arena, const Receiver *receiver, const cJSON *body)
{
	bool of_job = strcmp(json_raw(body, "type"), "job-completed") == 0;
	Event *event = arena_message(arena, &event__descriptor);
	Pipeline *pipeline = event->pipeline = arena_message(arena, &pipeline__descriptor);
	const char *fault;

	if (!of_job && strcmp(json_raw(body, "type"), "workflow-completed") != 0)
		return source_refuse(
		    200, "ignored: only workflow-completed and job-completed events are used");
	if ((fault = read_project(arena, receiver, pipeline, body)) != NULL ||
	    (fault = entity_workflow(arena, pipeline, json_object(body, "workflow"))) != NULL)
		return source_refuse(400, fault);
	entity_around(arena, receiver, pipeline, json_object(body, "pipeline"));
	if (of_job)
		return read_job(arena, event, body);
	event->source = SOURCE__PIPELINE_HOOK;
	if (pipeline->finished == 0)
		pipeline->finished = json_time(body, "happened_at");
	return pipeline->finished != 0
	    ? (struct hook){event, 200}
	    : source_refuse(400, "workflow.stopped_at is not a time with a zone");
}
