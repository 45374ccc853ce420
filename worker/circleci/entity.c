#include "worker/circleci/entity.h"

#include <string.h>

#include "common/model.h"
#include "common/pattern.h"
#include "common/text.h"
#include "worker/source/mergequeue.h"
#include "worker/source/source.h"

#define UUID_LENGTH 36

/* Of workflows and of jobs. A workflow on hold has not stopped: no hook reports it. */
static const struct status {
	const char *word;
	State state;
	Result result;
} statuses[] = {
    {"success", STATE__SUCCEEDED, RESULT__SUCCESS},
    {"failed", STATE__FAILED, RESULT__FAILURE},
    {"unauthorized", STATE__FAILED, RESULT__FAILURE},
    {"error", STATE__FAILED, RESULT__ERROR},
    {"infrastructure_fail", STATE__FAILED, RESULT__ERROR},
    {"terminated-unknown", STATE__FAILED, RESULT__ERROR},
    {"timedout", STATE__FAILED, RESULT__TIMEOUT},
    {"canceled", STATE__CANCELED, RESULT__CANCELLATION},
    {"retried", STATE__CANCELED, RESULT__CANCELLATION},
    {"not_run", STATE__SKIPPED, RESULT__SKIP},
    {"running", STATE__ACTIVE},
    {"failing", STATE__ACTIVE},
    {"queued", STATE__ACTIVE},
    {"not_running", STATE__ACTIVE},
    {"on_hold", STATE__IDLE},
    {"blocked", STATE__IDLE},
};

static struct status
status_of(const cJSON *object)
{
	for (size_t i = 0; i < COUNT(statuses); i++)
		if (strcmp(statuses[i].word, json_raw(object, "status")) == 0)
			return statuses[i];
	return (struct status){"", STATE__UNKNOWN, RESULT__NONE};
}

bool
entity_is_uuid(const char *text)
{
	return strlen(text) == UUID_LENGTH && strspn(text, "0123456789abcdef-") == UUID_LENGTH &&
	    text[8] == '-';
}

static char *
id_of(struct arena *arena, const cJSON *object)
{
	return arena_strdup(
	    arena, model_is_id(json_raw(object, "id")) ? json_raw(object, "id") : "");
}

char *
entity_instance(const struct url *url)
{
	const char *host = text_after(url->instance, "app.");

	return host != NULL && host[0] != '\0' ? (char *)host : url->instance;
}

/* Hooks and pages spell the provider out, and the API abbreviates it. */
static const char *
long_slug(struct arena *arena, const char *slug)
{
	if (text_after(slug, "gh/") != NULL)
		return arena_printf(arena, "github/%s", text_after(slug, "gh/"));
	if (text_after(slug, "bb/") != NULL)
		return arena_printf(arena, "bitbucket/%s", text_after(slug, "bb/"));
	return slug;
}

Project *
entity_project(struct arena *arena, const Receiver *receiver, const cJSON *object,
    const char *owner, const char *site)
{
	Project *project = arena_message(arena, &project__descriptor);
	const char *slug = long_slug(arena, json_text(arena, object, "slug", MODEL_NAME_MAX)),
		   *name = json_text(arena, object, "name", MODEL_NAME_MAX);

	if ((project->id = id_of(arena, object))[0] == '\0' || slug[0] == '\0')
		return NULL;
	/* A slug may be made of ids, which say nothing to people. */
	const char *path =
	    owner[0] != '\0' && name[0] != '\0' ? arena_printf(arena, "%s/%s", owner, name) : slug;

	project->system = SYSTEM__CIRCLECI;
	project->path = text_clean(arena, path, strlen(path), MODEL_NAME_MAX);
	project->group = arena_strdup(arena, owner);
	project->url = arena_printf(arena, "%s" ENTITY_PAGES "%s", site, slug);
	project->default_branch =
	    json_text(arena, json_object(object, "vcs_info"), "default_branch", MODEL_NAME_MAX);
	for (size_t i = 0; i < receiver->n_default_branches; i++)
		if (pattern_matches(receiver->default_branches[i]->key, project->path)) {
			project->default_branch = receiver->default_branches[i]->value;
			break;
		}
	return project;
}

/* A pipeline has `vcs`, or else trigger parameters: git's, and those of its provider. */
struct revision {
	struct arena *arena;
	const cJSON *vcs, *git, *provider;
};

static const char *
raw_either(const struct revision *r, const cJSON *object, const char *name, const char *parameter)
{
	if (json_raw(object, name)[0] != '\0')
		return json_raw(object, name);
	return json_raw(json_raw(r->git, parameter)[0] != '\0' ? r->git : r->provider, parameter);
}

static char *
either(const struct revision *r, const cJSON *object, const char *name, const char *parameter,
    size_t limit)
{
	const char *raw = raw_either(r, object, name, parameter);

	return text_clean(r->arena, raw, strlen(raw), limit);
}

static People *
read_people(const struct revision *r)
{
	const cJSON *commit = json_object(r->vcs, "commit"),
		    *author = json_object(commit, "author");
	People *people = arena_message(r->arena, &people__descriptor);

	people->author_name = either(r, author, "name", "commit_author_name", MODEL_NAME_MAX);
	people->author_email = either(r, author, "email", "commit_author_email", MODEL_NAME_MAX);
	people->commit_message = either(r, commit, "subject", "commit_message", MODEL_TEXT_MAX);
	people->actor_name = json_text(r->arena, r->provider, "user_name", MODEL_NAME_MAX);
	people->actor_username = json_text(r->arena, r->provider, "user_username", MODEL_NAME_MAX);
	return people;
}

/* A fork's pull request is built as the branch pull/N or pull/N/head. */
static MergeRequest *
pull_request_of(struct arena *arena, const char *branch)
{
	const char *rest = text_after(branch, "pull/");
	char *number = rest != NULL ? arena_strndup(arena, rest, strcspn(rest, "/")) : "";

	if (model_id_number(number) == 0)
		return NULL;
	MergeRequest *request = arena_message(arena, &merge_request__descriptor);

	request->iid = number;
	return request;
}

/* A GitHub App's pipeline may have parameters named `gitlab` too, so the trigger's type decides. */
static char *
provider_of(const cJSON *parameters)
{
	const char *type = json_raw(json_object(parameters, "circleci"), "trigger_type");

	if (text_after(type, "github") != NULL)
		return "github";
	if (text_after(type, "gitlab") != NULL)
		return "gitlab";
	/* A schedule or a custom webhook names no provider. */
	if (json_object(parameters, "github_app") != NULL)
		return "github";
	return json_object(parameters, "gitlab") != NULL ? "gitlab" : "";
}

static void
read_repository(const struct revision *r, Project *project, const cJSON *parameters)
{
	static const char *const addresses[] = {"web_url", "checkout_url", "repo_url"};

	for (size_t i = 0; i < COUNT(addresses) && project->repository[0] == '\0'; i++)
		project->repository = url_repository_page(
		    r->arena, raw_either(r, r->vcs, "target_repository_url", addresses[i]));
	project->provider = text_lower(json_text(r->arena, r->vcs, "provider_name", MODEL_ID_MAX));
	if (project->provider[0] == '\0')
		project->provider = provider_of(parameters);
}

static void
settle_default_branch(const struct revision *r, Pipeline *pipeline)
{
	Project *project = pipeline->project;

	if (project->default_branch[0] == '\0')
		project->default_branch = either(r, NULL, "", "default_branch", MODEL_NAME_MAX);
	project->default_guessed = project->default_branch[0] == '\0';
	if (project->default_guessed && !pipeline->tag &&
	    (strcmp(pipeline->ref, "main") == 0 || strcmp(pipeline->ref, "master") == 0))
		project->default_branch = pipeline->ref;
}

void
entity_revision(
    struct arena *arena, const Receiver *receiver, Pipeline *pipeline, const cJSON *around)
{
	const cJSON *parameters = json_object(around, "trigger_parameters"),
		    *app = json_object(parameters, "github_app");
	struct revision r = {arena, json_object(around, "vcs"), json_object(parameters, "git"),
	    app != NULL ? app : json_object(parameters, "gitlab")};
	char *tag = either(&r, r.vcs, "tag", "tag", MODEL_NAME_MAX);

	pipeline->tag = tag[0] != '\0';
	pipeline->ref = pipeline->tag ? tag : either(&r, r.vcs, "branch", "branch", MODEL_NAME_MAX);
	pipeline->sha = either(&r, r.vcs, "revision", "checkout_sha", MODEL_ID_MAX);
	pipeline->committed = GREATER(json_time(json_object(r.vcs, "commit"), "committed_at"),
	    json_time(r.provider, "commit_timestamp"));
	if ((pipeline->merge_request = mergequeue_request(arena, pipeline->ref)) != NULL)
		pipeline->source = MERGEQUEUE_SOURCE;
	else if (!pipeline->tag)
		pipeline->merge_request = pull_request_of(arena, pipeline->ref);
	pipeline->by_bot = source_is_app(json_raw(r.provider, "user_username")) ||
	    source_is_app(json_raw(json_object(json_object(around, "trigger"), "actor"), "login"));
	read_repository(&r, pipeline->project, parameters);
	if (receiver->user_attributes)
		pipeline->people = read_people(&r);
	settle_default_branch(&r, pipeline);
}

const char *
entity_workflow(struct arena *arena, Pipeline *pipeline, const cJSON *workflow)
{
	if ((pipeline->id = id_of(arena, workflow))[0] == '\0')
		return "workflow.id is not an id";
	if ((pipeline->created = json_time(workflow, "created_at")) == 0)
		return "workflow.created_at is not a time with a zone";
	pipeline->name = pipeline->workflow = json_text(arena, workflow, "name", MODEL_NAME_MAX);
	pipeline->state = status_of(workflow).state;
	pipeline->failure = status_of(workflow).result;
	pipeline->finished = json_time(workflow, "stopped_at");
	pipeline->runs_once = true;
	return NULL;
}

/* A push's trigger is named after the way in which the repository is connected. */
static RunOrigin
origin_of(const char *trigger)
{
	if (model_same(trigger, "schedule"))
		return RUN_ORIGIN__SCHEDULE;
	if (model_same(trigger, "api") || model_same(trigger, "explicit"))
		return RUN_ORIGIN__OTHER;
	return trigger[0] != '\0' ? RUN_ORIGIN__BRANCH : RUN_ORIGIN__UNTOLD;
}

void
entity_around(
    struct arena *arena, const Receiver *receiver, Pipeline *pipeline, const cJSON *around)
{
	pipeline->source = json_text(arena, json_object(around, "trigger"), "type", MODEL_NAME_MAX);
	if (strcmp(pipeline->source, "scheduled_pipeline") == 0)
		pipeline->source = "schedule";
	pipeline->origin = origin_of(pipeline->source);
	if (json_whole(around, "number") != 0)
		pipeline->url = arena_printf(arena, "%s/%s/workflows/%s", pipeline->project->url,
		    json_id(arena, around, "number"), pipeline->id);
	entity_revision(arena, receiver, pipeline, around);
}

Attempt *
entity_attempt(
    struct arena *arena, const Pipeline *pipeline, const cJSON *job, Source source, int64_t ended)
{
	Attempt *attempt = arena_message(arena, &attempt__descriptor);
	struct status status = status_of(job);
	const char *number = json_id(arena, job, source == SOURCE__API ? "job_number" : "number"),
		   *type = json_raw(job, "type");

	if ((attempt->id = id_of(arena, job))[0] == '\0')
		return NULL;
	attempt->source = source;
	attempt->name = json_text(arena, job, "name", MODEL_NAME_MAX);
	attempt->state = status.state;
	attempt->result = status.result;
	attempt->queued = -1;
	/* An approval "starts" when it begins to wait for a person, which is no work. */
	attempt->manual = type[0] != '\0' ? strcmp(type, "approval") == 0
					  : number[0] == '\0' && status.result == RESULT__SUCCESS;
	attempt->started = attempt->manual ? 0 : json_time(job, "started_at");
	if (status.result != RESULT__NONE) {
		int64_t stopped = json_time(job, "stopped_at");

		attempt->finished = GREATER(stopped != 0 ? stopped : ended, attempt->started);
	}
	if (status.state == STATE__FAILED && strcmp(status.word, "failed") != 0)
		attempt->failure_reason = (char *)status.word;
	if (number[0] != '\0' && pipeline->url[0] != '\0' && !attempt->manual)
		attempt->url = arena_printf(arena, "%s/jobs/%s", pipeline->url, number);
	return attempt;
}

/* The API gives whole seconds. */
bool
entity_is_carried_over(const Pipeline *pipeline, const Attempt *attempt)
{
	return attempt->finished != 0 &&
	    model_began(attempt) / NS_PER_S < pipeline->created / NS_PER_S &&
	    attempt->finished / NS_PER_S <= pipeline->created / NS_PER_S;
}
