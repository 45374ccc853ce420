#include "worker/circleci/circleci.h"

#include <string.h>

#include "common/model.h"
#include "common/text.h"
#include "worker/circleci/delivery.h"
#include "worker/circleci/entity.h"
#include "worker/source/proof.h"

#define SIGNATURE "circleci-signature"

/* The header lists one signature for each version of the scheme. Only v1 is defined. */
static const char *
signature_of(const struct request *request)
{
	for (const char *at = request_header(request, SIGNATURE); at != NULL;
	     at = strchr(at, ',')) {
		at += strspn(at, ", ");
		if (text_after(at, "v1=") != NULL)
			return text_after(at, "v1=");
	}
	return NULL;
}

static const char *
check_head(const Receiver *receiver, const struct request *request, int64_t now_s, bool *proven)
{
	*proven = receiver->n_secrets == 0;
	return *proven || signature_of(request) != NULL ? NULL
							: SIGNATURE
	    " is missing, or has no v1: give the webhook its secret token";
}

static const char *
check_body(const Receiver *receiver, const struct request *request)
{
	return receiver->n_secrets == 0 ||
		proof_is_signed(receiver, "", &request->body, signature_of(request))
	    ? NULL
	    : SIGNATURE " is wrong";
}

static bool
recognizes(const cJSON *body)
{
	return json_get(body, "happened_at") != NULL && json_get(body, "type") != NULL;
}

/* $CIRCLE_BUILD_URL/job/$CIRCLE_WORKFLOW_JOB_ID, since the page alone has only the job's number. */
static char *
job_of_page(struct arena *arena, struct url *url)
{
	char *last = strrchr(url->path, '/');

	if (last == NULL || last - url->path < 4 || text_after(last - 4, "/job/") == NULL ||
	    !entity_is_uuid(last + 1))
		return NULL;
	url->instance = entity_instance(url);
	return last + 1;
}

/* Its pages also accept a provider's short name, which its webhooks spell out. */
static char *
spelled_out(struct arena *arena, char *path)
{
	const char *rest;

	if ((rest = text_after(path, "/pipelines/gh/")) != NULL)
		return arena_printf(arena, "/pipelines/github/%s", rest);
	if ((rest = text_after(path, "/pipelines/bb/")) != NULL)
		return arena_printf(arena, "/pipelines/bitbucket/%s", rest);
	return path;
}

static void
read_pasted(struct reference_reader *reader)
{
	static const struct reference_page pages[] = {
	    {"/workflows/", REFERENCE__KIND__PIPELINE},
	    {"/workflow/", REFERENCE__KIND__PIPELINE},
	    {"/workflow-run/", REFERENCE__KIND__PIPELINE},
	};
	/* CircleCI's own "pipeline" is a number after the project, and has several workflows. */
	static const struct reference_page numbered = {
	    "/", REFERENCE__KIND__NUMBER, "%/", "/workflows/%"};
	struct url *url = &reader->url;
	char *instance = entity_instance(url);

	url->path = spelled_out(reader->arena, url->path);
	if (model_same(url->instance, "circleci.com") &&
	    (text_after(url->path, "/gh/") != NULL || text_after(url->path, "/bb/") != NULL))
		reader->pasted->fault =
		    "A CircleCI job is not known by its number. Give the URL of its workflow.";

	size_t first = reader->pasted->n_references;

	reference_add_pages(reader, pages, reader->bare_id != NULL ? 1 : COUNT(pages));
	if (reader->bare_id != NULL)
		reference_add_pages(reader, &numbered, 1);
	else if (url->path[0] != '\0')
		reference_add_at(reader, &numbered, strrchr(url->path, '/'));
	/* A project's URL has the host of the pages, which is not the instance. */
	for (size_t i = first; i < reader->pasted->n_references; i++)
		reader->pasted->references[i]->server = instance;
}

const struct source circleci_source = {.check_head = check_head,
    .check_body = check_body,
    .recognizes = recognizes,
    .read = delivery_read,
    .job_of_page = job_of_page,
    .read_pasted = read_pasted};
