#include "daemon/analyst/history/hidden_needs.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/history/ranking.h"
#include "daemon/analyst/stats/thresholds.h"

/* One pipeline's starts and ends, sorted for searching. It is made when it is first searched. */
struct timeline {
	const struct period_pipeline *pipeline;
	struct event {
		const void *key; /* an end's job or its runner class; or ANY_START */
		float time;
		const struct period_attempt *attempt;
	} * events;
	size_t count;
	/* The vote needs only the ends, latest first. Most jobs get no further than that. */
	const struct period_pipeline *ranked;
	struct ranking *ends;
	size_t n_ends, capacity;
};

static const char ANY_START[1];

struct suspect {
	const struct period_job *needed; /* the leader of a majority vote */
	int votes, lead, tries, tied, passed_over;
};

static bool
queued_long(const struct period_attempt *attempt)
{
	return attempt->ran && attempt->previous == PERIOD_NONE &&
	    period_queued(attempt) > NEEDS_LONG_QUEUE;
}

/* Of events at one time, the first attempt's comes last. */
static int
by_key_and_time(const void *a, const void *b)
{
	const struct event *x = a, *y = b;

	if (x->key != y->key)
		return ORDER((uintptr_t)x->key, (uintptr_t)y->key);
	return x->time != y->time ? ORDER(x->time, y->time) : ORDER(y->attempt, x->attempt);
}

static void
make_timeline(struct timeline *line, const struct period_pipeline *pipeline)
{
	line->pipeline = pipeline;
	line->count = 0;
	line->events =
	    base_realloc(line->events, 3 * (size_t)pipeline->n_attempts * sizeof(struct event));
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *each = &pipeline->attempts[i];
		const void *keys[] = {each->job, each->runner_class};

		line->events[line->count++] = (struct event){ANY_START, each->started, each};
		for (size_t k = 0; k < COUNT(keys); k++)
			if (each->ran || keys[k] == each->job)
				line->events[line->count++] =
				    (struct event){keys[k], each->finished, each};
	}
	SORT(line->events, line->count, by_key_and_time);
}

/* The last event of another attempt under `key`, up to `until`; or NULL. */
static const struct event *
last_event(
    struct timeline *line, const struct period_attempt *attempt, const void *key, float until)
{
	if (line->pipeline != attempt->pipeline)
		make_timeline(line, attempt->pipeline);

	struct event bound = {key, until, attempt->pipeline->attempts};
	size_t low;

	BISECT(low, line->count, by_key_and_time(&line->events[low], &bound) > 0);
	low -= low > 0 && line->events[low - 1].attempt == attempt;
	return low > 0 && line->events[low - 1].key == key ? &line->events[low - 1] : NULL;
}

/* Of those that ended while it was queued and before `until`, the last. */
static const struct period_attempt *
last_to_end(
    struct timeline *line, const struct period_attempt *attempt, const void *key, float until)
{
	const struct event *end = last_event(line, attempt, key, until);

	return end != NULL && end->time > attempt->ready ? end->attempt : NULL;
}

static const struct period_attempt *
tied_to(struct timeline *line, const struct period_attempt *attempt, const void *key)
{
	const struct period_attempt *last = last_to_end(line, attempt, key, attempt->started);

	return last != NULL && last->finished >= attempt->started - NEEDS_PROMPT ? last : NULL;
}

/* A runner of its class came free well before it started, and nothing took that runner. */
static bool
was_passed_over(struct timeline *line, const struct period_attempt *attempt)
{
	const struct period_attempt *freed =
	    last_to_end(line, attempt, attempt->runner_class, attempt->started - 2 * NEEDS_PROMPT);

	if (freed == NULL)
		return false;

	const struct event *start =
	    last_event(line, attempt, ANY_START, freed->finished + NEEDS_PROMPT);

	return start == NULL || start->time < freed->finished;
}

/* The other attempt that ended last before this one started, if it ended just before. */
static const struct period_attempt *
tied_to_any(struct timeline *line, const struct period_attempt *attempt)
{
	const struct period_attempt *all = attempt->pipeline->attempts, *last = NULL;
	size_t end;

	if (line->ranked != attempt->pipeline) {
		line->ranked = attempt->pipeline;
		line->n_ends = 0;
		for (uint32_t i = 0; i < attempt->pipeline->n_attempts; i++)
			if (all[i].ran)
				PUSH(line->ends, line->n_ends, line->capacity,
				    ((struct ranking){-all[i].finished, i}));
		ranking_sort(line->ends, line->n_ends);
	}
	BISECT(end, line->n_ends, -line->ends[end].time <= attempt->started);
	end += end < line->n_ends && &all[line->ends[end].index] == attempt;
	if (end < line->n_ends)
		last = &all[line->ends[end].index];
	return last != NULL && last->finished > attempt->ready &&
		last->finished >= attempt->started - NEEDS_PROMPT
	    ? last
	    : NULL;
}

static void
vote(struct timeline *line, struct suspect *suspect, const struct period_attempt *attempt)
{
	const struct period_attempt *needed = tied_to_any(line, attempt);

	if (needed == NULL)
		return;
	if (suspect->lead == 0)
		suspect->needed = needed->job;
	suspect->lead += needed->job == suspect->needed ? 1 : -1;
	suspect->votes++;
}

static void
verify(struct timeline *line, struct suspect *suspect, const struct period_attempt *attempt)
{
	if (suspect->needed != NULL && tied_to(line, attempt, suspect->needed) != NULL) {
		suspect->tied++;
		suspect->passed_over += was_passed_over(line, attempt);
	}
}

static void
survey(const struct period *period, struct timeline *line, struct suspect *suspects,
    void (*visit)(struct timeline *, struct suspect *, const struct period_attempt *))
{
	for (size_t i = 0; i < period->n_jobs; i++)
		suspects[i].tries = 0;
	for (size_t p = 0; p < period->n_pipelines; p++) {
		for (uint32_t i = 0; i < period->pipelines[p]->n_attempts; i++) {
			const struct period_attempt *attempt = &period->pipelines[p]->attempts[i];
			struct suspect *suspect = &suspects[attempt->job->index];

			if (queued_long(attempt) && suspect->tries < NEEDS_TRIES_MOST) {
				suspect->tries++;
				visit(line, suspect, attempt);
			}
		}
	}
}

static void
restore_order(struct period_pipeline *pipeline)
{
	struct arena arena = {0};
	uint32_t count = pipeline->n_attempts, *places = ARENA_ARRAY(&arena, uint32_t, count);
	struct period_attempt *old = arena_copy(&arena, pipeline->attempts, count * sizeof(*old));
	struct ranking *sorted = ARENA_ARRAY(&arena, struct ranking, count);

	for (uint32_t i = 0; i < count; i++)
		sorted[i] = (struct ranking){old[i].ready, i};
	ranking_sort(sorted, count);
	for (uint32_t i = 0; i < count; i++)
		places[sorted[i].index] = i;
	for (uint32_t i = 0; i < count; i++) {
		struct period_attempt *attempt =
		    memcpy(&pipeline->attempts[i], &old[sorted[i].index], sizeof(*old));

		if (attempt->previous != PERIOD_NONE)
			attempt->previous = places[attempt->previous];
		if (attempt->next != PERIOD_NONE)
			attempt->next = places[attempt->next];
	}
	arena_free(&arena);
}

static bool
are_enough(const struct suspect *suspect, int ties)
{
	return suspect->tries >= NEEDS_TRIES_LEAST && ties >= NEEDS_TIED_SHARE * suspect->tries;
}

static bool
has_hidden_need(const struct suspect *suspect)
{
	return are_enough(suspect, suspect->tied) &&
	    suspect->passed_over >= NEEDS_PASSED_SHARE * suspect->tied;
}

void
hidden_needs_reveal(struct period *period)
{
	struct suspect *suspects = base_calloc(period->n_jobs, sizeof(*suspects));
	struct timeline line = {0};
	bool any = false;

	survey(period, &line, suspects, vote);
	for (struct suspect *each = suspects; each < suspects + period->n_jobs; each++) {
		if (!are_enough(each, each->votes))
			each->needed = NULL;
		any |= each->needed != NULL;
	}
	if (any)
		survey(period, &line, suspects, verify);
	for (size_t p = 0; p < period->n_pipelines && any; p++) {
		struct period_pipeline *pipeline = period->pipelines[p];
		bool moved = false;

		for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
			struct period_attempt *attempt = &pipeline->attempts[i];
			const struct suspect *suspect = &suspects[attempt->job->index];
			const struct period_attempt *needed =
			    has_hidden_need(suspect) && attempt->previous == PERIOD_NONE
			    ? last_to_end(&line, attempt, suspect->needed, attempt->started)
			    : NULL;

			if (needed != NULL) {
				attempt->ready = needed->finished;
				attempt->hidden_need = true;
				moved = true;
			}
		}
		if (moved)
			restore_order(pipeline);
	}
	free(line.events);
	free(line.ends);
	free(suspects);
}
