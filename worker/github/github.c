#include "worker/github/github.h"

#include <string.h>

#include "common/codec.h"
#include "common/text.h"
#include "worker/github/objects.h"
#include "worker/source/proof.h"

#define SIGNATURE "x-hub-signature-256"
#define FORM "payload="

static const char *
check_head(const Receiver *receiver, const struct request *request, int64_t now_s, bool *proven)
{
	*proven = receiver->n_secrets == 0;
	return *proven || request_header(request, SIGNATURE) != NULL
	    ? NULL
	    : "X-Hub-Signature-256 is missing: give the webhook a secret";
}

static const char *
check_body(const Receiver *receiver, const struct request *request)
{
	return receiver->n_secrets == 0 ||
		proof_is_signed(receiver, "", &request->body,
		    text_after(request_header(request, SIGNATURE), "sha256="))
	    ? NULL
	    : "X-Hub-Signature-256 is wrong";
}

/* A badly encoded form is left as it is, and is then refused as invalid JSON. */
static void
unwrap(struct buf *body)
{
	if (body->length < strlen(FORM) || memcmp(body->data, FORM, strlen(FORM)) != 0)
		return;
	struct arena arena = {0};

	for (size_t i = 0; i < body->length; i++)
		if (body->data[i] == '+')
			body->data[i] = ' ';

	const char *json =
	    codec_unpercent(&arena, body->data + strlen(FORM), body->length - strlen(FORM));

	if (json != NULL) {
		buf_free(body);
		buf_puts(body, json);
	}
	arena_free(&arena);
}

/* Gitea gives every account a `username` beside its `login`. */
bool
github_is_imitated(const cJSON *body)
{
	const cJSON *account = json_object(body, "sender");

	if (account == NULL)
		account = json_object(json_object(body, "repository"), "owner");
	return json_get(account, "login") != NULL && json_get(account, "username") != NULL;
}

static bool
recognizes(const cJSON *body)
{
	if (github_is_imitated(body))
		return false;
	return json_get(body, "workflow_run") != NULL || json_get(body, "workflow_job") != NULL ||
	    json_get(body, "zen") != NULL || json_get(json_object(body, "sender"), "login") != NULL;
}

/* The events about deployments and their reviews hold a run too. */
static bool
is_about_run(const cJSON *body)
{
	return json_get(body, "workflow_run") != NULL && json_get(body, "deployment") == NULL &&
	    json_get(body, "since") == NULL;
}

static struct hook
read_run(struct arena *arena, const Receiver *receiver, const cJSON *body, Event *event)
{
	char *name = json_text(arena, json_object(body, "workflow"), "name", MODEL_NAME_MAX);
	const char *fault;

	event->source = SOURCE__PIPELINE_HOOK;
	event->pipeline = github_run(arena, receiver, json_object(body, "workflow_run"), &fault);
	if (event->pipeline == NULL)
		return source_refuse(400, arena_printf(arena, "workflow_run.%s", fault));
	if (name[0] != '\0')
		event->pipeline->name = name;
	return (struct hook){event, 200};
}

static void
read_deployment(struct arena *arena, Attempt *attempt, const cJSON *deployment)
{
	attempt->environment = arena_message(arena, &environment__descriptor);
	attempt->environment->name = json_text(arena, deployment, "environment", MODEL_NAME_MAX);
	attempt->environment->action = "start";
	model_gate(attempt);
}

static struct hook
read_job(struct arena *arena, const cJSON *body, Event *event)
{
	const cJSON *job = json_object(body, "workflow_job");
	Attempt *attempt = github_job(arena, job, SOURCE__JOB_HOOK);
	Pipeline *pipeline = event->pipeline = arena_message(arena, &pipeline__descriptor);

	if (github_job_is_copy(job))
		return source_refuse(
		    200, "ignored: this job did not run again; the re-run repeats its result");
	if (github_job_is_check_run(job))
		return source_refuse(
		    200, "ignored: with no runner, labels or steps, this is a check run");
	if (attempt == NULL || (pipeline->id = json_id(arena, job, "run_id"))[0] == '\0')
		return source_refuse(200, "ignored: a workflow_job without id or run_id");
	if (json_object(body, "deployment") != NULL)
		read_deployment(arena, attempt, json_object(body, "deployment"));
	if (model_same(json_raw(body, "action"), "waiting")) {
		model_gate(attempt);
		attempt->hold = HOLD__BY_APPROVAL;
	}
	event->source = SOURCE__JOB_HOOK;
	pipeline->round = attempt->round;
	pipeline->ref = json_text(arena, job, "head_branch", MODEL_NAME_MAX);
	pipeline->sha = json_text(arena, job, "head_sha", 64);
	ARENA_PUSH(arena, event->attempts, event->n_attempts, attempt);
	return (struct hook){event, 200};
}

static struct hook
read_event(struct arena *arena, const Receiver *receiver, const cJSON *body)
{
	Event *event = arena_message(arena, &event__descriptor);
	struct hook hook;

	if (json_get(body, "zen") != NULL)
		return source_refuse(200,
		    "ignored: a ping. Traces come from \"Workflow runs\" and \"Workflow jobs\"");
	if (json_get(body, "workflow_job") != NULL)
		hook = read_job(arena, body, event);
	else if (is_about_run(body))
		hook = read_run(arena, receiver, body, event);
	else
		return source_refuse(
		    200, "ignored: only workflow_run and workflow_job events are used");
	if (hook.event == NULL)
		return hook;
	event->pipeline->project =
	    github_project(arena, json_object(body, "repository"), &event->pipeline->instance);
	return event->pipeline->project != NULL
	    ? hook
	    : source_refuse(400, "repository.html_url is not the URL of a repository");
}

/* https://HOST/OWNER/REPOSITORY/actions/runs/RUN/job/ID */
static char *
job_of_page(struct arena *arena, struct url *url)
{
	char *run = strstr(url->path, "/actions/runs/"),
	     *id = run != NULL ? strstr(run, "/job/") : NULL;

	return id != NULL && model_id_number(id += strlen("/job/")) != 0 ? id : NULL;
}

static void
read_pasted(struct reference_reader *reader)
{
	static const struct reference_page pages[] = {
	    {"/actions/runs/", REFERENCE__KIND__PIPELINE},
	    {"/runs/", REFERENCE__KIND__JOB},
	    {"/pull/", REFERENCE__KIND__MERGE_REQUEST},
	};

	reference_add_pages(reader, pages, COUNT(pages));
}

const struct source github_source = {
    check_head, check_body, unwrap, recognizes, read_event, job_of_page, read_pasted};
