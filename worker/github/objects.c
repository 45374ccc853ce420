#include "worker/github/objects.h"

#include <stdlib.h>
#include <string.h>

#include "common/lineage.h"
#include "common/text.h"
#include "common/url.h"
#include "worker/github/stepname.h"
#include "worker/source/mergequeue.h"
#include "worker/trace/ids.h"

#define LABELS_MAX 32
#define STEPS_MAX 1000
#define URL_MAX 512
#define DIGITS "0123456789"

static bool
says(const cJSON *object, const char *name, const char *word)
{
	return strcmp(json_raw(object, name), word) == 0;
}

/* An unknown conclusion ends its run, job or step as a cancellation does. */
State
github_state(const cJSON *object)
{
	static const struct {
		const char *word;
		State state;
	} conclusions[] = {
	    {"success", STATE__SUCCEEDED},
	    {"neutral", STATE__SUCCEEDED},
	    {"failure", STATE__FAILED},
	    {"timed_out", STATE__FAILED},
	    {"startup_failure", STATE__FAILED},
	    {"skipped", STATE__SKIPPED},
	    {"action_required", STATE__MANUAL},
	};

	if (!says(object, "status", "completed"))
		return says(object, "status", "in_progress") ? STATE__ACTIVE : STATE__IDLE;
	for (size_t i = 0; i < COUNT(conclusions); i++)
		if (says(object, "conclusion", conclusions[i].word))
			return conclusions[i].state;
	return STATE__CANCELED;
}

static Result
result_of(const cJSON *object)
{
	if (says(object, "conclusion", "startup_failure"))
		return RESULT__ERROR;
	return says(object, "conclusion", "timed_out") ? RESULT__TIMEOUT
						       : model_result_of(github_state(object));
}

/* Most other events run the default branch's workflow, which may check out any code. */
RunOrigin
github_origin(const char *event)
{
	static const struct {
		const char *event;
		RunOrigin origin;
	} origins[] = {
	    {"", RUN_ORIGIN__UNTOLD},
	    {"push", RUN_ORIGIN__BRANCH},
	    {"pull_request", RUN_ORIGIN__MERGE_REQUEST},
	    {"pull_request_target", RUN_ORIGIN__MERGE_REQUEST},
	    {MERGEQUEUE_SOURCE, RUN_ORIGIN__MERGE_QUEUE},
	    {"schedule", RUN_ORIGIN__SCHEDULE},
	};

	for (size_t i = 0; i < COUNT(origins); i++)
		if (model_same(origins[i].event, event))
			return origins[i].origin;
	return RUN_ORIGIN__OTHER;
}

static uint32_t
round_of(const cJSON *object)
{
	int64_t number = json_whole(object, "run_attempt");

	return (uint32_t)LESSER(GREATER(number, 1), MODEL_ROUNDS_MAX);
}

Project *
github_project(struct arena *arena, const cJSON *repository, char **instance)
{
	struct url url;

	if (!url_parse(arena, &url, json_text(arena, repository, "html_url", URL_MAX)) ||
	    url.path[0] == '\0' || strlen(url.instance) > MODEL_NAME_MAX)
		return NULL;
	Project *project = arena_message(arena, &project__descriptor);

	*instance = url.instance;
	project->system = SYSTEM__GITHUB;
	project->id = json_id(arena, repository, "id");
	project->url =
	    arena_printf(arena, "%s://%s%s", url.tls ? "https" : "http", url.instance, url.path);
	project->path = json_text(arena, repository, "full_name", MODEL_NAME_MAX);
	if (project->path[0] == '\0')
		project->path =
		    text_clean(arena, url.path + 1, strlen(url.path + 1), MODEL_NAME_MAX);
	project->group = arena_strndup(arena, project->path, strcspn(project->path, "/"));
	project->default_branch = json_text(arena, repository, "default_branch", MODEL_NAME_MAX);
	project->visibility = json_text(arena, repository, "visibility", 16);
	return project;
}

/* Of the workflow's file, less any ref. */
static char *
path_of(struct arena *arena, const cJSON *run)
{
	char *path = json_text(arena, run, "path", MODEL_NAME_MAX);

	return arena_strndup(arena, path, strcspn(path, "@"));
}

/* The workflow's file. Its name cannot be used, since `run-name` can change that for each run. */
static char *
workflow_of(struct arena *arena, const cJSON *run)
{
	char *path = path_of(arena, run);
	const char *file = text_after(path, ".github/workflows/");

	return path[0] == '\0' ? json_id(arena, run, "workflow_id")
	    : file != NULL     ? (char *)file
			       : path;
}

static char *
number_at(struct arena *arena, const char *text)
{
	char *number = arena_strndup(arena, text, strspn(text, DIGITS));

	return model_id_number(number) != 0 ? number : "";
}

/* An id that is left out may be any. */
static bool
may_be_same(const cJSON *repository, const cJSON *other)
{
	int64_t id = json_whole(repository, "id"), other_id = json_whole(other, "id");

	return id == 0 || other_id == 0 || id == other_id;
}

/* A head's `sha` follows later pushes, so only its branch and repository are compared. */
static bool
has_head_of(const cJSON *pull, const cJSON *run)
{
	const cJSON *head = json_object(pull, "head");

	return says(head, "ref", json_raw(run, "head_branch")) &&
	    may_be_same(json_object(head, "repo"), json_object(run, "head_repository"));
}

/*
 * `pull_requests` lists those with the run's commit or a branch of the same name, in any repository
 * and whatever started the run. It never lists a fork's own.
 */
static MergeRequest *
pull_request_of(struct arena *arena, const cJSON *run, const char *ref)
{
	const cJSON *repository = json_object(run, "repository"), *pull;
	const char *pulled = text_after(ref, "refs/pull/");
	MergeRequest *request = mergequeue_request(arena, ref);

	if (request != NULL)
		return request;
	if (pulled == NULL && text_after(json_raw(run, "event"), "pull_request") == NULL)
		return says(run, "event", MERGEQUEUE_SOURCE) ||
			!may_be_same(repository, json_object(run, "head_repository"))
		    ? arena_message(arena, &merge_request__descriptor)
		    : NULL;
	request = arena_message(arena, &merge_request__descriptor);
	if (pulled != NULL)
		request->iid = number_at(arena, pulled);
	cJSON_ArrayForEach(pull, json_array(run, "pull_requests")) {
		const cJSON *base = json_object(pull, "base");
		char *number = json_id(arena, pull, "number");
		bool is_own =
		    pulled != NULL ? model_same(number, request->iid) : has_head_of(pull, run);

		if (!is_own || !may_be_same(json_object(base, "repo"), repository))
			continue;
		request->id = json_id(arena, pull, "id");
		request->iid = number;
		request->target_branch = json_text(arena, base, "ref", MODEL_NAME_MAX);
		break;
	}
	return request;
}

static People *
people_of(struct arena *arena, const cJSON *run)
{
	const cJSON *again = json_object(run, "triggering_actor"),
		    *actor = again != NULL ? again : json_object(run, "actor"),
		    *commit = json_object(run, "head_commit"),
		    *author = json_object(commit, "author");
	People *people = arena_message(arena, &people__descriptor);

	people->actor_id = json_id(arena, actor, "id");
	people->actor_name = json_text(arena, actor, "login", MODEL_NAME_MAX);
	people->author_name = json_text(arena, author, "name", MODEL_NAME_MAX);
	people->author_email = json_text(arena, author, "email", MODEL_NAME_MAX);
	people->commit_message = json_text(arena, commit, "message", MODEL_TEXT_MAX);
	return people;
}

bool
github_run_hides_workflow(const cJSON *run)
{
	return says(run, "display_title", json_raw(run, "name"));
}

Pipeline *
github_run(struct arena *arena, const Receiver *receiver, const cJSON *run, const char **fault)
{
	Pipeline *pipeline = arena_message(arena, &pipeline__descriptor);
	bool completed = says(run, "status", "completed");

	pipeline->id = json_id(arena, run, "id");
	pipeline->created = json_time(run, "created_at");
	pipeline->finished = completed ? json_time(run, "updated_at") : 0;
	*fault = pipeline->id[0] == '\0'	   ? "id is not a whole number from 1 to 2^53 - 1"
	    : pipeline->created == 0		   ? "created_at is not a time with a zone"
	    : completed && pipeline->finished == 0 ? "updated_at is not a time with a zone"
						   : NULL;
	if (*fault != NULL)
		return NULL;
	pipeline->finished_drifts = true;
	pipeline->state = github_state(run);
	pipeline->failure = result_of(run);
	pipeline->round = round_of(run);
	pipeline->restarted = json_time(run, "run_started_at");
	/* A fork's run that awaits approval is "completed" before it has begun. */
	if (pipeline->state == STATE__MANUAL)
		pipeline->finished = 0;
	if (pipeline->round == 1)
		pipeline->created = GREATER(pipeline->created, pipeline->restarted);
	pipeline->name = github_run_hides_workflow(run)
	    ? path_of(arena, run)
	    : json_text(arena, run, "name", MODEL_NAME_MAX);
	pipeline->workflow = workflow_of(arena, run);
	pipeline->source = json_text(arena, run, "event", MODEL_NAME_MAX);
	pipeline->origin = github_origin(pipeline->source);
	pipeline->by_bot = says(json_object(run, "actor"), "type", "Bot");
	pipeline->ref = json_text(arena, run, "head_branch", MODEL_NAME_MAX);
	pipeline->tag = says(run, "event", "release");
	pipeline->sha = json_text(arena, run, "head_sha", 64);
	pipeline->committed = json_time(json_object(run, "head_commit"), "timestamp");
	pipeline->merge_request = pull_request_of(arena, run, pipeline->ref);

	const cJSON *head = json_object(run, "head_repository");

	if (pipeline->merge_request != NULL && !may_be_same(json_object(run, "repository"), head))
		pipeline->merge_request->fork = json_whole(head, "id");
	if (receiver->user_attributes)
		pipeline->people = people_of(arena, run);
	return pipeline;
}

static int
by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Autoscalers put the run's id in a label, which must not make a class of each run. */
static char *
class_of(struct arena *arena, const Runner *runner, const char *run_id)
{
	struct buf joined = {0};

	for (size_t i = 0; i < runner->n_tags; i++) {
		buf_puts(&joined, i > 0 ? "," : "");
		for (const char *at = runner->tags[i]; *at != '\0';) {
			size_t digits = strspn(at, DIGITS), length = GREATER(digits, 1);

			if (digits > 4 && digits == strlen(run_id) &&
			    memcmp(at, run_id, digits) == 0)
				buf_puts(&joined, "*");
			else
				buf_add(&joined, at, length);
			at += length;
		}
	}
	char *class = text_clean(arena, buf_text(&joined), joined.length, MODEL_NAME_MAX);

	buf_free(&joined);
	return class;
}

/* The labels are those that the job asked for, so they are known while it is queued. */
Runner *
github_runner(struct arena *arena, const cJSON *job)
{
	Runner *runner = arena_message(arena, &runner__descriptor);
	const cJSON *label;

	runner->id = json_id(arena, job, "runner_id");
	runner->description = json_text(arena, job, "runner_name", MODEL_NAME_MAX);
	runner->shared = says(job, "runner_group_name", "GitHub Actions");
	cJSON_ArrayForEach(label, json_array(job, "labels"))
		if (cJSON_IsString(label) && runner->n_tags < LABELS_MAX)
			ARENA_PUSH(arena, runner->tags, runner->n_tags,
			    text_lower(text_clean(arena, label->valuestring,
				strlen(label->valuestring), MODEL_NAME_MAX)));
	if (runner->n_tags == 0)
		return runner->description[0] != '\0' ? runner : NULL;
	qsort(runner->tags, runner->n_tags, sizeof(char *), by_text);
	runner->type = class_of(arena, runner, json_id(arena, job, "run_id"));
	return runner;
}

/* Adds a name to `names`. A repeated name gets a number, since history and ids use names. */
static char *
numbered(struct arena *arena, char **names, size_t n_names, char *name)
{
	int count = 1;

	for (size_t i = 0; i < n_names; i++)
		count += strcmp(names[i], name) == 0;
	names[n_names] = name;
	return count == 1 ? name
			  : arena_printf(arena, "%s (%d)",
				text_clean(arena, name, strlen(name), MODEL_NAME_MAX - 8), count);
}

/*
 * Notes the first step that did not pass. A runner that is lost never reports its step's end, so
 * GitHub fails the job with that step still in progress.
 */
static void
read_ending(struct arena *arena, Attempt *attempt)
{
	const Step *fatal = NULL;

	for (size_t i = attempt->n_steps; i-- > 0;) {
		const Step *step = attempt->steps[i];

		if (step->result != RESULT__SUCCESS &&
		    (fatal == NULL || !model_result_failed(fatal->result) ||
			model_result_failed(step->result)))
			fatal = step;
	}
	if (fatal == NULL || attempt->result == RESULT__SUCCESS)
		return;
	attempt->failed_step = fatal->name;
	if (attempt->result == RESULT__FAILURE && fatal->result == RESULT__NONE) {
		attempt->result = RESULT__ERROR;
		attempt->failure_reason = "runner_lost";
	}
}

/* A span's id is made of the name as GitHub has it, which a job can know. */
void
github_steps(struct arena *arena, Attempt *attempt, const cJSON *steps)
{
	static const Receiver scheme = {.system = SYSTEM__GITHUB};
	char *names[STEPS_MAX], *cut_names[STEPS_MAX];
	const cJSON *object;
	size_t n_names = 0;

	cJSON_ArrayForEach(object, steps) {
		int64_t start = json_time(object, "started_at"),
			end = json_time(object, "completed_at");
		char *name = json_text(arena, object, "name", MODEL_NAME_MAX);

		if (n_names == STEPS_MAX)
			break;
		if (start == 0 || name[0] == '\0' || github_state(object) == STATE__SKIPPED)
			continue;

		Step *step = arena_message(arena, &step__descriptor);
		const char *whole = numbered(arena, names, n_names, name);

		step->name = numbered(arena, cut_names, n_names++, stepname_cut(arena, name));
		if (!model_same(step->name, whole))
			step->span_id = ids_step(arena, &scheme, "", attempt->id, whole);
		step->start = start / NS_PER_MS;
		step->duration =
		    GREATER((end != 0 ? end : attempt->finished) - start, 0) / NS_PER_MS;
		step->result = result_of(object);
		ARENA_PUSH(arena, attempt->steps, attempt->n_steps, step);
	}
}

/* A job has a `started_at` from its creation on, so that alone does not show that it ran. */
static bool
has_run(const cJSON *job, State state)
{
	return state == STATE__ACTIVE ||
	    (says(job, "status", "completed") && state != STATE__SKIPPED &&
		(state == STATE__SUCCEEDED || json_raw(job, "runner_name")[0] != '\0' ||
		    cJSON_GetArraySize(json_array(job, "steps")) > 0));
}

/* From the first start to the last end of the steps that ran; zeroes if none did. */
struct extent {
	int64_t start, end;
};

static struct extent
extent_of_steps(const cJSON *job)
{
	struct extent extent = {0};
	const cJSON *step;

	cJSON_ArrayForEach(step, json_array(job, "steps")) {
		int64_t start = json_time(step, "started_at"),
			end = json_time(step, "completed_at");

		if (start == 0 || github_state(step) == STATE__SKIPPED)
			continue;
		extent.start = extent.start != 0 ? LESSER(extent.start, start) : start;
		extent.end = GREATER(extent.end, GREATER(start, end));
	}
	return extent;
}

/* `started_at` may stay at the job's creation, even once a runner has taken it. */
static int64_t
start_of(const cJSON *job, const Attempt *attempt)
{
	int64_t started = json_time(job, "started_at"), ended = json_time(job, "completed_at");

	if (!has_run(job, attempt->state))
		return 0;
	if (started != attempt->created)
		return started;
	int64_t first = extent_of_steps(job).start;

	if (first != 0)
		return GREATER(ended > started ? LESSER(first, ended) : first, started);
	if (attempt->state == STATE__ACTIVE && attempt->source == SOURCE__JOB_HOOK)
		return GREATER(base_wall_ns(), started); /* the hook is sent as it starts */
	return attempt->state == STATE__CANCELED ? 0 : started;
}

/* A canceled job's `completed_at` may lie before its start, by a second or by weeks. */
static int64_t
end_of(const cJSON *job, const Attempt *attempt)
{
	int64_t ended = json_time(job, "completed_at"),
		least = attempt->started != 0 ? attempt->started : attempt->created;

	return ended >= least ? ended : GREATER(least, extent_of_steps(job).end);
}

bool
github_job_is_copy(const cJSON *job)
{
	int64_t created = json_time(job, "created_at"), ended = json_time(job, "completed_at");

	return round_of(job) > 1 && ended != 0 && ended <= created &&
	    json_time(job, "started_at") < created;
}

/* A real job that was skipped, canceled or held for a review may lack all of these too. */
bool
github_job_is_check_run(const cJSON *job)
{
	const cJSON *labels = json_array(job, "labels");

	return labels != NULL && cJSON_GetArraySize(labels) == 0 &&
	    cJSON_GetArraySize(json_array(job, "steps")) == 0 && says(job, "runner_name", "") &&
	    json_whole(job, "runner_id") == 0 && !says(job, "status", "waiting") &&
	    !says(job, "conclusion", "skipped") && !says(job, "conclusion", "cancelled");
}

Attempt *
github_job(struct arena *arena, const cJSON *job, Source source)
{
	Attempt *attempt = arena_message(arena, &attempt__descriptor);
	char *page = json_text(arena, job, "html_url", URL_MAX);
	struct url url;

	if ((attempt->id = json_id(arena, job, "id"))[0] == '\0' || github_job_is_copy(job) ||
	    github_job_is_check_run(job))
		return NULL;
	attempt->source = source;
	attempt->round = round_of(job);
	attempt->repeats = lineage_mark(attempt->id);
	attempt->name = json_text(arena, job, "name", MODEL_NAME_MAX);
	attempt->url = url_parse(arena, &url, page) ? url_text(arena, &url) : "";
	attempt->state = github_state(job);
	attempt->created = json_time(job, "created_at");
	attempt->started = start_of(job, attempt);
	attempt->queued = attempt->started != 0 && attempt->created != 0
	    ? GREATER(attempt->started - attempt->created, 0)
	    : -1;
	attempt->runner = github_runner(arena, job);
	if (says(job, "status", "queued"))
		attempt->state = STATE__ACTIVE;
	if (says(job, "status", "pending")) /* for its concurrency group */
		attempt->hold = HOLD__BY_RESOURCE;
	if (says(job, "status", "waiting")) { /* for its environment's protection rules */
		attempt->state = STATE__MANUAL;
		attempt->hold = HOLD__BY_APPROVAL;
	}
	attempt->gated = attempt->state == STATE__MANUAL;
	attempt->result = result_of(job);
	if (model_result_failed(attempt->result))
		attempt->failure_reason = json_text(arena, job, "conclusion", 64);
	if (attempt->state == STATE__SKIPPED || attempt->gated)
		return attempt;
	if (attempt->started == 0 && attempt->state != STATE__IDLE)
		attempt->enqueued = attempt->created;
	if (says(job, "status", "completed")) {
		attempt->finished = end_of(job, attempt);
		github_steps(arena, attempt, json_array(job, "steps"));
		read_ending(arena, attempt);
	}
	return attempt;
}
