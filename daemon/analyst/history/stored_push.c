#include "daemon/analyst/history/stored_push.h"

#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/history/load.h"
#include "daemon/analyst/history/push.h"

static bool
is_same_commit(const struct period_pipeline *a, const struct period_pipeline *b)
{
	return a == b ||
	    (a->sha == b->sha && a->sha[0] != '\0' && a->ref == b->ref && a->fork == b->fork &&
		push_may_share_request(a->merge_request, b->merge_request));
}

/*
 * The latest push of a pipeline's commit, or NULL if that ran nothing. A workflow may start after a
 * newer push, so with `of_request` a later push of the merge request takes its place. A commit
 * of a long-lived branch may have a merge request too, and then each has its own push.
 */
static const struct period_push *
latest_push(const struct period *period, const struct period_pipeline *own, bool of_request)
{
	const struct period_push *latest = NULL;

	for (size_t i = 0; i < period->n_pushes; i++)
		for (size_t k = 0; k < period->pushes[i]->n_pipelines; k++) {
			const struct period_pipeline *each = period->pushes[i]->pipelines[k];

			if (of_request && each->on_default && !own->on_default)
				continue;
			if (!of_request && !each->on_default && latest != NULL &&
			    latest->pipelines[0]->on_default)
				continue;
			if (is_same_commit(each, own) ||
			    (of_request && latest != NULL &&
				each->push->merge_request == own->merge_request))
				latest = each->push;
		}
	return latest;
}

struct stored_push
stored_push_of(struct query *query, int64_t key, bool of_request)
{
	struct stored_push found = {.replaced = INT64_MAX, .branch = ""};
	struct period period;

	load_pushes_around(&period, query, key);

	const struct period_pipeline *own = choose_find(&period, key);
	const struct period_push *push = own != NULL ? latest_push(&period, own, of_request) : NULL;

	if (push != NULL) {
		own = push->pipelines[0];
		found.replaced = push->replaced;
	}
	for (size_t i = 0; own != NULL && i < period.n_pipelines; i++) {
		const struct period_pipeline *each = period.pipelines[i];
		bool came_with_it = is_same_commit(each, own) &&
		    (each == own || push_is_awaited(each->origin) ||
			each->origin == RUN_ORIGIN__BOT);

		if (each->push != NULL ? each->push != push : !came_with_it)
			continue;
		ARENA_PUSH(query->arena, found.roots, found.n_roots, each->key);
		if (found.branch[0] == '\0')
			found.branch = arena_strdup(
			    query->arena, each->on_default ? each->ref : each->target_branch);
	}
	period_free(&period);
	return found;
}
