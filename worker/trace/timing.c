#include "worker/trace/timing.h"

#include <stdlib.h>

/* Times in whole seconds can put a job's entry into the queue before the end of what it needed. */
#define SLACK NS_PER_S
#define WIND_UP (10 * NS_PER_S) /* from the last job's end to its pipeline's */

struct interval {
	int64_t start, end;
};

static int
by_start(const void *a, const void *b)
{
	return ORDER(((const struct interval *)a)->start, ((const struct interval *)b)->start);
}

/* How much of the run its attempts cover, each from `from` to its end, with its children. */
static int64_t
covered(const struct plan *plan, struct plan_entry **ran, size_t count,
    int64_t (*from)(const Attempt *))
{
	struct interval *intervals =
	    ARENA_ARRAY(plan->arena, struct interval, count + plan->n_children + plan->n_reruns);
	int64_t reached = plan->run->start, total = 0;

	for (size_t i = 0; i < count; i++)
		intervals[i] = (struct interval){
		    from(ran[i]->attempt), LESSER(ran[i]->attempt->finished, plan->run->end)};
	for (size_t i = 0; i < plan->n_children; i++) {
		const Attempt *child = plan->children[i];

		/* A child's stop may be reported after its parent's, but not a whole run later. */
		if (child->finished != 0 || child->started >= plan->run->start)
			intervals[count++] = (struct interval){child->started,
			    child->finished != 0 ? LESSER(child->finished, plan->run->end)
						 : plan->run->end};
	}
	for (size_t i = 0; i < plan->n_reruns; i++)
		intervals[count++] = (struct interval){
		    plan->reruns[i]->started, LESSER(plan->reruns[i]->finished, plan->run->end)};
	qsort(intervals, count, sizeof(*intervals), by_start);
	for (size_t i = 0; i < count; i++) {
		total += GREATER(intervals[i].end - GREATER(intervals[i].start, reached), 0);
		reached = GREATER(reached, intervals[i].end);
	}
	return total;
}

/* Of attempts that end together, the one that took longest sorts last. */
static int
by_end(const void *a, const void *b)
{
	const Attempt *x = (*(struct plan_entry *const *)a)->attempt,
		      *y = (*(struct plan_entry *const *)b)->attempt;

	if (x->finished != y->finished)
		return ORDER(x->finished, y->finished);
	return model_enqueued(x) != model_enqueued(y) ? ORDER(model_enqueued(y), model_enqueued(x))
						      : model_id_order(x->id, y->id);
}

/* From the last to end, back through whichever ended last before each was queued. */
static void
mark_critical_path(struct plan_entry **ran, size_t count)
{
	const Attempt *later = NULL;

	qsort(ran, count, sizeof(struct plan_entry *), by_end);
	while (count-- > 0) {
		const Attempt *attempt = ran[count]->attempt;

		if (later == NULL ||
		    (attempt->finished < model_enqueued(later) + SLACK &&
			attempt->finished < model_began(later) + SLACK &&
			model_began(attempt) < model_began(later))) {
			ran[count]->critical = true;
			later = attempt;
		}
	}
}

/* A stop that lists no jobs races with the event of the job that ended it. */
static bool
lacks_last_job(const struct plan *plan)
{
	if (plan->event->n_attempts > 0 || !plan->history->pipeline->runs_once)
		return false;
	for (size_t i = 0; i < plan->n_fresh; i++)
		if (plan->fresh[i]->attempt->finished >= plan->run->end - WIND_UP)
			return false;
	return true;
}

static bool
knows_no_queue(struct plan_entry **ran, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ran[i]->attempt->queued >= 0 || ran[i]->attempt->started == 0 ||
		    ran[i]->attempt->trigger)
			return false;
	return count > 0;
}

struct timing
timing_analyse(struct plan *plan)
{
	struct plan_entry **ran = ARENA_ARRAY(plan->arena, struct plan_entry *, plan->n_fresh);
	size_t count = 0;

	if ((plan->run->jobs_unheard = plan->lacks_jobs || lacks_last_job(plan)))
		return (struct timing){0};
	for (size_t i = 0; i < plan->n_fresh; i++) {
		const Attempt *attempt = plan->fresh[i]->attempt;

		if (attempt->run == plan->number &&
		    (attempt->started != 0 || model_enqueued(attempt) < attempt->finished))
			ran[count++] = plan->fresh[i];
	}
	int64_t running = covered(plan, ran, count, model_began),
		busy = covered(plan, ran, count, model_enqueued);
	mark_critical_path(ran, count);
	return (struct timing){running, busy - running, plan->run->end - plan->run->start - busy,
	    knows_no_queue(ran, count)};
}
