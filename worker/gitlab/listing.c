#include "worker/gitlab/listing.h"

#include <stdbool.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/model.h"
#include "proto/tasks.pb-c.h"
#include "worker/gitlab/api.h"
#include "worker/json/json.h"
#include "worker/task/assignment.h"
#include "worker/trace/label.h"

static void
add_project(struct assignment *assignment, const cJSON *object)
{
	Project *project = api_project(&assignment->arena, object);

	if (project == NULL || !label_passes_project(assignment->receiver, project->path))
		return;
	ARENA_PUSH(
	    &assignment->arena, assignment->done.projects, assignment->done.n_projects, project);
	assignment_follow(assignment, TASK__KIND__LIST, project->id)->page = 1;
}

static void
on_group(struct assignment *assignment, const cJSON *projects)
{
	const cJSON *project;

	cJSON_ArrayForEach(project, projects)
		add_project(assignment, project);
	if (assignment->next_page != 0 && cJSON_GetArraySize(projects) > 0)
		assignment_follow(assignment, TASK__KIND__GROUP, "")->page = assignment->next_page;
	assignment_end(assignment, DONE__CODE__FINISHED, "");
}

void
listing_group(struct assignment *assignment)
{
	assignment_ask(
	    assignment, QUERY__KIND__GROUP_PROJECTS, assignment->task->page, on_group, NULL);
}

static void
on_project(struct assignment *assignment, const cJSON *project)
{
	add_project(assignment, project);
	if (assignment->done.n_next == 0)
		assignment_end(assignment, DONE__CODE__GONE,
		    "the answer names no project that traces.projects allows");
	else
		assignment_end(assignment, DONE__CODE__FINISHED, "");
}

/* A proxy may let only the CI routes through. The list will show whether the project exists. */
static void
without_project(struct assignment *assignment)
{
	assignment_follow(assignment, TASK__KIND__LIST, "")->page = 1;
	assignment_end(assignment, DONE__CODE__FINISHED, "");
}

void
listing_project(struct assignment *assignment)
{
	assignment_ask(assignment, QUERY__KIND__PROJECT, 0, on_project, without_project);
}

static void
add_pipeline(struct assignment *assignment, const cJSON *object)
{
	const Task *task = assignment->task;
	Event event = EVENT__INIT;

	event.source = SOURCE__API;
	event.pipeline =
	    api_pipeline(&assignment->arena, assignment->receiver, object, task->project);
	if (event.pipeline == NULL)
		return;
	/* A list does not name a merge request's branch. */
	if (event.pipeline->merge_request != NULL
		? !label_passes_project(assignment->receiver, event.pipeline->project->path)
		: label_excluded_by(assignment->receiver, &event) != NULL)
		return;
	/* A backfill looks into running pipelines too, since only they can name their children. */
	if (model_result_of(event.pipeline->state) == RESULT__NONE &&
	    (task->backfill == 0 || task->children))
		return;

	Task *next = assignment_follow(assignment,
	    task->children ? TASK__KIND__ORPHAN : TASK__KIND__PIPELINE,
	    event.pipeline->project->id);
	next->pipeline_id = event.pipeline->id;
	next->updated = json_time(object, "updated_at") / NS_PER_MS;
}

static void
on_pipelines(struct assignment *assignment, const cJSON *pipelines)
{
	const Task *task = assignment->task;
	bool more = assignment->next_page != 0 && cJSON_GetArraySize(pipelines) > 0;
	const cJSON *pipeline;

	cJSON_ArrayForEach(pipeline, pipelines)
		add_pipeline(assignment, pipeline);
	/* GitLab lists children only when asked for them alone. */
	if (more || !task->children) {
		Task *next = assignment_follow(assignment, TASK__KIND__LIST, task->project_id);
		next->page = more ? assignment->next_page : 1;
		next->children = task->children || !more;
	}
	assignment_end(assignment, DONE__CODE__FINISHED, "");
}

void
listing_pipelines(struct assignment *assignment)
{
	assignment_ask(
	    assignment, QUERY__KIND__PIPELINES, assignment->task->page, on_pipelines, NULL);
}
