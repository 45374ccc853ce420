#include "daemon/analyst/history/branch.h"

#include "common/model.h"
#include "daemon/analyst/stats/thresholds.h"

struct branch {
	size_t requests;
	bool has_commits;
};

static struct branch *
branch_named(struct period *period, period_name name)
{
	return period_record(period, PERIOD_KEY("branch", name), sizeof(struct branch));
}

/* A merge request's ref is its source branch, which in a fork may have any name. */
bool
branch_has(period_name branch, const struct period_pipeline *pipeline)
{
	return pipeline->ref == branch && pipeline->origin != RUN_ORIGIN__OTHER &&
	    (pipeline->branch == branch || model_same(pipeline->branch, "other"));
}

void
branch_note(struct period *period, const struct period_pipeline *pipeline)
{
	if (branch_has(pipeline->ref, pipeline))
		branch_named(period, pipeline->ref)->has_commits = true;
	if (pipeline->target_branch[0] == '\0' || pipeline->origin == RUN_ORIGIN__MERGE_QUEUE)
		return;

	struct branch *target = branch_named(period, pipeline->target_branch);
	void **seen = period_slot(period, PERIOD_KEY("request", target, pipeline->ref));

	target->requests += *seen == NULL;
	*seen = target;
}

period_name
branch_of(struct period *period, const struct period_pipeline *pipeline)
{
	period_name name =
	    branch_has(pipeline->ref, pipeline) ? pipeline->ref : pipeline->target_branch;
	const struct branch *branch = branch_named(period, name);

	return branch->has_commits && branch->requests >= BRANCH_REQUESTS_LEAST
	    ? name
	    : period->project.default_branch;
}
