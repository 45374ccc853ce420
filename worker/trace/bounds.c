#include "worker/trace/bounds.h"

#include "common/base.h"

/* How long a run may outlast its last job, if all of its jobs are listed with it. */
#define TAIL_LISTED (300 * NS_PER_S)
/*
 * If they are not, one may not have been reported. This is the longest that a hosted job may run.
 */
#define TAIL_UNLISTED (6 * 3600 * NS_PER_S)

/* When the last job of the event's round ended: 0 if none is known, INT64_MAX if one has not. */
static int64_t
last_end(const struct plan *plan)
{
	uint32_t round = plan->event->pipeline->round;
	int64_t last = 0;

	for (size_t i = 0; i < plan->n_entries; i++) {
		const struct plan_entry *entry = &plan->entries[i];
		const Attempt *attempt = entry->attempt;

		if (plan->event->source == SOURCE__API
			? entry->report == NULL
			: attempt->run != 0 || (attempt->round != 0 && attempt->round != round))
			continue;
		if (attempt->finished == 0 && attempt->result != RESULT__SKIP)
			return INT64_MAX;
		last = GREATER(last, attempt->finished);
	}
	return last;
}

void
bounds_limit_stop(struct plan *plan)
{
	const Pipeline *pipeline = plan->event->pipeline;
	bool listed = plan->event->source == SOURCE__API;

	if (plan->stop == 0 || !pipeline->finished_drifts)
		return;
	int64_t last = last_end(plan),
		end = GREATER(last, GREATER(pipeline->created, pipeline->restarted));

	/*
	 * A stop event may arrive before all of its jobs' events. A run with no jobs may have
	 * waited for its turn.
	 */
	if (last == 0 && !listed)
		return;
	if (plan->stop - end > (listed && last != 0 ? TAIL_LISTED : TAIL_UNLISTED))
		plan->stop = end;
}

void
bounds_limit_attempts(struct plan *plan)
{
	const History *history = plan->history;

	for (size_t i = 0; i < plan->n_fresh; i++) {
		Attempt *attempt = plan->fresh[i]->attempt;
		/* A run that is no round takes its start from its attempts. */
		int64_t start = attempt->round != 0 ? plan_run_of(history, attempt)->start
						    : history->pipeline->created;

		if (attempt->result == RESULT__CANCELLATION && attempt->finished < start) {
			attempt->started = 0;
			attempt->queued = -1;
			attempt->n_steps = 0;
		}
		if (attempt->started != 0)
			continue;
		attempt->finished = GREATER(attempt->finished, start);
		if (attempt->enqueued != 0)
			attempt->enqueued = GREATER(attempt->enqueued, start);
		/* An attempt that is canceled as it is created was never in the queue. */
		if (attempt->enqueued >= attempt->finished && !model_result_failed(attempt->result))
			attempt->enqueued = 0;
	}
}
