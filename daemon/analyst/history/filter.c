#include "daemon/analyst/history/filter.h"

#include "common/model.h"
#include "common/pattern.h"
#include "daemon/analyst/history/settings.h"

bool
filter_passes_project(const Inquiry *inquiry, const char *server, const char *repo)
{
	return pattern_passes_project(inquiry->repos, inquiry->n_repos, server, repo) &&
	    (inquiry->n_teams == 0 ||
		model_among(inquiry->teams, inquiry->n_teams, settings_team_of(server, repo)));
}

size_t
filter_projects(struct query *query, const Inquiry *inquiry, struct filter_project **projects)
{
	size_t count = 0;
	sqlite3_stmt *row =
	    query_start(query, "SELECT key, instance, path FROM projects ORDER BY key", "");

	for (*projects = NULL; query_row(query, row);)
		if (filter_passes_project(inquiry, query_peek(row, 1), query_peek(row, 2)))
			ARENA_PUSH(query->arena, *projects, count,
			    ((struct filter_project){sqlite3_column_int64(row, 0),
				query_text(query, row, 1), query_text(query, row, 2)}));
	return count;
}

Inquiry
filter_of_destination(const Exporter *destination)
{
	Inquiry inquiry = INQUIRY__INIT;

	inquiry.repos = destination->projects;
	inquiry.n_repos = destination->n_projects;
	inquiry.teams = destination->teams;
	inquiry.n_teams = destination->n_teams;
	return inquiry;
}

RunKind
filter_kind_of(const struct period_pipeline *pipeline)
{
	RunKind kind = RUN_KIND__INIT;

	kind.workflow = (char *)pipeline->series->workflow;
	kind.branch = (char *)pipeline->branch;
	kind.origin = pipeline->origin;
	/* A fork's branch may have the default branch's name. */
	if (pipeline->ref != pipeline->series->project->default_branch)
		kind.ref = (char *)pipeline->ref;
	return kind;
}

bool
filter_passes_run(const Inquiry *inquiry, const RunKind *kind, int64_t created)
{
	bool has_origin = inquiry->n_origins == 0;

	for (size_t i = 0; i < inquiry->n_origins; i++)
		has_origin |= inquiry->origins[i] == kind->origin;
	return has_origin && created >= inquiry->since &&
	    (inquiry->until == 0 || created <= inquiry->until) &&
	    (inquiry->branch[0] == '\0' || model_same(inquiry->branch, kind->branch) ||
		model_same(inquiry->branch, kind->ref)) &&
	    pattern_passes(inquiry->workflows, inquiry->n_workflows, kind->workflow);
}

bool
filter_passes_name(const Inquiry *inquiry, const char *child, const char *name, const char *family)
{
	bool has_wanted = false, wanted = false;

	if (inquiry->job != NULL)
		return model_same(inquiry->job->child, child) &&
		    (model_same(inquiry->job->name, name) ||
			model_same(inquiry->job->name, family));

	for (size_t i = 0; i < inquiry->n_jobs; i++) {
		bool excludes = inquiry->jobs[i][0] == '!';
		bool fits = pattern_matches(inquiry->jobs[i] + excludes, name) ||
		    pattern_matches(inquiry->jobs[i] + excludes, family);

		if (fits && excludes)
			return false;
		has_wanted |= !excludes;
		wanted |= fits;
	}
	return wanted || !has_wanted;
}
