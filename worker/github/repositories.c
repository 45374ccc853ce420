#include "worker/github/repositories.h"

#include <string.h>

#include "common/model.h"
#include "worker/task/confirm.h"
#include "worker/trace/label.h"

static Project *
project_of(struct assignment *assignment, const cJSON *repository)
{
	return assignment->client->repository(&assignment->arena, repository, &(char *){0});
}

static void
add_repository(struct assignment *assignment, const cJSON *object)
{
	Project *project = project_of(assignment, object);

	if (project == NULL || project->id[0] == '\0' ||
	    !label_passes_project(assignment->receiver, project->path))
		return;
	ARENA_PUSH(
	    &assignment->arena, assignment->done.projects, assignment->done.n_projects, project);
	assignment_follow(assignment, TASK__KIND__LIST, project->id)->page = 1;
}

/* Nothing runs in an archive. Gitea dates the archiving, and on GitHub it is the last update. */
static bool
was_archived_before(const cJSON *repository, int64_t since)
{
	int64_t updated =
	    GREATER(json_time(repository, "updated_at"), json_time(repository, "archived_at")) /
	    NS_PER_MS;

	return json_flag(repository, "archived") && updated != 0 && updated < since;
}

static void
on_repositories(struct assignment *assignment, const cJSON *repositories)
{
	const cJSON *repository;

	cJSON_ArrayForEach(repository, repositories)
		if (!was_archived_before(repository, assignment->task->since))
			add_repository(assignment, repository);
	if (assignment->next_page != 0 && cJSON_GetArraySize(repositories) > 0)
		assignment_follow(assignment, TASK__KIND__GROUP, "")->page = assignment->next_page;
	assignment_end(assignment, DONE__CODE__FINISHED, "");
}

static void
list_user(struct assignment *assignment)
{
	assignment_ask(
	    assignment, QUERY__KIND__USER_PROJECTS, assignment->task->page, on_repositories, NULL);
}

static void
on_installation(struct assignment *assignment, const cJSON *answer)
{
	on_repositories(assignment, json_array(answer, "repositories"));
}

/* An App's own list has a user's private repositories too, and none that it was not given. */
void
github_list_owner(struct assignment *assignment)
{
	if (strchr(assignment->task->scope, '/') != NULL) {
		assignment_end(assignment, DONE__CODE__GONE,
		    "--group takes an organization or a user; for one repository, use --project");
		return;
	}
	if (assignment->receiver->api_app) {
		assignment_query(assignment, QUERY__KIND__INSTALLATION_PROJECTS,
		    assignment->task->page, on_installation);
		assignment->list_member = "repositories";
		assignment_send(assignment);
		return;
	}
	assignment_ask(assignment, QUERY__KIND__GROUP_PROJECTS, assignment->task->page,
	    on_repositories, list_user);
}

static void
on_repository(struct assignment *assignment, const cJSON *repository)
{
	add_repository(assignment, repository);
	if (assignment->done.n_next == 0)
		assignment_end(assignment, DONE__CODE__GONE,
		    "the answer names no repository that traces.projects allows");
	else
		assignment_end(assignment, DONE__CODE__FINISHED, "");
}

void
github_list_repository(struct assignment *assignment)
{
	const char *scope = assignment->task->scope;

	if (strchr(scope, '/') == NULL && model_id_number(scope) <= 0)
		assignment_end(assignment, DONE__CODE__GONE,
		    "name a repository as OWNER/NAME; for a whole organization, use --group");
	else
		assignment_ask(assignment, QUERY__KIND__PROJECT, 0, on_repository, NULL);
}

static void
on_identified(struct assignment *assignment, const cJSON *repository)
{
	confirm_take(assignment, project_of(assignment, repository));
}

void
github_identify(struct assignment *assignment)
{
	assignment_ask(assignment, QUERY__KIND__PROJECT, 0, on_identified, NULL);
}
