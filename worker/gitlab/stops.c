#include "worker/gitlab/stops.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/model.h"

#define GAP (5 * NS_PER_S) /* an automatic retry, or the next stage, follows sooner */
#define LONG_GAP (60 * NS_PER_S)
#define STOPS_MAX 100

/* The time in which an attempt kept its pipeline going. */
struct stretch {
	Attempt *attempt;
	int64_t start, end;
	bool is_retry;
	int64_t retried; /* when the next attempt's stretch starts */
};

static int
by_job(const void *a, const void *b)
{
	const Attempt *x = ((const struct stretch *)a)->attempt,
		      *y = ((const struct stretch *)b)->attempt;
	int order = strcmp(x->name, y->name);

	return order != 0 ? order : model_id_order(x->id, y->id);
}

static int
by_start(const void *a, const void *b)
{
	const struct stretch *x = a, *y = b;

	return x->start != y->start ? ORDER(x->start, y->start)
				    : model_id_order(x->attempt->id, y->attempt->id);
}

/* By their start. Attempts that have not begun to wait come last. */
static struct stretch *
stretches_of(struct arena *arena, const Event *event)
{
	struct stretch *all = ARENA_ARRAY(arena, struct stretch, event->n_attempts);

	for (size_t i = 0; i < event->n_attempts; i++) {
		Attempt *attempt = event->attempts[i];
		int64_t start =
		    attempt->enqueued != 0 ? attempt->enqueued : model_enqueued(attempt);

		all[i] = (struct stretch){attempt, start != 0 ? start : INT64_MAX,
		    attempt->finished != 0 ? attempt->finished : INT64_MAX, false, INT64_MAX};
	}
	qsort(all, event->n_attempts, sizeof(*all), by_job);
	for (size_t i = 1; i < event->n_attempts; i++) {
		all[i].is_retry = model_same(all[i].attempt->name, all[i - 1].attempt->name);
		if (all[i].is_retry)
			all[i - 1].retried = all[i].start;
	}
	qsort(all, event->n_attempts, sizeof(*all), by_start);
	return all;
}

/* Whether a person had to act to end the time in which nothing ran or was queued. */
static bool
follows_a_stop(const struct stretch *next, int64_t idle_since, bool knows_manual)
{
	const Attempt *attempt = next->attempt;
	int64_t gap = next->start - idle_since;

	if (gap < GAP)
		return false;
	/* A retry that was made earlier has waited for something else, such as a resource group. */
	if (next->is_retry)
		return attempt->created - idle_since >= GAP || attempt->manual;
	if (attempt->started == 0 && attempt->enqueued == 0) /* canceled while it was blocked */
		return gap >= LONG_GAP;
	return knows_manual ? attempt->manual
			    : gap >= LONG_GAP && (attempt->queued >= 0 || attempt->trigger);
}

static State
state_at(const struct stretch *all, size_t n_past, size_t count, int64_t stop)
{
	bool blocked = !all[n_past].is_retry && !all[n_past].attempt->allow_failure;
	State state = STATE__SUCCEEDED;

	for (size_t i = 0; i < count; i++) {
		const Attempt *attempt = all[i].attempt;

		if (attempt->allow_failure)
			continue;
		blocked |= attempt->state == STATE__MANUAL;
		if (i < n_past && all[i].retried > stop && state != STATE__FAILED &&
		    (attempt->state == STATE__FAILED || attempt->state == STATE__CANCELED))
			state = attempt->state;
	}
	return state == STATE__SUCCEEDED && blocked ? STATE__MANUAL : state;
}

Event **
stops_before(struct arena *arena, const Event *event, bool knows_manual, size_t *count)
{
	Event **stops = NULL;
	size_t n = event->n_attempts;

	*count = 0;
	if (n == 0)
		return NULL;
	const struct stretch *all = stretches_of(arena, event);
	Attempt **in_order = ARENA_ARRAY(arena, Attempt *, n);
	int64_t busy_until = 0;

	for (size_t i = 0; i < n && all[i].start != INT64_MAX && *count < STOPS_MAX; i++) {
		if (i > 0 && busy_until < all[i].start &&
		    follows_a_stop(&all[i], busy_until, knows_manual)) {
			Event *stop = arena_copy(arena, event, sizeof(*event));

			stop->pipeline = arena_copy(arena, event->pipeline, sizeof(Pipeline));
			stop->pipeline->state = state_at(all, i, n, busy_until);
			stop->pipeline->finished = busy_until;
			stop->attempts = in_order;
			stop->n_attempts = i;
			ARENA_PUSH(arena, stops, *count, stop);
		}
		in_order[i] = all[i].attempt;
		busy_until = GREATER(busy_until, all[i].end);
	}
	return stops;
}
