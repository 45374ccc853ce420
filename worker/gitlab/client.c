#include "worker/gitlab/client.h"

#include "common/model.h"
#include "worker/gitlab/api.h"
#include "worker/gitlab/listing.h"
#include "worker/gitlab/notes.h"
#include "worker/gitlab/reading.h"
#include "worker/gitlab/reports.h"
#include "worker/task/confirm.h"
#include "worker/task/logs.h"
#include "worker/trace/label.h"

static void
on_project(struct assignment *assignment, const cJSON *object)
{
	confirm_take(assignment, api_project(&assignment->arena, object));
}

static void
on_pipelines(struct assignment *assignment, const cJSON *list)
{
	const Pipeline *first =
	    api_pipeline(&assignment->arena, assignment->receiver, list->child, NULL);
	Project *project = first != NULL ? first->project : NULL;

	if (project != NULL)
		project->default_branch = assignment->task->project->default_branch;
	confirm_take(assignment, project);
}

/* A proxy may let only the CI routes through. The claimed path's own pipelines then give its id. */
static void
ask_by_path(struct assignment *assignment)
{
	const Project *claimed = assignment->task->project;

	if (claimed == NULL || !model_is_scope(claimed->path) ||
	    !label_passes_project(assignment->receiver, claimed->path)) {
		confirm_take(assignment, NULL);
		return;
	}

	Query *query = assignment_query(assignment, QUERY__KIND__PIPELINES, 1, on_pipelines);

	query->project_id = "";
	query->since = 0;
	query->children = false;
	assignment_send(assignment);
}

static void
identify(struct assignment *assignment)
{
	assignment_ask(assignment, QUERY__KIND__PROJECT, 0, on_project, ask_by_path);
}

const struct client gitlab_client = {
    .begin =
	{
	    [TASK__KIND__GROUP] = listing_group,
	    [TASK__KIND__PROJECT] = listing_project,
	    [TASK__KIND__LIST] = listing_pipelines,
	    [TASK__KIND__PIPELINE] = reading_pipeline,
	    [TASK__KIND__ORPHAN] = reading_pipeline,
	    [TASK__KIND__LOG] = logs_read,
	    [TASK__KIND__REPORT] = reports_read,
	},
    .identify = identify,
    .thread = &notes_reader,
    .token_refusal = api_token_refusal,
};
