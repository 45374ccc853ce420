#include "common/system.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"

static const struct system systems[] = {
    [SYSTEM__GITLAB] = {"gitlab", "/-/pipelines/", "/-/jobs/", true, .script_step = "step_script",
	.tests_merges = true},
    [SYSTEM__GITHUB] = {"github", "/actions/runs/", NULL, true, "/job/"},
    [SYSTEM__BUILDKITE] = {"buildkite", .job_in_pipeline = "#"},
    [SYSTEM__CIRCLECI] = {"circleci"},
    [SYSTEM__GITEA] = {"gitea", .hosts_repositories = true},
};

static const struct system_events events[COUNT(systems)] = {
    [SYSTEM__GITLAB] = {"X-Gitlab-Event", "Pipeline Hook", true},
    [SYSTEM__GITHUB] = {"X-GitHub-Event", "workflow_run", true},
    [SYSTEM__BUILDKITE] = {"X-Buildkite-Event", "build.finished"},
    [SYSTEM__CIRCLECI] = {"Circleci-Event-Type", "workflow-completed"},
    [SYSTEM__GITEA] = {"X-Gitea-Event", "workflow_run", true},
};

static const struct system_cures cures[COUNT(systems)] = {
    [SYSTEM__GITLAB] =
	{
	    .cancel = "Set `interruptible: true` on its jobs, and turn on Auto-cancel "
		      "redundant pipelines in the project's CI/CD settings.",
	    .cancel_all = "Set `interruptible: true` on the other jobs too, and "
			  "`workflow:auto_cancel:on_new_commit: interruptible`, so that a "
			  "job that must finish does not hold the rest.",
	    .build_once = "In `workflow:rules`, give `when: never` to a push with "
			  "`$CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS`.",
	    .rerun_failed = "Retry only the jobs that failed.",
	    .timeout = "`timeout`",
	},
    [SYSTEM__GITHUB] =
	{
	    .cancel = "Give the workflow a `concurrency` group for each pull request or"
		      " branch, with `cancel-in-progress: true` except on long-lived "
		      "branches.",
	    .cancel_all = "See that the same group covers all of its jobs and events, and "
			  "that long jobs use `!cancelled()` rather than `always()`.",
	    .build_once = "Limit `on: push` to long-lived branches with `branches`, and "
			  "leave the rest to `pull_request`.",
	    .rerun_failed = "Choose Re-run failed jobs rather than Re-run all jobs.",
	    .timeout = "`timeout-minutes`",
	},
    [SYSTEM__BUILDKITE] =
	{
	    .cancel = "Turn on Cancel Intermediate Builds and Skip Intermediate Builds "
		      "in the pipeline's settings, for all but long-lived branches.",
	    .cancel_all = "See that the branch filter of Cancel Intermediate Builds covers "
			  "these branches.",
	    .build_once = "Turn on `skip_pull_request_builds_for_existing_commits` in the "
			  "pipeline's GitHub settings, or limit branch builds to the "
			  "default branch.",
	    .rerun_failed = "Retry only the jobs that failed.",
	    .timeout = "`timeout_in_minutes`",
	},
    [SYSTEM__CIRCLECI] =
	{
	    .cancel = "Turn on Auto-cancel redundant workflows in the project's "
		      "advanced settings.",
	    .cancel_all = "See that Auto-cancel redundant workflows is on in the project's "
			  "advanced settings.",
	    .build_once = "Keep one trigger for pull requests, and limit the trigger for "
			  "pushes to the default branch.",
	    .rerun_failed = "Choose Rerun workflow from failed rather than from start.",
	    .timeout = "`no_output_timeout`",
	},
    [SYSTEM__GITEA] =
	{
	    .cancel = "Gitea 1.25 cancels a replaced run by itself only if a push or a pull "
		      "request started it. From 1.26, give the workflow a `concurrency` group "
		      "with `cancel-in-progress: true`.",
	    .cancel_all = "See that the others are started by `push` or `pull_request`, or from "
			  "Gitea 1.26 that one `concurrency` group covers them.",
	    .build_once = "Limit `on: push` to long-lived branches with `branches`, and "
			  "leave the rest to `pull_request`.",
	    .rerun_failed = "Choose Re-run beside the job that failed rather than Re-run all jobs.",
	    .timeout = "a limit with the `timeout` command",
	},
};

static const struct {
	const char *name, *commit_page, *compare_page;
} providers[] = {
    {"gitlab", "/-/commit/", "/-/compare/"},
    {"github", "/commit/", "/compare/"},
    {"gitea", "/commit/", "/compare/"},
    {"bitbucket", "/commits/"},
};

const struct system *
system_of(System system)
{
	static const struct system unknown = {"unknown"};

	return (unsigned)system < COUNT(systems) ? &systems[system] : &unknown;
}

const struct system_cures *
system_cures(System system)
{
	static const struct system_cures unknown = {"", "", "", "", "timeout"};

	return (unsigned)system < COUNT(cures) ? &cures[system] : &unknown;
}

const struct system_events *
system_events(System system)
{
	static const struct system_events unknown = {"", "pipeline"};

	return (unsigned)system < COUNT(events) ? &events[system] : &unknown;
}

struct system_repository
system_repository(System system, const char *url, const char *repository, const char *provider)
{
	struct system_repository found = system_of(system)->hosts_repositories
	    ? (struct system_repository){url, system_of(system)->name}
	    : (struct system_repository){repository, provider};

	for (size_t i = 0; i < COUNT(providers); i++)
		if (model_same(providers[i].name, found.provider)) {
			found.commit_page = providers[i].commit_page;
			found.compare_page = providers[i].compare_page;
		}
	return found;
}

/* Anyone who can push controls a sha's text, so only a valid id goes into a URL. */
const char *
system_page(
    struct arena *arena, const char *told, const char *base, const char *page, const char *id)
{
	return told[0] == '\0' && page != NULL && base[0] != '\0' && model_is_id(id)
	    ? arena_printf(arena, "%s%s%s", base, page, id)
	    : told;
}

/* A page's URL ends in the number, except at CircleCI, where it ends in /NUMBER/workflows/ID. */
char *
system_pipeline_number(struct arena *arena, const char *id, const char *url)
{
	const char *end = strstr(url, arena_printf(arena, "/workflows/%s", id));
	const char *last =
	    strrchr(end != NULL ? arena_strndup(arena, url, (size_t)(end - url)) : url, '/');

	return arena_strdup(arena, last != NULL && model_id_number(last + 1) != 0 ? last + 1 : id);
}

const char *
system_job_page(struct arena *arena, System system, const char *project_url,
    const char *pipeline_url, const char *id)
{
	const struct system *own = system_of(system);

	return own->job_page != NULL
	    ? system_page(arena, "", project_url, own->job_page, id)
	    : system_page(arena, "", pipeline_url, own->job_in_pipeline, id);
}
