#include "worker/gitea/gitea.h"

#include <string.h>

#include "common/text.h"
#include "worker/gitea/objects.h"
#include "worker/github/github.h"
#include "worker/source/proof.h"

#define SIGNATURE "x-gitea-signature"

/* A webhook without a secret sends the header empty. */
static const char *
check_head(const Receiver *receiver, const struct request *request, int64_t now_s, bool *proven)
{
	const char *signature = request_header(request, SIGNATURE);

	*proven = receiver->n_secrets == 0;
	if (*proven || (signature != NULL && signature[0] != '\0'))
		return NULL;
	return signature == NULL && request_header(request, "x-github-event") != NULL
	    ? "X-Gitea-Signature is missing: this looks like a github event, and the path is a "
	      "gitea receiver's"
	    : "X-Gitea-Signature is missing: give the webhook a secret";
}

static void
unwrap(struct buf *body)
{
	github_source.unwrap(body);
}

/* Gitea signs the JSON, even where it sends that in a form. */
static const char *
check_body(const Receiver *receiver, const struct request *request)
{
	const char *signature = request_header(request, SIGNATURE);

	if (receiver->n_secrets == 0 || proof_is_signed(receiver, "", &request->body, signature))
		return NULL;
	struct buf json = {0};

	buf_add(&json, request->body.data, request->body.length);
	unwrap(&json);

	bool is_signed = proof_is_signed(receiver, "", &json, signature);

	buf_free(&json);
	return is_signed ? NULL : "X-Gitea-Signature is wrong";
}

static struct hook
read_run(struct arena *arena, const Receiver *receiver, const cJSON *body, Event *event)
{
	char *name = json_text(arena, json_object(body, "workflow"), "name", MODEL_NAME_MAX);
	const char *fault;

	event->source = SOURCE__PIPELINE_HOOK;
	event->pipeline = gitea_run(arena, receiver, json_object(body, "workflow_run"), &fault);
	if (event->pipeline == NULL)
		return source_refuse(400, arena_printf(arena, "workflow_run.%s", fault));
	if (name[0] != '\0')
		event->pipeline->name = name;
	return (struct hook){event, 200};
}

/* A job's page is its run's, then /jobs/ and its place in the run. */
static char *
page_of_run(struct arena *arena, const char *job_page)
{
	const char *run = strstr(job_page, "/actions/runs/"),
		   *job = run != NULL ? strstr(run, "/jobs/") : NULL;

	return job != NULL ? arena_strndup(arena, job_page, (size_t)(job - job_page)) : "";
}

static struct hook
read_job(struct arena *arena, const cJSON *job, Event *event)
{
	Pipeline *pipeline = event->pipeline = arena_message(arena, &pipeline__descriptor);
	Attempt *attempt = gitea_job(arena, job, SOURCE__JOB_HOOK);

	if (attempt == NULL || (pipeline->id = json_id(arena, job, "run_id"))[0] == '\0')
		return source_refuse(400,
		    "a workflow_job needs id, run_id and status, and once it has run, run_attempt "
		    "and times with a zone");
	event->source = SOURCE__JOB_HOOK;
	pipeline->ref = json_text(arena, job, "head_branch", MODEL_NAME_MAX);
	pipeline->sha = json_text(arena, job, "head_sha", 64);
	pipeline->url = page_of_run(arena, attempt->url);
	ARENA_PUSH(arena, event->attempts, event->n_attempts, attempt);
	return (struct hook){event, 200};
}

static struct hook
read_event(struct arena *arena, const Receiver *receiver, const cJSON *body)
{
	Event *event = arena_message(arena, &event__descriptor);
	struct hook hook;

	if (json_get(body, "workflow_job") != NULL)
		hook = read_job(arena, json_object(body, "workflow_job"), event);
	else if (json_get(body, "workflow_run") != NULL)
		hook = read_run(arena, receiver, body, event);
	else
		return source_refuse(
		    200, "ignored: traces come from \"Workflow Run\" and \"Workflow Jobs\" events");
	if (hook.event == NULL)
		return hook;
	event->pipeline->project =
	    gitea_project(arena, json_object(body, "repository"), &event->pipeline->instance);
	return event->pipeline->project != NULL
	    ? hook
	    : source_refuse(400, "repository.html_url is not the URL of a repository");
}

/*
 * https://HOST/OWNER/REPOSITORY/actions/jobs/ID/attempts/N. A job's real page cannot be used: it
 * has the job's place in its run, and is the same for every attempt.
 */
static char *
job_of_page(struct arena *arena, struct url *url)
{
	const char *id = strstr(url->path, "/actions/jobs/");

	if (id == NULL)
		return NULL;
	id += strlen("/actions/jobs/");

	size_t length = strcspn(id, "/");
	const char *number = text_after(id + length, "/attempts/");
	int64_t job = model_id_number(arena_strndup(arena, id, length));

	return job != 0 && number != NULL && model_id_number(number) != 0
	    ? gitea_attempt_id(arena, job, model_id_number(number))
	    : NULL;
}

static void
read_pasted(struct reference_reader *reader)
{
	static const struct reference_page pages[] = {
	    {"/actions/runs/", REFERENCE__KIND__NUMBER, "%/actions/runs/", ""},
	    {"/pulls/", REFERENCE__KIND__MERGE_REQUEST},
	};

	reference_add_pages(reader, pages, COUNT(pages));
}

const struct source gitea_source = {
    check_head, check_body, unwrap, github_is_imitated, read_event, job_of_page, read_pasted};
