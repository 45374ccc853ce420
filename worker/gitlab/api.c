#include "worker/gitlab/api.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/model.h"
#include "common/text.h"
#include "worker/gitlab/object.h"
#include "worker/gitlab/starter.h"
#include "worker/json/json.h"

#define CURSOR_MAX 512

Project *
api_project(struct arena *arena, const cJSON *object)
{
	char *instance;
	Project *project = object_project(arena, object, "", &instance);

	if (project == NULL || project->id[0] == '\0')
		return NULL;
	project->group = json_text(arena, json_object(object, "namespace"), "name", MODEL_NAME_MAX);
	return project;
}

/* A pipeline identifies its project only through its own URL. */
static Project *
project_of(struct arena *arena, const cJSON *object, const char *ref)
{
	char *url = json_text(arena, object, "web_url", MODEL_TEXT_MAX),
	     *tail = strstr(url, "/-/pipelines/"), *instance;

	if (tail == NULL)
		return NULL;
	*tail = '\0';
	Project *project = object_project(arena, NULL, url, &instance);
	if (project != NULL) {
		project->id = json_id(arena, object, "project_id");
		project->default_branch = strcmp(ref, "master") == 0 ? "master" : "main";
	}
	return project != NULL && project->id[0] != '\0' ? project : NULL;
}

Pipeline *
api_pipeline(struct arena *arena, const Receiver *receiver, const cJSON *object, Project *project)
{
	Pipeline *pipeline = arena_message(arena, &pipeline__descriptor);
	const cJSON *user = json_object(object, "user");

	pipeline->id = json_id(arena, object, "id");
	pipeline->name = json_text(arena, object, "name", MODEL_NAME_MAX);
	pipeline->ref = json_text(arena, object, "ref", MODEL_NAME_MAX);
	pipeline->tag = json_flag(object, "tag");
	pipeline->sha = json_text(arena, object, "sha", 64);
	pipeline->source = json_text(arena, object, "source", MODEL_NAME_MAX);
	pipeline->state = object_state(json_raw(object, "status"));
	pipeline->created = json_time(object, "created_at");
	pipeline->finished = json_time(object, "finished_at");
	pipeline->project = project != NULL ? project : project_of(arena, object, pipeline->ref);
	starter_read(pipeline, user);
	if (json_raw(object, "yaml_errors")[0] != '\0')
		pipeline->failure = RESULT__ERROR;

	const char *iid = text_after(pipeline->ref, API_REQUEST_REFS);
	if (iid != NULL) {
		pipeline->merge_request = arena_message(arena, &merge_request__descriptor);
		pipeline->merge_request->iid =
		    arena_strndup(arena, iid, LESSER(strspn(iid, "0123456789"), MODEL_ID_MAX));
	}
	if (receiver->user_attributes && user != NULL) {
		pipeline->people = arena_message(arena, &people__descriptor);
		pipeline->people->actor_id = json_id(arena, user, "id");
		pipeline->people->actor_name = json_text(arena, user, "name", MODEL_NAME_MAX);
		pipeline->people->actor_username =
		    json_text(arena, user, "username", MODEL_NAME_MAX);
	}
	return pipeline->id[0] != '\0' && pipeline->project != NULL ? pipeline : NULL;
}

bool
api_merge_request(struct arena *arena, const cJSON *request, Pipeline *pipeline)
{
	char *branch = json_text(arena, request, "source_branch", MODEL_NAME_MAX);

	if (branch[0] == '\0')
		return false;
	pipeline->ref = branch;
	pipeline->merge_request = object_merge_request(arena, request);
	return true;
}

const char *
api_token_refusal(struct arena *arena, const cJSON *answer, bool comments)
{
	const char *message = json_raw(answer, "message");

	if (strcmp(json_raw(answer, "error"), "insufficient_scope") == 0)
		return comments ? "GitLab answered 403: comments.token lacks the scope api"
				: "GitLab answered 403: api.token lacks the scope read_api";
	/* "Your account has been blocked", "You (@name) must accept the Terms of Service", … */
	if (text_after(message, "403 Forbidden - Your ") != NULL ||
	    text_after(message, "403 Forbidden - You (") != NULL)
		return arena_printf(arena, "GitLab refuses the account of %s.token: %s",
		    comments ? "comments" : "api",
		    json_text(arena, answer, "message", MODEL_NAME_MAX));
	return NULL;
}

Attempt *
api_attempt(struct arena *arena, const cJSON *job, bool trigger)
{
	Attempt *attempt = object_attempt(arena, job, &object_job, SOURCE__API);

	if (attempt != NULL) {
		attempt->trigger = trigger;
		object_date_queue(attempt, job, base_wall_ns());
	}
	return attempt;
}

bool
api_has_test_report(const cJSON *job)
{
	const cJSON *artifacts = json_array(job, "artifacts"), *artifact;

	cJSON_ArrayForEach(artifact, artifacts)
		if (model_same(json_raw(artifact, "file_type"), "junit"))
			return true;
	return false;
}

char *
api_page_path(struct arena *arena, const cJSON *pipeline)
{
	const Project *project = project_of(arena, pipeline, "");

	return project != NULL ? project->path : "";
}

/* NULL unless the answer lists them all. */
static Needs *
needs_of(struct arena *arena, const cJSON *job)
{
	const char *type = json_raw(job, "schedulingType");
	const cJSON *page = json_object(job, "needs"), *nodes = json_array(page, "nodes"), *node;
	Needs *needs = arena_message(arena, &needs__descriptor);

	if (strcmp(type, "stage") == 0) {
		ARENA_PUSH(arena, needs->jobs, needs->n_jobs, "");
		return needs;
	}
	if (strcmp(type, "dag") != 0 || nodes == NULL ||
	    json_flag(json_object(page, "pageInfo"), "hasNextPage"))
		return NULL;
	cJSON_ArrayForEach(node, nodes) {
		char *name = json_text(arena, node, "name", MODEL_NAME_MAX);

		if (name[0] == '\0' || needs->n_jobs == MODEL_LIST_MAX)
			return NULL;
		ARENA_PUSH(arena, needs->jobs, needs->n_jobs, name);
	}
	return needs;
}

static bool
is_cursor(const char *text)
{
	size_t length = 0;

	for (; text[length] != '\0'; length++)
		if (!isalnum((unsigned char)text[length]) && strchr("+/-_=", text[length]) == NULL)
			return false;
	return length > 0 && length <= CURSOR_MAX;
}

bool
api_graph(struct arena *arena, const cJSON *answer, Attempt ***jobs, size_t *count, char **cursor)
{
	const cJSON *project = json_object(json_object(answer, "data"), "project"),
		    *page = json_object(json_object(project, "pipeline"), "jobs"),
		    *info = json_object(page, "pageInfo"), *nodes = json_array(page, "nodes"),
		    *node;
	bool more = json_flag(info, "hasNextPage");

	if (nodes == NULL || cJSON_GetArraySize(json_array(answer, "errors")) > 0 ||
	    (more && !is_cursor(json_raw(info, "endCursor"))))
		return false;
	*cursor = more ? json_text(arena, info, "endCursor", CURSOR_MAX) : "";
	cJSON_ArrayForEach(node, nodes) {
		const char *id = strrchr(json_raw(node, "id"), '/'); /* gid://gitlab/Ci::Build/7 */
		const cJSON *tags = json_array(json_object(node, "runner"), "tagList");

		if (id == NULL || !model_is_id(id + 1))
			continue;
		Attempt *job = arena_message(arena, &attempt__descriptor);

		job->id = arena_strdup(arena, id + 1);
		job->manual = json_flag(node, "manualJob");
		job->needs = needs_of(arena, node);
		if (tags != NULL) {
			job->runner = arena_message(arena, &runner__descriptor);
			object_read_tags(arena, job->runner, tags);
		}
		ARENA_PUSH(arena, *jobs, *count, job);
	}
	return true;
}
