#include "worker/gitlab/starter.h"

#include <string.h>

#include "common/model.h"
#include "common/pattern.h"
#include "common/text.h"

static RunOrigin
origin_of(const Pipeline *pipeline)
{
	static const struct {
		const char *source;
		RunOrigin origin;
	} origins[] = {
	    {"", RUN_ORIGIN__UNTOLD},
	    {"parent_pipeline", RUN_ORIGIN__UNTOLD}, /* its root's origin counts */
	    {"push", RUN_ORIGIN__BRANCH},
	    {"external", RUN_ORIGIN__BRANCH}, /* another CI system's checks of a commit */
	    {"merge_request_event", RUN_ORIGIN__MERGE_REQUEST},
	    {"external_pull_request_event", RUN_ORIGIN__MERGE_REQUEST},
	    {"schedule", RUN_ORIGIN__SCHEDULE},
	    {"pipeline_execution_policy_schedule", RUN_ORIGIN__SCHEDULE},
	};

	/* Only Job Hooks and the API give this ref. */
	if (pattern_matches("refs/merge-requests/*/train", pipeline->ref))
		return RUN_ORIGIN__MERGE_QUEUE;
	for (size_t i = 0; i < COUNT(origins); i++)
		if (model_same(origins[i].source, pipeline->source))
			return origins[i].origin;
	return RUN_ORIGIN__OTHER;
}

/* The user of an access token is KIND_ID_bot, with or without a suffix. */
static bool
is_token_user(const char *username, const char *kind)
{
	const char *id = text_after(username, kind);
	size_t digits = id != NULL ? strspn(id, "0123456789") : 0;

	return digits > 0 && text_after(id + digits, "_bot") != NULL;
}

void
starter_read(Pipeline *pipeline, const cJSON *user)
{
	const char *username = json_raw(user, "username");

	pipeline->origin = origin_of(pipeline);
	pipeline->by_bot = is_token_user(username, "project_") ||
	    is_token_user(username, "group_") || text_after(username, "service_account_") != NULL;
}
