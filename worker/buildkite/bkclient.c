#include "worker/buildkite/bkclient.h"

#include <string.h>

#include "common/model.h"
#include "worker/buildkite/bkbuild.h"
#include "worker/buildkite/bklog.h"
#include "worker/buildkite/bkstops.h"
#include "worker/task/confirm.h"
#include "worker/task/handin.h"
#include "worker/task/logs.h"
#include "worker/trace/label.h"
#include "worker/trace/plan.h"

static void
add_pipeline(struct assignment *assignment, const cJSON *object)
{
	Project *project = bkbuild_project(&assignment->arena, object, &(char *){0});

	if (project == NULL || !label_passes_project(assignment->receiver, project->path))
		return;
	ARENA_PUSH(
	    &assignment->arena, assignment->done.projects, assignment->done.n_projects, project);
	assignment_follow(assignment, TASK__KIND__LIST, project->id)->page = 1;
}

/* With a `cut`, a new list begins, which ends at that time. */
static void
end_page(struct assignment *assignment, const cJSON *list, int64_t cut)
{
	const Task *task = assignment->task;

	if (assignment->next_page != 0 && cJSON_GetArraySize(list) > 0) {
		Task *next = assignment_follow(assignment, task->kind, task->project_id);

		next->page = cut != 0 ? 1 : assignment->next_page;
		next->until = cut != 0 ? cut : task->until;
	}
	assignment_end(assignment, DONE__CODE__FINISHED, "");
}

static void
on_pipelines(struct assignment *assignment, const cJSON *pipelines)
{
	const cJSON *pipeline;

	cJSON_ArrayForEach(pipeline, pipelines) {
		int64_t archived = json_time(pipeline, "archived_at") / NS_PER_MS;

		if (archived == 0 || archived >= assignment->task->since)
			add_pipeline(assignment, pipeline);
	}
	end_page(assignment, pipelines, 0);
}

static void
list_organization(struct assignment *assignment)
{
	assignment_ask(
	    assignment, QUERY__KIND__GROUP_PROJECTS, assignment->task->page, on_pipelines, NULL);
}

static void
on_pipeline(struct assignment *assignment, const cJSON *pipeline)
{
	add_pipeline(assignment, pipeline);
	if (assignment->done.n_next == 0)
		assignment_end(assignment, DONE__CODE__GONE,
		    "the answer names no pipeline that traces.projects allows");
	else
		assignment_end(assignment, DONE__CODE__FINISHED, "");
}

static void
find_pipeline(struct assignment *assignment)
{
	const char *scope = assignment->task->scope, *slash = strchr(scope, '/');

	if (slash == NULL || slash != strrchr(scope, '/'))
		assignment_end(assignment, DONE__CODE__GONE,
		    "name a Buildkite pipeline as ORGANIZATION/PIPELINE, as in its address");
	else
		assignment_ask(assignment, QUERY__KIND__PROJECT, 0, on_pipeline, NULL);
}

/* Routes use the path, and a webhook may have changed it since the filter checked it. */
static void
pin_path(struct assignment *assignment)
{
	Task *task = assignment->task;

	if (assignment->receiver->n_projects > 0 && task->project != NULL &&
	    task->confirmed_path[0] != '\0')
		task->project->path = task->confirmed_path;
}

static struct hook
read_build(struct assignment *assignment, const cJSON *build)
{
	return bkbuild_read(&assignment->arena, assignment->receiver, build,
	    json_object(build, "pipeline"), SOURCE__API);
}

static int64_t
created_ms(const cJSON *build)
{
	return json_time(build, "created_at") / NS_PER_MS;
}

/*
 * Buildkite refuses a deep page. So the list, newest first, is cut after the second in which the
 * page's last build was created, and a new list gets the builds before the cut. Returns 0 if that
 * makes no progress.
 */
static int64_t
cut_of(const struct assignment *assignment, const cJSON *builds)
{
	int64_t last = created_ms(cJSON_GetArrayItem(builds, cJSON_GetArraySize(builds) - 1));
	int64_t cut = last - last % 1000 + 1000, until = assignment->task->until;

	return assignment->next_page != 0 && last > 0 && (until == 0 || cut < until) ? cut : 0;
}

static void
on_builds(struct assignment *assignment, const cJSON *builds)
{
	int64_t cut = cut_of(assignment, builds);
	const cJSON *build;

	cJSON_ArrayForEach(build, builds) {
		const Event *event = read_build(assignment, build).event;

		if (event == NULL || created_ms(build) < cut ||
		    label_excluded_by(assignment->receiver, event) != NULL)
			continue;

		Task *next = assignment_follow(
		    assignment, TASK__KIND__PIPELINE, assignment->task->project_id);

		next->pipeline_id = event->pipeline->id;
		next->number = json_id(&assignment->arena, build, "number");
		next->updated = event->pipeline->finished / NS_PER_MS;
	}
	end_page(assignment, builds, cut);
}

static void
list_builds(struct assignment *assignment)
{
	pin_path(assignment);
	assignment_ask(assignment, QUERY__KIND__PIPELINES, assignment->task->page, on_builds, NULL);
}

/* The API knows a build by its number, which ends its page's address. False ends the assignment. */
static bool
locate_build(struct assignment *assignment)
{
	Task *task = assignment->task;
	const History *history = plan_read_history(&assignment->arena, task->history);
	char *slash = strrchr(history != NULL ? history->pipeline->url : task->url, '/');

	pin_path(assignment);
	if (task->number[0] == '\0' && slash != NULL)
		task->number = slash + 1;
	if (task->number[0] != '\0')
		return true;
	assignment_end(assignment, DONE__CODE__FINISHED, ""); /* its history has been deleted */
	return false;
}

static void
on_build(struct assignment *assignment, const cJSON *build)
{
	const Task *task = assignment->task;
	const History *history = plan_read_history(&assignment->arena, task->history);
	struct hook hook = read_build(assignment, build);
	Event *event = assignment->event = hook.event;

	if (event == NULL || !model_same(event->pipeline->id, task->pipeline_id)) {
		assignment_end(assignment, DONE__CODE__GONE,
		    event == NULL ? hook.reason : "the API has another build under that number");
		return;
	}
	if (plan_stop_time(event) == 0) {
		assignment_end(assignment, DONE__CODE__EARLY, "");
		return;
	}
	event->pipeline->instance = task->instance;
	assignment->done.updated = GREATER(plan_stop_time(event) / NS_PER_MS, task->updated);
	assignment->earlier = bkstops_find(&assignment->arena, build, event,
	    history == NULL || (history->quiet && !task->quiet) ? 0 : history->horizon,
	    &assignment->n_earlier);
	handin_events(assignment);
}

static void
fetch_build(struct assignment *assignment)
{
	if (locate_build(assignment))
		assignment_ask(assignment, QUERY__KIND__PIPELINE, 0, on_build, NULL);
}

static void
fetch_log(struct assignment *assignment)
{
	if (locate_build(assignment))
		logs_read(assignment);
}

static void
on_identity(struct assignment *assignment, const cJSON *pipeline)
{
	confirm_take(assignment, bkbuild_project(&assignment->arena, pipeline, &(char *){0}));
}

static void
identify(struct assignment *assignment)
{
	assignment_ask(assignment, QUERY__KIND__PROJECT, 0, on_identity, NULL);
}

const struct client buildkite_client = {
    .begin =
	{
	    [TASK__KIND__GROUP] = list_organization,
	    [TASK__KIND__PROJECT] = find_pipeline,
	    [TASK__KIND__LIST] = list_builds,
	    [TASK__KIND__PIPELINE] = fetch_build,
	    [TASK__KIND__LOG] = fetch_log,
	},
    .identify = identify,
    .new_log = bklog_new,
};
