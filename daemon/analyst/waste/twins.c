#include "daemon/analyst/waste/twins.h"

#include "common/model.h"
#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/stats/thresholds.h"

static const struct period_pipeline **
slot_of(struct lookup *lookup, uint64_t number, const char *first, const char *second)
{
	return lookup_record(lookup, LOOKUP_KEY(number, first, second), sizeof(void *));
}

static bool
is_request(const struct period_pipeline *pipeline)
{
	return pipeline->ran && pipeline->sha[0] != '\0' &&
	    (pipeline->origin == RUN_ORIGIN__MERGE_REQUEST ||
		(pipeline->origin == RUN_ORIGIN__BOT &&
		    model_same(pipeline->branch, "merge_request")));
}

/* Tags and the branches that the configuration names have labels of their own. */
static bool
is_side_branch(const struct period_pipeline *pipeline)
{
	return pipeline->ran && pipeline->sha[0] != '\0' && !pipeline->on_default &&
	    (pipeline->origin == RUN_ORIGIN__BRANCH || pipeline->origin == RUN_ORIGIN__BOT) &&
	    model_same(pipeline->branch, "other");
}

/*
 * Without a number or a fork, a request from a branch named like a long-lived one may be anybody's.
 */
static bool
is_anonymous(const struct period_pipeline *request)
{
	return request->merge_request[0] == '\0' && !request->fork &&
	    (request->ref == request->series->branch ||
		request->ref == request->series->project->default_branch);
}

/*
 * Sets `request`, and marks which runs are of work in progress. A branch's run is if its commit is
 * a merge request's too, or if the project's own merge requests never show as such.
 */
static void
find_requests(const struct period *period, struct twins *all, bool *in_progress)
{
	struct lookup commits = {0}, runs = {0};
	bool has_requests = false;

	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		if (!is_request(pipeline))
			continue;
		in_progress[i] = !is_anonymous(pipeline);
		if (pipeline->fork)
			continue;

		const struct period_pipeline **run = slot_of(
		    &runs, (uintptr_t)pipeline->series->workflow, pipeline->sha, pipeline->ref);

		if (*run == NULL || (*run)->result == RESULT__CANCELLATION)
			*run = pipeline;
		*slot_of(&commits, 0, pipeline->sha, pipeline->ref) = pipeline;
		has_requests = true;
	}
	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		if (!is_side_branch(pipeline))
			continue;
		in_progress[i] =
		    !has_requests || *slot_of(&commits, 0, pipeline->sha, pipeline->ref) != NULL;
		all[i].request = *slot_of(
		    &runs, (uintptr_t)pipeline->series->workflow, pipeline->sha, pipeline->ref);
		all[i].opened_later = all[i].request != NULL &&
		    all[i].request->created > pipeline->created + TWINS_TOGETHER_MS;
	}
	lookup_free(&commits);
	lookup_free(&runs);
}

/*
 * A run is needless once its workflow starts on a newer push, which a path filter may prevent.
 * Runs that nobody waits for, such as a bot's, belong to no push.
 */
static void
find_replacements(const struct period *period, struct twins *all, const bool *in_progress)
{
	struct lookup lines = {0};
	const struct period_pipeline **newer =
	    ARENA_ARRAY(&lines.arena, const struct period_pipeline *, period->n_pipelines);

	for (size_t i = period->n_pipelines; i-- > 0;) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		all[i].replaced = INT64_MAX;
		if (!is_request(pipeline) && !is_side_branch(pipeline))
			continue;

		const struct period_pipeline **next =
		    slot_of(&lines, (uint64_t)pipeline->fork << 1 | is_request(pipeline),
			pipeline->ref, pipeline->series->workflow);

		if (*next != NULL)
			newer[i] = (*next)->sha != pipeline->sha ? *next : newer[(*next)->index];
		*next = pipeline;
		if (!in_progress[i] || newer[i] == NULL)
			continue;
		all[i].replaced = newer[i]->created;
		if (pipeline->push != NULL && newer[i]->push != NULL)
			all[i].replaced = GREATER(all[i].replaced, pipeline->push->replaced);
	}
	lookup_free(&lines);
}

struct twins *
twins_find(struct arena *arena, const struct period *period)
{
	struct twins *all = ARENA_ARRAY(arena, struct twins, period->n_pipelines);
	bool *in_progress = ARENA_ARRAY(arena, bool, period->n_pipelines);

	find_requests(period, all, in_progress);
	find_replacements(period, all, in_progress);
	return all;
}
