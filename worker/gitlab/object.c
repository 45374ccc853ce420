#include "worker/gitlab/object.h"

#include <string.h>

#include "common/text.h"
#include "common/url.h"

#define TAGS_MAX 32
#define URL_MAX 512

const struct object_job_keys object_job = {"id", "name", "stage", "status", "started_at",
    "finished_at", "queued_duration", "failure_reason", "allow_failure", "created_at"};
const struct object_job_keys object_job_hook = {"build_id", "build_name", "build_stage",
    "build_status", "build_started_at", "build_finished_at", "build_queued_duration",
    "build_failure_reason", "build_allow_failure", "build_created_at"};

State
object_state(const char *status)
{
	static const struct {
		const char *status;
		State state;
	} states[] = {
	    {"success", STATE__SUCCEEDED},
	    {"failed", STATE__FAILED},
	    {"canceled", STATE__CANCELED},
	    {"skipped", STATE__SKIPPED},
	    {"manual", STATE__MANUAL},
	    {"created", STATE__IDLE},
	    {"scheduled", STATE__IDLE},
	    {"pending", STATE__ACTIVE},
	    {"running", STATE__ACTIVE},
	    {"canceling", STATE__ACTIVE},
	    {"preparing", STATE__ACTIVE},
	    {"waiting_for_resource", STATE__ACTIVE},
	    {"waiting_for_callback", STATE__ACTIVE},
	};

	for (size_t i = 0; i < COUNT(states); i++)
		if (strcmp(states[i].status, status) == 0)
			return states[i].state;
	return STATE__UNKNOWN;
}

/*
 * The other reasons are the project's fault: its script, its pipeline's definition, its
 * permissions, or a deployment that was rejected or overtaken. So is an unknown reason.
 */
static Result
failure_of(const char *reason, bool started)
{
	static const char *const timeouts[] = {"job_execution_timeout", "stuck_or_timeout_failure",
	    "server_timeout_running", "server_timeout_canceling", "job_execution_server_timeout",
	    "job_token_expired"};
	static const char *const system_errors[] = {"runner_system_failure", "api_failure",
	    "no_matching_runner", "runner_unsupported", "scheduler_failure",
	    "data_integrity_failure", "stale_schedule", "archived_failure", "unmet_prerequisites",
	    "ci_quota_exceeded", "stuck_pending_with_matching_runners",
	    "stuck_pending_no_matching_runners", "no_updates_running", "runner_configuration_error",
	    "runner_external_dependency_failure", "runner_interrupted", "no_updates_canceling",
	    "job_router_failure", "environment_creation_failure", "missing_dependency_failure",
	    "ip_restriction_failure", "reached_downstream_pipeline_trigger_rate_limit",
	    "duo_workflow_not_allowed", "duo_workflow_connection_failure",
	    "pipeline_variables_file_missing"};

	/* A job that was dropped from the queue found no runner; it did not hang. */
	for (size_t i = 0; i < COUNT(timeouts); i++)
		if (strcmp(timeouts[i], reason) == 0)
			return started ? RESULT__TIMEOUT : RESULT__ERROR;
	for (size_t i = 0; i < COUNT(system_errors); i++)
		if (strcmp(system_errors[i], reason) == 0)
			return RESULT__ERROR;
	return RESULT__FAILURE;
}

void
object_read_tags(struct arena *arena, Runner *runner, const cJSON *tags)
{
	const cJSON *tag;

	cJSON_ArrayForEach(tag, tags) {
		if (!cJSON_IsString(tag) || runner->n_tags == TAGS_MAX)
			continue;
		char *text =
		    text_clean(arena, tag->valuestring, strlen(tag->valuestring), MODEL_NAME_MAX);
		ARENA_PUSH(arena, runner->tags, runner->n_tags, text_lower(text));
	}
}

static Runner *
read_runner(struct arena *arena, const cJSON *job)
{
	const cJSON *object = json_object(job, "runner");

	if (object == NULL)
		return NULL;
	const cJSON *tags = json_array(object, "tags");
	Runner *runner = arena_message(arena, &runner__descriptor);
	runner->id = json_id(arena, object, "id");
	runner->description = json_text(arena, object, "description", MODEL_NAME_MAX);
	runner->type = json_text(arena, object, "runner_type", MODEL_NAME_MAX);
	runner->shared = json_flag(object, "is_shared");
	/* The REST API gives only the tags that the job asked for, all of which its runner has. */
	object_read_tags(arena, runner, tags != NULL ? tags : json_array(job, "tag_list"));
	return runner;
}

static Environment *
read_environment(struct arena *arena, const cJSON *object)
{
	if (object == NULL)
		return NULL;
	Environment *environment = arena_message(arena, &environment__descriptor);
	environment->name = json_text(arena, object, "name", MODEL_NAME_MAX);
	environment->action = json_text(arena, object, "action", MODEL_NAME_MAX);
	environment->tier = json_text(arena, object, "deployment_tier", MODEL_NAME_MAX);
	return environment;
}

static int64_t
time_or_twin(
    struct arena *arena, const cJSON *job, const struct object_job_keys *keys, const char *name)
{
	int64_t time = json_time(job, name);

	return time != 0 || keys != &object_job_hook
	    ? time
	    : json_time(job, arena_printf(arena, "%s_iso", name));
}

/* Of a job that has not started. Its queued_duration runs up to when the payload was built. */
static int64_t
enqueued_at(const Attempt *attempt, const cJSON *job, const struct object_job_keys *keys)
{
	int64_t waited = json_duration(job, keys->queued),
		until = attempt->finished != 0 ? attempt->finished : base_wall_ns();

	if (attempt->finished == 0 && strcmp(json_raw(job, keys->status), "pending") != 0)
		return 0;
	if (waited < 0)
		return attempt->finished != 0 ? 0
		    : attempt->created != 0   ? attempt->created
					      : until;
	return GREATER(until - waited, GREATER(attempt->created, 1));
}

void
object_date_queue(Attempt *attempt, const cJSON *job, int64_t built)
{
	int64_t since = built - json_duration(job, object_job.queued);

	since -= since % NS_PER_S; /* so that two readings mostly agree */
	if (attempt->enqueued != 0 && since < attempt->finished)
		attempt->enqueued = GREATER(attempt->enqueued, since);
}

/* A manual job that may fail blocks nothing. */
static Hold
hold_of(const char *status, bool allow_failure)
{
	if (model_same(status, "waiting_for_resource"))
		return HOLD__BY_RESOURCE;
	if (model_same(status, "scheduled"))
		return HOLD__BY_DELAY;
	return model_same(status, "manual") && !allow_failure ? HOLD__BY_MANUAL : HOLD__UNHELD;
}

Attempt *
object_attempt(
    struct arena *arena, const cJSON *job, const struct object_job_keys *keys, Source source)
{
	Attempt *attempt = arena_message(arena, &attempt__descriptor);

	if (!cJSON_IsObject(job) || (attempt->id = json_id(arena, job, keys->id))[0] == '\0')
		return NULL;
	attempt->source = source;
	attempt->name = json_text(arena, job, keys->name, MODEL_NAME_MAX);
	attempt->stage = json_text(arena, job, keys->stage, MODEL_NAME_MAX);
	attempt->state = object_state(json_raw(job, keys->status));
	attempt->started = time_or_twin(arena, job, keys, keys->started);
	attempt->finished = time_or_twin(arena, job, keys, keys->finished);
	if (attempt->state == STATE__IDLE || attempt->state == STATE__ACTIVE ||
	    attempt->state == STATE__MANUAL)
		attempt->finished = 0;
	if (attempt->finished != 0)
		attempt->finished = GREATER(attempt->finished, attempt->started);
	/* Without a start, GitLab measures the queue up to whenever it built the payload. */
	attempt->queued = attempt->started != 0 ? json_duration(job, keys->queued) : -1;
	attempt->created = time_or_twin(arena, job, keys, keys->created);
	if (attempt->started == 0)
		attempt->enqueued = enqueued_at(attempt, job, keys);
	attempt->allow_failure = json_flag(job, keys->allow_failure);
	attempt->hold = hold_of(json_raw(job, keys->status), attempt->allow_failure);
	attempt->manual = json_flag(job, "manual");
	attempt->runner = read_runner(arena, job);
	attempt->environment = read_environment(arena, json_object(job, "environment"));
	attempt->result = model_result_of(attempt->state);
	if (attempt->state == STATE__FAILED) { /* Job Hooks give a reason even for a success */
		attempt->failure_reason = json_text(arena, job, keys->reason, 64);
		attempt->reason_unknown = model_same(attempt->failure_reason, "unknown_failure");
		attempt->result = failure_of(attempt->failure_reason, attempt->started != 0);
	}
	return attempt;
}

Project *
object_project(struct arena *arena, const cJSON *object, const char *fallback, char **instance)
{
	const cJSON *level = json_get(object, "visibility_level");
	struct url url;

	if (!url_parse(arena, &url, json_text(arena, object, "web_url", URL_MAX)) &&
	    !url_parse(arena, &url, text_clean(arena, fallback, strlen(fallback), URL_MAX)))
		return NULL;
	Project *project = arena_message(arena, &project__descriptor);
	*instance = url.instance;
	project->id = json_id(arena, object, "id");
	project->url =
	    arena_printf(arena, "%s://%s%s", url.tls ? "https" : "http", url.instance, url.path);
	project->path = json_text(arena, object, "path_with_namespace", MODEL_NAME_MAX);
	if (project->path[0] == '\0' && url.path[0] != '\0')
		project->path =
		    text_clean(arena, url.path + 1, strlen(url.path + 1), MODEL_NAME_MAX);
	project->group = json_text(arena, object, "namespace", MODEL_NAME_MAX);
	project->default_branch = json_text(arena, object, "default_branch", MODEL_NAME_MAX);
	if (cJSON_IsNumber(level))
		project->visibility = level->valueint >= 20 ? "public"
		    : level->valueint >= 10		    ? "internal"
							    : "private";
	else
		project->visibility = json_text(arena, object, "visibility", 16);
	return project->path[0] != '\0' ? project : NULL;
}

MergeRequest *
object_merge_request(struct arena *arena, const cJSON *object)
{
	if (object == NULL)
		return NULL;
	MergeRequest *request = arena_message(arena, &merge_request__descriptor);

	request->id = json_id(arena, object, "id");
	request->iid = json_id(arena, object, "iid");
	request->title = json_text(arena, object, "title", MODEL_TEXT_MAX);
	request->state = json_text(arena, object, "state", MODEL_NAME_MAX);
	request->target_branch = json_text(arena, object, "target_branch", MODEL_NAME_MAX);

	int64_t source = json_whole(object, "source_project_id"),
		target = json_whole(object, "target_project_id");

	request->fork = target != 0 && source != target ? source : 0;
	return request;
}
