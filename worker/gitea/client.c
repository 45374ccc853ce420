#include "worker/gitea/client.h"

#include <string.h>

#include "worker/gitea/listing.h"
#include "worker/gitea/log.h"
#include "worker/gitea/objects.h"
#include "worker/gitea/reading.h"
#include "worker/github/conversation.h"
#include "worker/github/repositories.h"

/* Only a backfill of an owner needs further scopes, so missing ones must not block other work. */
static const char *
token_refusal(struct arena *arena, const cJSON *answer, bool comments)
{
	const char *message = json_raw(answer, "message");

	if (strstr(message, "This account is ") != NULL ||
	    strstr(message, "You must change your password") != NULL)
		return arena_printf(arena,
		    "Gitea answered 403: the account of %s.token may not sign in",
		    comments ? "comments" : "api");
	if (comments && strstr(message, "required=[") != NULL)
		return "Gitea answered 403: comments.token needs the scopes write:issue, "
		       "read:repository and read:user";
	return strstr(message, "required=[read:repository]") != NULL
	    ? "Gitea answered 403: api.token needs the scope read:repository"
	    : NULL;
}

const struct client gitea_client = {
    .begin =
	{
	    [TASK__KIND__GROUP] = github_list_owner,
	    [TASK__KIND__PROJECT] = github_list_repository,
	    [TASK__KIND__LIST] = gitea_list_runs,
	    [TASK__KIND__PIPELINE] = gitea_read_run,
	    [TASK__KIND__LOG] = gitea_read_log,
	},
    .identify = github_identify,
    .goes_by_path = true,
    .repository = gitea_project,
    .thread = &github_conversation_without_apps,
    .token_refusal = token_refusal,
};
