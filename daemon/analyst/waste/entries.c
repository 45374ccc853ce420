#include "daemon/analyst/waste/entries.h"

#include "common/model.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/stats/thresholds.h"

struct build {
	const struct period_pipeline *first;
	struct entry entry;
	struct build *next; /* of its merge request */
	int64_t ended, failed; /* Unix milliseconds; the second is INT64_MAX if it did not fail */
	bool merged, passed;
};

struct queue {
	struct arena *arena;
	struct build **builds; /* oldest first */
	size_t count;
	bool *optional; /* by job: the queue has merged in spite of its failure */
	struct lookup requests, commits; /* each request's latest build, and each commit's first */
};

static struct build **
slot_of(struct lookup *lookup, const char *name)
{
	return lookup_record(lookup, LOOKUP_KEY(0, name), sizeof(struct build *));
}

/* Lists the builds, and chains those of each merge request. */
static void
list_builds(struct queue *queue, const struct period *period)
{
	for (size_t i = 0; i < period->n_pushes; i++) {
		const struct period_pipeline *first = period->pushes[i]->pipelines[0];

		if (first->origin != RUN_ORIGIN__MERGE_QUEUE)
			continue;

		struct build *build = ARENA_ARRAY(queue->arena, struct build, 1),
			     **latest = slot_of(&queue->requests,
				 first->merge_request[0] != '\0' ? first->merge_request
								 : first->ref),
			     **of_commit = slot_of(&queue->commits, first->sha);

		*build =
		    (struct build){.first = first, .entry.last = first->push, .failed = INT64_MAX};
		ARENA_PUSH(queue->arena, queue->builds, queue->count, build);
		if (*latest != NULL)
			(*latest)->next = build;
		*latest = build;
		if (*of_commit == NULL && first->sha[0] != '\0')
			*of_commit = build;
	}
}

/* What the queue merges becomes the target branch's commit, whichever checks had failed. */
static void
mark_merged(struct queue *queue, const struct period *period)
{
	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *pipeline = period->pipelines[i];
		struct build *build =
		    pipeline->on_default ? *slot_of(&queue->commits, pipeline->sha) : NULL;

		if (build == NULL || build->merged)
			continue;
		build->merged = true;
		for (size_t k = 0; k < build->entry.last->n_pipelines; k++) {
			const struct period_pipeline *run = build->entry.last->pipelines[k];

			for (uint32_t n = 0; n < run->n_attempts; n++)
				queue->optional[run->attempts[n].job->index] |=
				    mishap_is_fatal(&run->attempts[n]);
		}
	}
}

static void
judge_run(const struct queue *queue, struct build *build, const struct period_pipeline *run)
{
	int64_t ended = run->created + (int64_t)(1000.0 * run->duration);
	bool explained = false, passed = ignore_passed(run);

	for (const struct period_attempt *each = run->attempts;
	     each < run->attempts + run->n_attempts; each++) {
		ended = GREATER(ended, each->finished_at);
		if (!mishap_is_fatal(each) || passed)
			continue;
		explained = true;
		if (queue->optional[each->job->index])
			continue;
		build->failed = LESSER(build->failed, each->finished_at);
		ARENA_PUSH(queue->arena, build->entry.culprits, build->entry.n_culprits, each);
	}
	if (!explained && !build->merged && model_result_failed(run->result) && !passed)
		build->failed = LESSER(build->failed, ended);
	build->passed &= build->failed == INT64_MAX && (explained || passed);
	build->ended = GREATER(build->ended, ended);
}

/* Whether it was still in the queue when the other was made. */
static bool
is_ahead(const struct build *ahead, const struct build *build)
{
	return ahead->first->target_branch == build->first->target_branch &&
	    LESSER(ahead->ended, ahead->failed) > build->first->created &&
	    (ahead->next == NULL || ahead->next->first->created > build->first->created);
}

/* A new build continues the entry if the old one had not failed, or held another's failure. */
static bool
is_rebuilt(const struct queue *queue, size_t index)
{
	const struct build *build = queue->builds[index];
	int64_t decided = build->ended;
	bool spoiled = false;

	if (build->next == NULL || build->merged)
		return false;
	for (size_t i = index - LESSER(index, ENTRIES_AHEAD_MAX); i < index; i++) {
		const struct build *ahead = queue->builds[i];

		if (is_ahead(ahead, build) && !ahead->passed) {
			spoiled = true;
			decided = GREATER(decided, ahead->ended);
		}
	}

	int64_t again = build->next->first->created;

	return build->failed == INT64_MAX || spoiled ? again <= decided + ENTRIES_REBUILD_MS
						     : again < build->failed;
}

size_t
entries_find(struct arena *arena, const struct period *period, struct entry **entries)
{
	struct queue queue = {arena, .optional = ARENA_ARRAY(arena, bool, period->n_jobs)};
	size_t count = 0;

	list_builds(&queue, period);
	if (queue.count > 0)
		mark_merged(&queue, period);
	for (size_t i = 0; i < queue.count; i++) {
		struct build *build = queue.builds[i];

		build->passed = true;
		for (size_t k = 0; k < build->entry.last->n_pipelines; k++)
			judge_run(&queue, build, build->entry.last->pipelines[k]);
		build->entry.ejected = build->failed != INT64_MAX;
		if (is_rebuilt(&queue, i))
			build->next->entry.rebuilds = build->entry.rebuilds + 1;
		else
			ARENA_PUSH(arena, *entries, count, build->entry);
	}
	lookup_free(&queue.requests);
	lookup_free(&queue.commits);
	return count;
}
