#include "worker/trace/plan.h"

#include <string.h>

#include "common/base.h"
#include "worker/trace/ids.h"

int64_t
plan_second(int64_t ns)
{
	return ns / NS_PER_S;
}

bool
plan_waits(const Attempt *attempt)
{
	return attempt->finished != 0 && attempt->run == 0;
}

int64_t
plan_stop_time(const Event *event)
{
	const Pipeline *pipeline = event->pipeline;
	int64_t last_end = 0;

	if (model_result_of(pipeline->state) == RESULT__NONE)
		return 0;
	/*
	 * Blocking leaves finished_at as an earlier run set it, so the listed jobs' times are more
	 * accurate.
	 */
	if (pipeline->finished != 0 && (pipeline->state != STATE__MANUAL || event->n_attempts == 0))
		return GREATER(pipeline->finished, pipeline->created);
	for (size_t i = 0; i < event->n_attempts; i++) {
		const Attempt *attempt = event->attempts[i];

		last_end = GREATER(
		    last_end, attempt->finished != 0 ? attempt->finished : attempt->started);
	}
	return last_end != 0 ? GREATER(last_end, pipeline->created) : 0;
}

bool
plan_in_first_trace(const History *history, const Run *run)
{
	return memcmp(run->trace_id.data, history->runs[0]->trace_id.data, MODEL_TRACE_ID_SIZE) ==
	    0;
}

const Run *
plan_run_of(const History *history, const Attempt *attempt)
{
	const Run *run =
	    history
		->runs[attempt->run >= 1 && attempt->run <= history->n_runs ? attempt->run - 1 : 0];

	/* A child's first run is in the first trace, so its trigger must be too. */
	return attempt->trigger && !plan_in_first_trace(history, run) ? history->runs[0] : run;
}

History *
plan_read_history(struct arena *arena, ProtobufCBinaryData packed)
{
	History *history = arena_unpack(arena, &history__descriptor, packed.data, packed.len);
	bool valid = history != NULL && history->n_runs > 0 && history->pipeline != NULL &&
	    history->pipeline->project != NULL;

	for (size_t i = 0; valid && i < history->n_runs; i++)
		valid = history->runs[i]->trace_id.len == MODEL_TRACE_ID_SIZE &&
		    history->runs[i]->span_id.len == IDS_SPAN_SIZE;
	return valid ? history : NULL;
}

bool
plan_is_staged(const History *history, const Attempt *attempt)
{
	return attempt->run != 0 && !attempt->trigger && attempt->stage[0] != '\0' &&
	    plan_run_of(history, attempt)->stage_spans;
}
