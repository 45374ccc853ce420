#include "common/ci_api.h"

#include <string.h>

#include "common/base.h"

#define KIND(name) QUERY__KIND__##name
#define PAGED "per_page={size}&page={page}"

/* In this order a pipeline that changes meanwhile can make a page repeat, but never skip. */
#define GITLAB_LIST "/pipelines?order_by=id&sort=asc&updated_after={since}&"
#define GITLAB_CHILDREN GITLAB_LIST "{children}source=parent_pipeline&" PAGED
#define GITLAB_PIPELINE "/projects/{project}/pipelines/{id}"

/* Comments use the project's path, which the fetcher can check against the filters. */
#define GITLAB_TARGET "/projects/{scope}/merge_requests/{id}"

static const struct ci_api_route gitlab_routes[] = {
    {KIND(GROUP_PROJECTS),
	"/groups/{scope}/projects?include_subgroups=true&with_shared=false&simple=true&"
	"order_by=id&sort=asc&" PAGED},
    {KIND(PROJECT), "/projects/{project}"},
    {KIND(PROJECT), "/projects/{scope}"},
    {KIND(PIPELINES), "/projects/{project}" GITLAB_CHILDREN},
    {KIND(PIPELINES), "/projects/{project}" GITLAB_LIST PAGED},
    {KIND(PIPELINES), "/projects/{scope}" GITLAB_CHILDREN},
    {KIND(PIPELINES), "/projects/{scope}" GITLAB_LIST PAGED},
    {KIND(PIPELINE), GITLAB_PIPELINE},
    {KIND(JOBS), GITLAB_PIPELINE "/jobs?include_retried=true&" PAGED},
    {KIND(BRIDGES), GITLAB_PIPELINE "/bridges?include_retried=true&" PAGED},
    {KIND(TRIGGER_JOBS), GITLAB_PIPELINE "/trigger_jobs?include_retried=true&" PAGED},
    {KIND(LOG), "/projects/{project}/jobs/{id}/trace"},
    {KIND(VERSION_OF_SERVER), "/metadata"},
    {KIND(JOB_TESTS), "/projects/{project}/jobs/{id}/artifacts?file_type=junit", .redirects = true},
    {KIND(TEST_SUMMARY), GITLAB_PIPELINE "/test_report_summary"},
    {KIND(PIPELINE_TESTS), GITLAB_PIPELINE "/test_report"},
    {KIND(MERGE_REQUEST), "/projects/{project}/merge_requests/{id}"},
    {KIND(COMMENT_TARGET), GITLAB_TARGET},
    {KIND(COMMENT_AUTHOR), "/user"},
    {KIND(COMMENT_LIST), GITLAB_TARGET "/notes?order_by=created_at&sort=asc&" PAGED},
    {KIND(COMMENT_CREATE), GITLAB_TARGET "/notes", .method = "POST"},
    {KIND(COMMENT_EDIT), GITLAB_TARGET "/notes/{number}", .method = "PUT"},
    {0},
};

static const struct ci_api gitlab = {
    .title = "GitLab",
    .token_header = "PRIVATE-TOKEN",
    .token_prefix = "",
    .prefix = "/api/v4",
    .routes = gitlab_routes,
    .graph_query = "query($path:ID!,$iid:ID!,$after:String){project(fullPath:$path){"
		   "pipeline(iid:$iid){jobs(first:100,after:$after){pageInfo{hasNextPage endCursor}"
		   "nodes{id manualJob runner{tagList}"
		   "schedulingType needs{pageInfo{hasNextPage}nodes{name}}}}}}}",
    .limit_headers = {"ratelimit-"},
    .refusal_advice = "CI/CD is off there, or api.token lacks the role Reporter",
    .hidden_advice = "its user must be a member of a private project or group",
    .needed_access = "the role Reporter",
    .comments_url = "https://gitlab.com",
    .comment_advice = "the discussion is locked, or comments.token lacks the role Reporter",
};

/* A repository's id outlasts a rename. GitHub's own Link headers use this form. */
#define GITHUB_ACTIONS "/repositories/{project}/actions"
#define GITHUB_REPO "/repos/{owner}/{name}"

static const struct ci_api_route github_routes[] = {
    {KIND(GROUP_PROJECTS), "/orgs/{scope}/repos?sort=created&direction=asc&" PAGED},
    {KIND(INSTALLATION_PROJECTS), "/installation/repositories?" PAGED},
    {KIND(USER_PROJECTS), "/users/{scope}/repos?sort=created&direction=asc&" PAGED},
    {KIND(PROJECT), "/repositories/{project}"},
    {KIND(PROJECT), "/repos/{owner}/{name}"},
    {KIND(PROJECT), "/repositories/{scope}"},
    {KIND(PIPELINES), GITHUB_ACTIONS "/runs?created={since}..{until}&" PAGED},
    {KIND(PIPELINES), GITHUB_ACTIONS "/runs?created=%3E%3D{since}&" PAGED},
    {KIND(PIPELINE), GITHUB_ACTIONS "/runs/{id}/attempts/{number}"},
    {KIND(PIPELINE), GITHUB_ACTIONS "/runs/{id}"},
    {KIND(JOBS), GITHUB_ACTIONS "/runs/{id}/attempts/{number}/jobs?" PAGED},
    {KIND(APPROVALS), GITHUB_ACTIONS "/runs/{id}/approvals"},
    {KIND(WORKFLOW), GITHUB_ACTIONS "/workflows/{number}"},
    {KIND(LOG), GITHUB_ACTIONS "/jobs/{id}/logs", .redirects = true},
    {KIND(COMMENT_TARGET), GITHUB_REPO "/pulls/{id}"},
    {KIND(COMMENT_AUTHOR), "/user"},
    {KIND(COMMENT_APP), "/graphql", .method = "POST", .graphql = "{\"query\":\"{viewer{login}}\"}"},
    {KIND(COMMENT_LIST), GITHUB_REPO "/issues/{id}/comments?" PAGED},
    {KIND(COMMENT_CREATE), GITHUB_REPO "/issues/{id}/comments", .method = "POST"},
    {KIND(COMMENT_EDIT), GITHUB_REPO "/issues/comments/{number}", .method = "PATCH"},
    {0},
};

static const struct ci_api github = {
    .title = "GitHub",
    .token_header = "Authorization",
    .token_prefix = "Bearer ",
    .headers = {{"Accept", "application/vnd.github+json"}},
    .hosted_url = "https://api.github.com",
    .hosted_instance = "github.com",
    .tenant_domain = ".ghe.com",
    .prefix = "/api/v3",
    .routes = github_routes,
    .limit_headers = {"x-ratelimit-"},
    .untold_rate = 800, /* 900 points a minute, of which a GET costs one */
    .throttles_by_403 = true,
    .untold_hold_ms = 60000,
    .refusal_advice = "api.token may not read Actions there, or is not authorized for SSO",
    .hidden_advice =
	"check its resource owner and its repositories, or a classic token's scope repo",
    .needed_access = "read access to Actions",
    .comments_url = "https://api.github.com",
    .comment_advice =
	"the conversation is locked, or comments.token may not write to pull requests there",
    .write_gap_ms = 1000,
};

/* A server may cut any page to fewer items, so a page is never asked for in parts. */
#define GITEA_PAGED "limit=50&page={page}"
#define GITEA_REPO "/repos/{owner}/{name}"
#define GITEA_ACTIONS GITEA_REPO "/actions"

static const struct ci_api_route gitea_routes[] = {
    {KIND(GROUP_PROJECTS), "/orgs/{scope}/repos?" GITEA_PAGED},
    {KIND(USER_PROJECTS), "/users/{scope}/repos?" GITEA_PAGED},
    {KIND(PROJECT), "/repositories/{project}"},
    {KIND(PROJECT), GITEA_REPO},
    {KIND(PROJECT), "/repositories/{scope}"},
    {KIND(PIPELINES), GITEA_ACTIONS "/runs?" GITEA_PAGED},
    {KIND(PIPELINE), GITEA_ACTIONS "/runs/{id}"},
    {KIND(JOBS), GITEA_ACTIONS "/jobs/{number}"},
    {KIND(JOBS), GITEA_ACTIONS "/runs/{id}/jobs?" GITEA_PAGED},
    {KIND(ATTEMPTS), GITEA_ACTIONS "/tasks?" GITEA_PAGED},
    {KIND(WORKFLOW), GITEA_ACTIONS "/workflows"},
    {KIND(LOG), GITEA_ACTIONS "/jobs/{id}/logs"},
    {KIND(COMMENT_TARGET), GITEA_REPO "/pulls/{id}"},
    {KIND(COMMENT_AUTHOR), "/user"},
    {KIND(COMMENT_LIST), GITEA_REPO "/issues/{id}/comments"}, /* all at once */
    {KIND(COMMENT_CREATE), GITEA_REPO "/issues/{id}/comments", .method = "POST"},
    {KIND(COMMENT_EDIT), GITEA_REPO "/issues/comments/{number}", .method = "PATCH"},
    {0},
};

static const struct ci_api gitea = {
    .title = "Gitea",
    .token_header = "Authorization",
    .token_prefix = "token ",
    .prefix = "/api/v1",
    .routes = gitea_routes,
    .refusal_advice = "api.token's account does not own the repository, or the token lacks "
		      "read:organization or read:user",
    .hidden_advice = "its account must have access to a private repository or organization",
    .needed_access = "an owner's rights",
    .comment_advice = "the conversation is locked, or the repository is archived",
};

#define BUILDKITE_PIPELINE "/organizations/{owner}/pipelines/{name}"
#define BUILDKITE_BUILDS BUILDKITE_PIPELINE "/builds?finished_from={since}&exclude_jobs=true&"

static const struct ci_api_route buildkite_routes[] = {
    {KIND(GROUP_PROJECTS), "/organizations/{scope}/pipelines?" PAGED},
    {KIND(PROJECT), BUILDKITE_PIPELINE},
    {KIND(PIPELINES), BUILDKITE_BUILDS "created_to={until}&" PAGED},
    {KIND(PIPELINES), BUILDKITE_BUILDS PAGED},
    {KIND(PIPELINE), BUILDKITE_PIPELINE "/builds/{number}?include_retried_jobs=true"},
    {KIND(LOG), BUILDKITE_PIPELINE "/builds/{number}/jobs/{id}/log.txt", .redirects = true},
    {0},
};

static const struct ci_api buildkite = {
    .title = "Buildkite",
    .token_header = "Authorization",
    .token_prefix = "Bearer ",
    .hosted_url = "https://api.buildkite.com/v2",
    .hosted_instance = "buildkite.com",
    .prefix = "/v2",
    .routes = buildkite_routes,
    .limit_headers = {"ratelimit-", "ratelimit-user-"},
    .refusal_advice = "api.token lacks read_pipelines, read_builds or read_build_logs there",
    .hidden_advice = "it must have access to the organization, and its user to the pipeline",
    .needed_access = "the scopes read_pipelines, read_builds and read_build_logs",
};

/* The scope is a slug. A number is a job's, or the id of the pipeline around a workflow. */
#define CIRCLECI_LIST(kind, route, joint) \
	{KIND(kind), route joint "page-token={cursor}"}, \
	{ \
		KIND(kind), route \
	}

static const struct ci_api_route circleci_routes[] = {
    CIRCLECI_LIST(GROUP_PROJECTS, "/pipeline?org-slug={scope}", "&"),
    {KIND(PROJECT), "/project/{path}"},
    CIRCLECI_LIST(PIPELINES, "/pipeline/{number}/workflow", "?"),
    CIRCLECI_LIST(PIPELINES, "/project/{path}/pipeline", "?"),
    {KIND(PIPELINE), "/pipeline/{number}"},
    {KIND(PIPELINE), "/workflow/{id}"},
    {KIND(JOBS), "/project/{path}/job/{number}"},
    CIRCLECI_LIST(JOBS, "/workflow/{id}/job", "?"),
    {0},
};

static const struct ci_api circleci = {
    .title = "CircleCI",
    .token_header = "Circle-Token",
    .token_prefix = "",
    .headers = {{"Accept", "application/json"}},
    .hosted_url = "https://circleci.com/api/v2",
    .hosted_instance = "circleci.com",
    .prefix = "/api/v2",
    .routes = circleci_routes,
    .limit_headers = {"ratelimit-", "x-ratelimit-"},
    .refusal_advice = "api.token is not a personal token, or its user may not see that project",
    .hidden_advice = "its user must have access, and names are slugs such as gh/acme/shop",
    .needed_access = "a user who may see the project",
};

const struct ci_api *
ci_api_of(System system)
{
	static const struct ci_api *const table[] = {
	    [SYSTEM__GITLAB] = &gitlab,
	    [SYSTEM__GITHUB] = &github,
	    [SYSTEM__BUILDKITE] = &buildkite,
	    [SYSTEM__CIRCLECI] = &circleci,
	    [SYSTEM__GITEA] = &gitea,
	};

	return (unsigned)system < COUNT(table) ? table[system] : NULL;
}

bool
ci_api_is_paged(const struct ci_api *ci_api, Query__Kind kind)
{
	for (const struct ci_api_route *route = ci_api->routes; route->template != NULL; route++)
		if (route->kind == kind)
			return strstr(route->template, PAGED) != NULL;
	return false;
}

bool
ci_api_is_for_comments(Query__Kind kind)
{
	return kind >= KIND(COMMENT_TARGET);
}
