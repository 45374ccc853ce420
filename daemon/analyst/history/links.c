#include "daemon/analyst/history/links.h"

#include "common/model.h"
#include "common/system.h"

static struct system_repository
repository_of(const struct period_project *project)
{
	return system_repository(
	    project->system, project->url, project->repository, project->provider);
}

char *
links_to_pipeline(struct arena *arena, const struct period_pipeline *pipeline)
{
	const struct period_project *project = pipeline->series->project;

	return (char *)system_page(arena, arena_strdup(arena, pipeline->url), project->url,
	    system_of(project->system)->pipeline_page, pipeline->id);
}

char *
links_to_commit(struct arena *arena, const struct period_pipeline *pipeline)
{
	struct system_repository repository = repository_of(pipeline->series->project);

	return (char *)system_page(
	    arena, "", repository.url, repository.commit_page, pipeline->sha);
}

char *
links_to_changes(
    struct arena *arena, const struct period_project *project, const char *after, const char *until)
{
	struct system_repository repository = repository_of(project);
	const char *from = system_page(arena, "", repository.url, repository.compare_page, after);

	return from[0] != '\0' && model_is_id(until) ? arena_printf(arena, "%s...%s", from, until)
						     : "";
}
