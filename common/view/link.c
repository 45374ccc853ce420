#include "common/view/link.h"

#include <string.h>

#include "common/cause.h"
#include "common/view/page.h"
#include "common/view/site.h"

/* A page about one server sees no other, but its links must keep it. */
static const char *
server_of(const struct view *view, const char *server)
{
	return view->report->several_servers ? server : view->site->server;
}

const char *
link_project(const struct view *view, const char *server, const char *repo)
{
	return view->site == NULL || repo[0] == '\0'
	    ? NULL
	    : site_project(view->site, server_of(view, server), repo);
}

char *
link_literal(struct arena *arena, const char *name)
{
	char *pattern = arena_zero(arena, 2 * strlen(name) + 1, 1), *next = pattern;

	for (const char *c = name; *c != '\0'; c++) {
		if (strchr("\\*?[", *c) != NULL || (c == name && *c == '!'))
			*next++ = '\\';
		*next++ = *c;
	}
	return pattern;
}

/* The page's filters, narrowed to a workflow and a branch, either of which may be "". */
static struct site
narrowed(const struct view *view, const char *workflow, const char *branch)
{
	struct site site = *view->site;

	if (workflow[0] != '\0')
		site.workflow = link_literal(view->arena, workflow);
	if (view->inquiry->branch[0] == '\0')
		site.branch = branch;
	return site;
}

const char *
link_job(const struct view *view, const JobName *job, const char *branch)
{
	if (view->site == NULL || job->repo[0] == '\0')
		return NULL;

	struct site site = narrowed(view, job->workflow, branch);
	const char *server = server_of(view, job->server);

	return job->name[0] == '\0'
	    ? site_project(&site, server, job->repo)
	    : site_child_job(&site, server, job->repo, job->child, job->name);
}

const char *
link_runners(const struct view *view, const char *server, const char *repo)
{
	return view->site == NULL ? NULL : site_runners(view->site, server_of(view, server), repo);
}

const char *
link_pipeline(const struct view *view, const char *server, const char *repo, const char *id)
{
	return view->site == NULL || id[0] == '\0'
	    ? NULL
	    : site_pipeline(view->site, server_of(view, server), repo, id);
}

const char *
link_tests(const struct view *view, const JobName *job)
{
	if (view->site == NULL || job->repo[0] == '\0')
		return NULL;

	struct site site = narrowed(view, job->workflow, "");

	return site_tests(&site, server_of(view, job->server), job->repo, job->child, job->name);
}

const char *
link_test(const struct view *view, const char *server, const char *repo, const char *workflow,
    const TestName *test)
{
	if (view->site == NULL || test->name[0] == '\0')
		return NULL;

	struct site site = narrowed(view, workflow, "");

	return site_test(&site, server_of(view, server), repo, test->suite, test->name);
}

const char *
link_finding(const struct view *view, const Finding *finding)
{
	const struct site *site = view->site;

	if (site == NULL)
		return NULL;
	/* The page then shows the same share of a finding that several projects may have. */
	if (finding->n_repos > 1 || finding->cause == CAUSE_RUNNERS ||
	    finding->cause == CAUSE_INFRASTRUCTURE)
		return site_finding(site, site->server, site->repo, finding->id);
	return site_finding(site, server_of(view, finding->server), finding->repo, finding->id);
}

const char *
link_what_if(const struct view *view, const WhatIf *what_if)
{
	if (what_if->action == WHAT_IF__ACTION__NO_QUEUE)
		return link_runners(view, what_if->server, what_if->repo);
	return link_job(view,
	    &(JobName){.server = what_if->server,
		.repo = what_if->repo,
		.workflow = what_if->workflow,
		.child = what_if->child,
		.name = what_if->job},
	    "");
}

/* A row is linked only if another page shows the same figures. */
const char *
link_row(const struct view *view, const Row *row)
{
	Inquiry__By by = view->inquiry->by;

	if (by == INQUIRY__BY__TEAM && view->site != NULL && row->name[0] != '\0')
		return site_team(view->site, row->name);
	if (by != INQUIRY__BY__JOB && by != INQUIRY__BY__REPO && by != INQUIRY__BY__WORKFLOW)
		return NULL;
	return link_job(view,
	    &(JobName){.server = row->server,
		.repo = row->repo,
		.workflow = by == INQUIRY__BY__WORKFLOW ? row->name : row->workflow,
		.child = row->child,
		.name = by == INQUIRY__BY__JOB ? row->name : ""},
	    row->branch);
}

void
link_text(struct buf *out, const char *address, const char *text)
{
	if (address != NULL)
		site_link(out, address, text);
	else
		page_put(out, "%s", text);
}

void
link_sentence(struct buf *out, const char *address, const char *text)
{
	if (address != NULL)
		page_put(out, "<a href=\"%s\">", address);
	page_sentence(out, text);
	if (address != NULL)
		page_put(out, "</a>");
}
