#include "worker/github/conversation.h"

#include <string.h>

#include "common/model.h"

static struct thread_target
target(struct arena *arena, const cJSON *request)
{
	return (struct thread_target){
	    json_id(arena, json_object(json_object(request, "base"), "repo"), "id"),
	    strcmp(json_raw(request, "state"), "open") == 0,
	    json_flag(request, "locked") || json_flag(request, "is_locked")};
}

/*
 * A user, or GraphQL's viewer. An app is "NAME[bot]" there and in comments, which no
 * user can be.
 */
static char *
account(struct arena *arena, const cJSON *answer)
{
	const cJSON *viewer = json_object(json_object(answer, "data"), "viewer");

	return json_text(arena, viewer != NULL ? viewer : answer, "login", MODEL_NAME_MAX);
}

static char *
author(struct arena *arena, const cJSON *comment)
{
	return json_text(arena, json_object(comment, "user"), "login", MODEL_NAME_MAX);
}

const struct thread_reader github_conversation = {target, account, author, .has_apps = true};
const struct thread_reader github_conversation_without_apps = {target, account, author};
