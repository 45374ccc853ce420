#include "worker/gitea/objects.h"

#include <inttypes.h>
#include <string.h>

#include "common/lineage.h"
#include "common/text.h"
#include "common/url.h"
#include "worker/github/objects.h"

#define URL_MAX 512

static bool
says(const cJSON *object, const char *name, const char *word)
{
	return model_same(json_raw(object, name), word);
}

static char *
page_of(struct arena *arena, const cJSON *object)
{
	struct url url;

	return url_parse(arena, &url, json_text(arena, object, "html_url", URL_MAX))
	    ? url_text(arena, &url)
	    : "";
}

/* Gitea's times are whole seconds. */
static int64_t
this_second(void)
{
	return base_wall_ns() / NS_PER_S * NS_PER_S;
}

Project *
gitea_project(struct arena *arena, const cJSON *repository, char **instance)
{
	Project *project = github_project(arena, repository, instance);

	if (project == NULL)
		return NULL;
	project->system = SYSTEM__GITEA;
	project->visibility = json_flag(repository, "private") ? "private"
	    : json_flag(repository, "internal")		       ? "internal"
							       : "public";
	return project;
}

/*
 * `path` is FILE@REF, and is the only field that shows a tag or a pull request. Both parts may hold
 * an @.
 */
static void
read_path(struct arena *arena, Pipeline *pipeline, const cJSON *run)
{
	char *path = json_text(arena, run, "path", MODEL_TEXT_MAX), *at = strstr(path, "@refs/");

	if (at == NULL)
		at = path + strcspn(path, "@");
	const char *ref = at + (*at == '@'), *branch = text_after(ref, "refs/heads/"),
		   *tag = text_after(ref, "refs/tags/"), *pull = text_after(ref, "refs/pull/");

	ref = branch != NULL ? branch : tag != NULL ? tag : ref;
	pipeline->workflow = text_clean(arena, path, (size_t)(at - path), MODEL_NAME_MAX);
	pipeline->ref = text_clean(arena, ref, strlen(ref), MODEL_NAME_MAX);
	pipeline->tag = tag != NULL;
	if (pull != NULL || pipeline->origin == RUN_ORIGIN__MERGE_REQUEST)
		pipeline->merge_request = arena_message(arena, &merge_request__descriptor);
	if (pull != NULL) {
		char *number = arena_strndup(arena, pull, strcspn(pull, "/"));

		pipeline->merge_request->iid = model_id_number(number) != 0 ? number : "";
	}
}

/* A run's title is the first line of its commit's message, unless `run-name` sets it. */
static People *
people_of(struct arena *arena, const cJSON *run)
{
	const cJSON *actor = json_object(run, "trigger_actor");
	People *people = arena_message(arena, &people__descriptor);

	people->actor_id = json_id(arena, actor, "id");
	people->actor_name = json_text(arena, actor, "login", MODEL_NAME_MAX);
	people->commit_message = json_text(arena, run, "display_title", MODEL_TEXT_MAX);
	return people;
}

/* An unset time is in 1970, which reads as 0 like a time that is spelled wrong. */
static bool
is_garbled(const cJSON *object, const char *name)
{
	const char *text = json_raw(object, name);

	return json_time(object, name) == 0 && text_after(text, "1970-01-01T") == NULL &&
	    text_after(text, "1969-12-31T") == NULL && text_after(text, "0001-01-01T") == NULL;
}

Pipeline *
gitea_run(struct arena *arena, const Receiver *receiver, const cJSON *run, const char **fault)
{
	Pipeline *pipeline = arena_message(arena, &pipeline__descriptor);
	int64_t started = json_time(run, "started_at");

	pipeline->id = json_id(arena, run, "id");
	*fault = pipeline->id[0] == '\0'      ? "id is not a whole number from 1 to 2^53 - 1"
	    : says(run, "status", "")	      ? "status is missing"
	    : is_garbled(run, "started_at")   ? "started_at is not a time with a zone"
	    : is_garbled(run, "completed_at") ? "completed_at is not a time with a zone"
					      : NULL;
	if (*fault != NULL)
		return NULL;
	pipeline->reruns_in_place = true;
	pipeline->state = github_state(run);
	if (says(run, "status", "completed")) {
		/* After a re-run of all jobs, `completed_at` is when that was asked for. */
		pipeline->finished = GREATER(json_time(run, "completed_at"), started);
		pipeline->restarted = started;
	}
	pipeline->created = started != 0 ? started
	    : pipeline->finished != 0	 ? pipeline->finished
					 : this_second();
	pipeline->source = json_text(arena, run, "event", MODEL_NAME_MAX);
	pipeline->origin = github_origin(pipeline->source);
	pipeline->by_bot = says(json_object(run, "actor"), "login", "gitea-actions");
	pipeline->sha = json_text(arena, run, "head_sha", 64);
	pipeline->url = page_of(arena, run);
	read_path(arena, pipeline, run);
	pipeline->name = pipeline->workflow;
	if (receiver->user_attributes)
		pipeline->people = people_of(arena, run);
	return pipeline;
}

char *
gitea_attempt_id(struct arena *arena, int64_t job, int64_t number)
{
	return arena_printf(arena, "%" PRId64 "-%" PRId64, job, number);
}

/* Each step carries its job's conclusion, which is its own only if it passed or ran alone. */
static void
read_steps(struct arena *arena, Attempt *attempt, const cJSON *job)
{
	github_steps(arena, attempt, json_array(job, "steps"));
	for (size_t i = 0; i < attempt->n_steps; i++) {
		attempt->steps[i]->span_id = (ProtobufCBinaryData){0};
		if (attempt->result != RESULT__SUCCESS && attempt->n_steps > 1)
			attempt->steps[i]->result = RESULT__NONE;
	}
	if (attempt->result != RESULT__SUCCESS && attempt->n_steps == 1)
		attempt->failed_step = attempt->steps[0]->name;
}

static void
read_ending(struct arena *arena, Attempt *attempt, const cJSON *job)
{
	if (attempt->started == 0) {
		/* It used up no number, so a re-run will be this same attempt. */
		attempt->state = STATE__SKIPPED;
		attempt->result = RESULT__SKIP;
	} else if (attempt->state == STATE__SKIPPED) {
		/* A runner took it, and found its `if` false. It is over, and never ran. */
		attempt->state = STATE__CANCELED;
		attempt->result = RESULT__SKIP;
		attempt->started = 0;
	} else {
		attempt->result = model_result_of(attempt->state);
		attempt->finished = GREATER(json_time(job, "completed_at"), attempt->started);
		if (model_result_failed(attempt->result))
			attempt->failure_reason = json_text(arena, job, "conclusion", 64);
		read_steps(arena, attempt, job);
	}
}

/* `run_attempt` counts the times that a runner has taken the job. */
Attempt *
gitea_job(struct arena *arena, const cJSON *job, Source source)
{
	Attempt *attempt = arena_message(arena, &attempt__descriptor);
	int64_t id = json_whole(job, "id"), started = json_time(job, "started_at"),
		number = json_whole(job, "run_attempt") + (started == 0);

	if (id == 0 || number == 0 || says(job, "status", "") || is_garbled(job, "started_at") ||
	    is_garbled(job, "completed_at"))
		return NULL;
	attempt->id = gitea_attempt_id(arena, id, number);
	attempt->repeats = lineage_mark(gitea_attempt_id(arena, id, GREATER(number - 1, 1)));
	attempt->source = source;
	attempt->name = json_text(arena, job, "name", MODEL_NAME_MAX);
	attempt->url = page_of(arena, job);
	attempt->runner = github_runner(arena, job);
	attempt->state = github_state(job); /* "waiting" is for its needs, so it is idle */
	attempt->created = json_time(job, "created_at");
	attempt->started = started;
	attempt->queued = -1;
	attempt->queued_on_arrival = true;
	if (says(job, "status", "queued")) {
		attempt->state = STATE__ACTIVE;
		attempt->enqueued = source == SOURCE__JOB_HOOK ? this_second() : 0;
	}
	if (says(job, "status", "completed"))
		read_ending(arena, attempt, job);
	return attempt;
}
