#include "worker/gitlab/hook.h"

#include <string.h>

#include "common/text.h"
#include "worker/gitlab/object.h"
#include "worker/gitlab/starter.h"

#define VARIABLES_MAX 64

struct reader {
	struct arena *arena;
	const Receiver *receiver;
	const cJSON *body;
	Event *event;
	Pipeline *pipeline;
};

static bool
read_project(struct reader *r)
{
	const char *homepage = json_raw(json_object(r->body, "repository"), "homepage");

	r->pipeline->project = object_project(
	    r->arena, json_object(r->body, "project"), homepage, &r->pipeline->instance);
	if (r->pipeline->project != NULL && r->pipeline->project->id[0] == '\0')
		r->pipeline->project->id = json_id(r->arena, r->body, "project_id");
	return r->pipeline->project != NULL;
}

static void
read_revision(struct reader *r, const cJSON *object)
{
	r->pipeline->ref = json_text(r->arena, object, "ref", MODEL_NAME_MAX);
	r->pipeline->tag = json_flag(object, "tag");
	r->pipeline->sha = json_text(r->arena, object, "sha", 64);
}

static void
read_upstream(struct reader *r)
{
	const cJSON *object = json_object(r->body, "source_pipeline"),
		    *project = json_object(object, "project");
	Pipeline *pipeline = r->pipeline;
	char *id = json_id(r->arena, object, "pipeline_id"), *instance;

	if (id[0] == '\0' || model_same(id, pipeline->id))
		return;
	Upstream *upstream = pipeline->upstream = arena_message(r->arena, &upstream__descriptor);
	upstream->pipeline_id = id;
	upstream->job_id = json_id(r->arena, object, "job_id");
	upstream->trigger_id = json_id(r->arena, object, "bridge_id");
	upstream->project = object_project(r->arena, project, "", &instance);
	/*
	 * A project can also trigger itself as it would another project, which does not make a
	 * child.
	 */
	upstream->is_parent = strcmp(pipeline->source, "pipeline") != 0 &&
	    !model_same(pipeline->root_id, pipeline->id) &&
	    (project != NULL ? model_same(json_id(r->arena, project, "id"), pipeline->project->id)
			     : strcmp(pipeline->source, "parent_pipeline") == 0);
}

static void
read_people(struct reader *r, const cJSON *commit)
{
	const cJSON *user = json_object(r->body, "user"), *author = json_object(commit, "author");
	People *people = r->pipeline->people = arena_message(r->arena, &people__descriptor);

	people->actor_id = json_id(r->arena, user, "id");
	people->actor_name = json_text(r->arena, user, "name", MODEL_NAME_MAX);
	people->actor_username = json_text(r->arena, user, "username", MODEL_NAME_MAX);
	people->author_name = json_text(r->arena, author, "name", MODEL_NAME_MAX);
	people->author_email = json_text(r->arena, author, "email", MODEL_NAME_MAX);
	people->commit_message = json_text(r->arena, commit, "message", MODEL_TEXT_MAX);
}

static bool
wants_variable(const struct reader *r, const char *name)
{
	for (size_t i = 0; i < r->pipeline->n_variables; i++)
		if (strcmp(r->pipeline->variables[i]->key, name) == 0)
			return false;
	for (size_t i = 0; i < r->receiver->n_variables; i++)
		if (strcmp(r->receiver->variables[i], name) == 0)
			return r->pipeline->n_variables < VARIABLES_MAX;
	return false;
}

/* Values arrive unmasked, so only those asked for by name are ever copied. */
static void
read_variables(struct reader *r, const cJSON *variables)
{
	const cJSON *variable;

	cJSON_ArrayForEach(variable, variables) {
		const char *name = json_raw(variable, "key");

		if (strcmp(name, "TRACEPARENT") == 0)
			r->pipeline->traceparent =
			    json_text(r->arena, variable, "value", MODEL_NAME_MAX);
		if (!wants_variable(r, name))
			continue;
		Pair *pair = arena_message(r->arena, &pair__descriptor);
		pair->key = arena_strdup(r->arena, name);
		pair->value = json_text(r->arena, variable, "value", MODEL_TEXT_MAX);
		ARENA_PUSH(r->arena, r->pipeline->variables, r->pipeline->n_variables, pair);
	}
}

static void
read_stages(struct reader *r, const cJSON *stages)
{
	const cJSON *stage;

	cJSON_ArrayForEach(stage, stages)
		if (cJSON_IsString(stage) && r->pipeline->n_stages < MODEL_LIST_MAX)
			ARENA_PUSH(r->arena, r->pipeline->stages, r->pipeline->n_stages,
			    text_clean(r->arena, stage->valuestring, strlen(stage->valuestring),
				MODEL_NAME_MAX));
}

static void
read_jobs(struct reader *r, const cJSON *jobs, bool triggers)
{
	const cJSON *job;

	cJSON_ArrayForEach(job, jobs) {
		Attempt *attempt =
		    object_attempt(r->arena, job, &object_job, SOURCE__PIPELINE_HOOK);

		if (attempt == NULL)
			continue;
		attempt->trigger = triggers;
		object_date_queue(attempt, job, r->pipeline->finished);
		ARENA_PUSH(r->arena, r->event->attempts, r->event->n_attempts, attempt);
	}
}

static struct hook
read_pipeline_hook(struct reader *r)
{
	const cJSON *object = json_object(r->body, "object_attributes"),
		    *commit = json_object(r->body, "commit");
	const cJSON *builds = json_array(r->body, "builds"),
		    *bridges = json_array(r->body, "bridges");
	const cJSON *finished = json_get(object, "finished_at");
	Pipeline *pipeline = r->pipeline;

	if ((pipeline->id = json_id(r->arena, object, "id"))[0] == '\0')
		return source_refuse(
		    400, "object_attributes.id is not a whole number from 1 to 2^53 - 1");
	if (!read_project(r))
		return source_refuse(400, "project.web_url is not the URL of a project");
	if ((pipeline->created = json_time(object, "created_at")) == 0)
		return source_refuse(400, "object_attributes.created_at is not a time with a zone");
	pipeline->state = object_state(json_raw(object, "status"));
	pipeline->finished = json_time(object, "finished_at");
	if (pipeline->finished == 0 && finished != NULL && !cJSON_IsNull(finished) &&
	    model_result_of(pipeline->state) != RESULT__NONE && pipeline->state != STATE__MANUAL)
		return source_refuse(
		    400, "object_attributes.finished_at is not a time with a zone");
	if (cJSON_GetArraySize(builds) + cJSON_GetArraySize(bridges) > HOOK_JOBS_MAX)
		return source_refuse(413, "builds holds more than 50,000 jobs");

	r->event->source = SOURCE__PIPELINE_HOOK;
	pipeline->name = json_text(r->arena, object, "name", MODEL_NAME_MAX);
	pipeline->source = json_text(r->arena, object, "source", MODEL_NAME_MAX);
	pipeline->root_id = json_id(r->arena, object, "root_pipeline_id");
	pipeline->committed = json_time(commit, "timestamp");
	read_revision(r, object);
	starter_read(pipeline, json_object(r->body, "user"));
	read_upstream(r);
	pipeline->merge_request =
	    object_merge_request(r->arena, json_object(r->body, "merge_request"));
	if (r->receiver->user_attributes)
		read_people(r, commit);
	read_variables(r, json_array(object, "variables"));
	read_stages(r, json_array(object, "stages"));
	read_jobs(r, builds, false);
	read_jobs(r, bridges, true);
	/* A pipeline that could not be created, such as from a faulty CI file, has no stage. */
	if (json_array(object, "stages") != NULL && pipeline->n_stages + r->event->n_attempts == 0)
		pipeline->failure = RESULT__ERROR;
	return (struct hook){r->event, 200};
}

static struct hook
read_job_hook(struct reader *r)
{
	Attempt *attempt = object_attempt(r->arena, r->body, &object_job_hook, SOURCE__JOB_HOOK);

	if (attempt == NULL ||
	    (r->pipeline->id = json_id(r->arena, r->body, "pipeline_id"))[0] == '\0' ||
	    !read_project(r))
		return source_refuse(
		    200, "ignored: a job event without build_id, pipeline_id or project");
	r->event->source = SOURCE__JOB_HOOK;
	read_revision(r, r->body);
	starter_read(r->pipeline, NULL);
	read_upstream(r);
	ARENA_PUSH(r->arena, r->event->attempts, r->event->n_attempts, attempt);
	return (struct hook){r->event, 200};
}

struct hook
hook_read(struct arena *arena, const Receiver *receiver, const cJSON *body)
{
	const char *kind = json_raw(body, "object_kind");
	struct reader reader = {arena, receiver, body, arena_message(arena, &event__descriptor),
	    arena_message(arena, &pipeline__descriptor)};

	reader.event->pipeline = reader.pipeline;
	if (strcmp(kind, "pipeline") == 0)
		return read_pipeline_hook(&reader);
	if (strcmp(kind, "build") == 0)
		return read_job_hook(&reader);
	return source_refuse(200, "ignored: only pipeline and job events are used");
}
