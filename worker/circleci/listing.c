#include "worker/circleci/listing.h"

#include "common/model.h"
#include "worker/circleci/api.h"
#include "worker/circleci/entity.h"
#include "worker/trace/label.h"

#define PAGES_MAX 5000 /* in one task */

/* What a list named, each of which takes a request of its own. */
struct listing {
	char **names;
	size_t n_names, at, pages;
};

static void
note(struct assignment *assignment, const cJSON *object, const char *field)
{
	struct listing *listing = assignment->own;
	char *name = json_text(&assignment->arena, object, field, MODEL_NAME_MAX);

	for (size_t i = 0; i < listing->n_names; i++)
		if (model_same(listing->names[i], name))
			return;
	if (model_is_scope(name))
		ARENA_PUSH(&assignment->arena, listing->names, listing->n_names, name);
}

static bool
is_recent(const struct assignment *assignment, const cJSON *pipeline)
{
	return GREATER(json_time(pipeline, "created_at"), json_time(pipeline, "updated_at")) /
	    NS_PER_MS >=
	    assignment->task->since;
}

/* The newest come first, so a list ends with the page that reaches back far enough. */
static char *
cursor_of_pipelines(struct assignment *assignment, const cJSON *answer)
{
	const cJSON *items = json_array(answer, "items");

	return is_recent(assignment, cJSON_GetArrayItem(items, cJSON_GetArraySize(items) - 1))
	    ? circleci_cursor(assignment, answer)
	    : "";
}

static void
add_project(struct assignment *assignment, const cJSON *object)
{
	Project *project = circleci_project(assignment, object);

	if (project == NULL || !label_passes_project(assignment->receiver, project->path))
		return;
	ARENA_PUSH(
	    &assignment->arena, assignment->done.projects, assignment->done.n_projects, project);
	assignment_follow(assignment, TASK__KIND__LIST, project->id)->page = 1;
}

static void
on_project(struct assignment *assignment, const cJSON *object)
{
	add_project(assignment, object);
	if (assignment->done.n_next == 0)
		assignment_end(assignment, DONE__CODE__GONE,
		    "the answer names no project that traces.projects allows");
	else
		assignment_end(assignment, DONE__CODE__FINISHED, "");
}

void
circleci_list_project(struct assignment *assignment)
{
	circleci_query(assignment, QUERY__KIND__PROJECT, NULL, on_project);
	assignment_send(assignment);
}

static void next_member(struct assignment *);

static void
on_member(struct assignment *assignment, const cJSON *object)
{
	add_project(assignment, object);
	next_member(assignment);
}

static void
next_member(struct assignment *assignment)
{
	struct listing *listing = assignment->own;

	if (listing->at == listing->n_names) {
		assignment_end(assignment, DONE__CODE__FINISHED, "");
		return;
	}
	circleci_query(assignment, QUERY__KIND__PROJECT, NULL, on_member)->scope =
	    listing->names[listing->at++];
	assignment->if_missing = next_member;
	assignment_send(assignment);
}

/* No route lists an organization's projects, but its pipelines name them. */
static void
on_organization(struct assignment *assignment, const cJSON *answer)
{
	struct listing *listing = assignment->own;
	const cJSON *items = json_array(answer, "items"), *item;
	char *cursor = cursor_of_pipelines(assignment, answer);

	cJSON_ArrayForEach(item, items)
		if (is_recent(assignment, item))
			note(assignment, item, "project_slug");
	if (cursor[0] == '\0' || ++listing->pages == PAGES_MAX) {
		next_member(assignment);
		return;
	}
	circleci_query(assignment, QUERY__KIND__GROUP_PROJECTS, cursor, on_organization);
	assignment_send(assignment);
}

void
circleci_list_organization(struct assignment *assignment)
{
	assignment->own = ARENA_ARRAY(&assignment->arena, struct listing, 1);
	circleci_query(assignment, QUERY__KIND__GROUP_PROJECTS, "", on_organization);
	assignment_send(assignment);
}

static assignment_step on_workflows;

static void
ask_for_workflows(struct assignment *assignment, char *cursor)
{
	struct listing *listing = assignment->own;

	if (listing->at == listing->n_names || ++listing->pages == PAGES_MAX) {
		assignment_end(assignment, DONE__CODE__FINISHED, "");
		return;
	}
	circleci_query(assignment, QUERY__KIND__PIPELINES, cursor, on_workflows)->number =
	    listing->names[listing->at];
	assignment_send(assignment);
}

/* A workflow that is still running is followed too, since a later list will not return it. */
static void
on_workflows(struct assignment *assignment, const cJSON *answer)
{
	struct listing *listing = assignment->own;
	const cJSON *items = json_array(answer, "items"), *item;
	char *cursor = circleci_cursor(assignment, answer);

	cJSON_ArrayForEach(item, items) {
		if (!model_is_id(json_raw(item, "id")))
			continue;
		Task *next = assignment_follow(
		    assignment, TASK__KIND__PIPELINE, assignment->task->project_id);

		next->pipeline_id = json_text(&assignment->arena, item, "id", MODEL_ID_MAX);
		next->updated = json_time(item, "stopped_at") / NS_PER_MS;
	}
	listing->at += cursor[0] == '\0';
	ask_for_workflows(assignment, cursor);
}

static bool
passes_filters(struct assignment *assignment, const cJSON *object)
{
	Pipeline pipeline = PIPELINE__INIT;
	Event event = EVENT__INIT;

	if (assignment->task->project == NULL)
		return false;
	event.source = SOURCE__API;
	event.pipeline = &pipeline;
	pipeline.project = arena_clone(&assignment->arena, assignment->task->project);
	entity_revision(&assignment->arena, assignment->receiver, &pipeline, object);
	return label_excluded_by(assignment->receiver, &event) == NULL;
}

static void
on_pipelines(struct assignment *assignment, const cJSON *answer)
{
	const cJSON *items = json_array(answer, "items"), *item;
	char *cursor = cursor_of_pipelines(assignment, answer);

	cJSON_ArrayForEach(item, items)
		if (is_recent(assignment, item) && model_is_id(json_raw(item, "id")) &&
		    passes_filters(assignment, item))
			note(assignment, item, "id");
	if (cursor[0] != '\0') {
		Task *next =
		    assignment_follow(assignment, TASK__KIND__LIST, assignment->task->project_id);

		next->page = assignment->task->page + 1;
		next->cursor = cursor;
	}
	ask_for_workflows(assignment, "");
}

void
circleci_list_workflows(struct assignment *assignment)
{
	assignment->own = ARENA_ARRAY(&assignment->arena, struct listing, 1);
	circleci_query(assignment, QUERY__KIND__PIPELINES, assignment->task->cursor, on_pipelines);
	assignment_send(assignment);
}
