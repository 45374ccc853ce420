#include "worker/buildkite/bkbuild.h"

#include <inttypes.h>
#include <string.h>

#include "common/model.h"
#include "common/text.h"
#include "worker/buildkite/bkjob.h"
#include "worker/source/mergequeue.h"

#define URL_MAX 512
#define VARIABLES_MAX 64

static char *
provider_of(const char *id)
{
	static char *const providers[][2] = {{"github", "github"}, {"github_enterprise", "github"},
	    {"gitlab", "gitlab"}, {"gitlab_ee", "gitlab"}, {"bitbucket", "bitbucket"}};

	for (size_t i = 0; i < COUNT(providers); i++)
		if (model_same(providers[i][0], id))
			return providers[i][1];
	return "";
}

Project *
bkbuild_project(struct arena *arena, const cJSON *object, char **instance)
{
	Project *project = arena_message(arena, &project__descriptor);
	struct url url;

	if ((project->id = bkjob_id(arena, object, "id"))[0] == '\0' ||
	    !url_parse(arena, &url, json_text(arena, object, "web_url", URL_MAX)) ||
	    url.path[0] == '\0' || !model_is_scope(url.path + 1))
		return NULL;
	*instance = url.instance;
	project->system = SYSTEM__BUILDKITE;
	project->path = url.path + 1;
	project->group = arena_strndup(arena, project->path, strcspn(project->path, "/"));
	project->url = url_text(arena, &url);
	project->default_branch = json_text(arena, object, "default_branch", MODEL_NAME_MAX);
	project->repository = url_repository_page(arena, json_raw(object, "repository"));
	project->provider = provider_of(json_raw(json_object(object, "provider"), "id"));
	return project;
}

/* A blocked build has whatever state its step chose, and also sets `blocked`. */
static State
state_of(const cJSON *build, bool finished)
{
	static const struct {
		const char *name;
		State state;
	} states[] = {
	    {"creating", STATE__IDLE}, {"waiting", STATE__IDLE}, {"scheduled", STATE__ACTIVE},
	    {"running", STATE__ACTIVE}, {"failing", STATE__ACTIVE}, {"canceling", STATE__ACTIVE},
	    {"blocked", STATE__MANUAL}, {"passed", STATE__SUCCEEDED}, {"failed", STATE__FAILED},
	    {"canceled", STATE__CANCELED}, {"skipped", STATE__SKIPPED}, {"not_run", STATE__SKIPPED},
	    {"waiting_failed", STATE__SKIPPED}, /* what it waited for failed */
	};
	const char *name = json_raw(build, "state");

	if (finished && json_flag(build, "blocked") &&
	    (model_same(name, "passed") || model_same(name, "running") ||
		model_same(name, json_raw(build, "blocked_state"))))
		return STATE__MANUAL;
	for (size_t i = 0; i < COUNT(states); i++)
		if (model_same(states[i].name, name))
			return states[i].state;
	return STATE__UNKNOWN;
}

static void
read_revision(struct arena *arena, Pipeline *pipeline, const cJSON *build)
{
	const cJSON *request = json_object(build, "pull_request");
	char *number = bkjob_id(arena, request, "id");

	pipeline->tag = json_raw(build, "tag")[0] != '\0';
	pipeline->ref = json_text(arena, build, pipeline->tag ? "tag" : "branch", MODEL_NAME_MAX);
	/* It is HEAD until an agent has checked the branch out. */
	if (!model_same(json_raw(build, "commit"), "HEAD"))
		pipeline->sha = json_text(arena, build, "commit", MODEL_ID_MAX);
	if (number[0] == '\0')
		return;
	pipeline->merge_request = arena_message(arena, &merge_request__descriptor);
	pipeline->merge_request->id = pipeline->merge_request->iid = number;
	pipeline->merge_request->target_branch = json_text(arena, request, "base", MODEL_NAME_MAX);
}

/* A merge queue's build has the source of any push, and no pull request. */
static void
read_merge_queue(struct arena *arena, Pipeline *pipeline, const cJSON *build)
{
	char *base =
	    json_text(arena, json_object(build, "merge_queue"), "base_branch", MODEL_NAME_MAX);
	MergeRequest *request =
	    mergequeue_request(arena, json_text(arena, build, "branch", MODEL_NAME_MAX));

	if (request == NULL && base[0] == '\0')
		return;
	if (pipeline->merge_request == NULL)
		pipeline->merge_request =
		    request != NULL ? request : arena_message(arena, &merge_request__descriptor);
	if (base[0] != '\0')
		pipeline->merge_request->target_branch = base;
	pipeline->source = MERGEQUEUE_SOURCE;
}

/* A rebuild has the source of the click or call that asked for it, and repeats a push's build. */
static RunOrigin
origin_of(const char *source, const cJSON *build)
{
	if (model_same(source, MERGEQUEUE_SOURCE))
		return RUN_ORIGIN__MERGE_QUEUE;
	if (model_same(source, "schedule"))
		return RUN_ORIGIN__SCHEDULE;
	if (model_same(source, "trigger_job") || json_object(build, "triggered_from") != NULL)
		return RUN_ORIGIN__OTHER;
	if (model_same(source, "webhook") || json_object(build, "rebuilt_from") != NULL)
		return RUN_ORIGIN__BRANCH;
	return source[0] != '\0' ? RUN_ORIGIN__OTHER : RUN_ORIGIN__UNTOLD;
}

/* A triggered build belongs to another pipeline, so it is a trace of its own. */
static void
read_upstream(struct arena *arena, Pipeline *pipeline, const cJSON *from)
{
	char *id = bkjob_id(arena, from, "build_id");
	const char *slug = bkjob_id(arena, from, "build_pipeline_slug");

	if (id[0] == '\0' || model_same(id, pipeline->id))
		return;
	pipeline->upstream = arena_message(arena, &upstream__descriptor);
	pipeline->upstream->pipeline_id = id;
	if (slug[0] == '\0')
		return;
	pipeline->upstream->project = arena_message(arena, &project__descriptor);
	pipeline->upstream->project->path =
	    arena_printf(arena, "%s/%s", pipeline->project->group, slug);
}

static People *
read_people(struct arena *arena, const cJSON *build)
{
	const cJSON *creator = json_object(build, "creator"),
		    *author = json_object(build, "author");
	People *people = arena_message(arena, &people__descriptor);

	people->actor_id = bkjob_id(arena, creator, "id");
	people->actor_name = json_text(arena, creator, "name", MODEL_NAME_MAX);
	people->author_name = json_text(arena, author, "name", MODEL_NAME_MAX);
	people->author_email = json_text(arena, author, "email", MODEL_NAME_MAX);
	people->commit_message = json_text(arena, build, "message", MODEL_TEXT_MAX);
	return people;
}

static void
read_variables(struct arena *arena, const Receiver *receiver, Pipeline *pipeline, const cJSON *env)
{
	pipeline->traceparent = json_text(arena, env, "TRACEPARENT", MODEL_NAME_MAX);
	for (size_t i = 0; i < receiver->n_variables && pipeline->n_variables < VARIABLES_MAX;
	     i++) {
		Pair *pair = arena_message(arena, &pair__descriptor);

		pair->key = arena_strdup(arena, receiver->variables[i]);
		pair->value = json_text(arena, env, pair->key, MODEL_TEXT_MAX);
		if (pair->value[0] != '\0')
			ARENA_PUSH(arena, pipeline->variables, pipeline->n_variables, pair);
	}
}

struct hook
bkbuild_read(struct arena *arena, const Receiver *receiver, const cJSON *build,
    const cJSON *project, Source source)
{
	Event *event = arena_message(arena, &event__descriptor);
	Pipeline *pipeline = event->pipeline = arena_message(arena, &pipeline__descriptor);
	const cJSON *jobs = json_array(build, "jobs"), *job;
	int64_t number = json_whole(build, "number");

	event->source = source;
	if ((pipeline->id = bkjob_id(arena, build, "id"))[0] == '\0' || number == 0)
		return source_refuse(400, "build.id or build.number is missing or malformed");
	if ((pipeline->project = bkbuild_project(arena, project, &pipeline->instance)) == NULL)
		return source_refuse(
		    400, "pipeline.id or pipeline.web_url is missing or malformed");
	pipeline->url = arena_printf(arena, "%s/builds/%" PRId64, pipeline->project->url, number);
	pipeline->source = json_text(arena, build, "source", MODEL_NAME_MAX);
	read_revision(arena, pipeline, build);
	read_merge_queue(arena, pipeline, build);
	if (source == SOURCE__JOB_HOOK)
		return (struct hook){event, 200};

	if ((pipeline->created = json_time(build, "created_at")) == 0)
		return source_refuse(400, "build.created_at is not a time with a zone");
	pipeline->finished = json_time(build, "finished_at");
	if (pipeline->finished == 0 && json_raw(build, "finished_at")[0] != '\0')
		return source_refuse(400, "build.finished_at is not a time with a zone");
	if (cJSON_GetArraySize(jobs) > HOOK_JOBS_MAX)
		return source_refuse(413, "build.jobs holds more than 50,000 jobs");
	pipeline->state = state_of(build, pipeline->finished != 0);
	pipeline->name = json_text(arena, project, "name", MODEL_NAME_MAX);
	pipeline->origin = origin_of(pipeline->source, build);
	pipeline->by_bot = source_is_app(json_raw(json_object(build, "author"), "username"));
	read_upstream(arena, pipeline, json_object(build, "triggered_from"));
	if (receiver->user_attributes)
		pipeline->people = read_people(arena, build);
	read_variables(arena, receiver, pipeline, json_object(build, "env"));
	cJSON_ArrayForEach(job, jobs) {
		Attempt *attempt = bkjob_read(arena, job, event);

		if (attempt != NULL)
			ARENA_PUSH(arena, event->attempts, event->n_attempts, attempt);
	}
	return (struct hook){event, 200};
}
