#include "daemon/analyst/history/replay.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"

void
replay_advance(struct replay *replay, const struct period_attempt *attempt, float sooner)
{
	replay_add(replay, (struct replay_edit){attempt, .sooner = sooner});
}

void
replay_remove(struct replay *replay, const struct period_attempt *attempt)
{
	replay_add(replay, (struct replay_edit){attempt, .vanishes = true});
}

/*
 * With one retry, the failed attempt takes the retry's run time. With several, removing it has the
 * same effect.
 */
void
replay_pass_at_once(struct replay *replay, const struct period_attempt *failed)
{
	const struct period_attempt *all = failed->pipeline->attempts;

	if (failed->next == PERIOD_NONE)
		return;
	if (failed->previous == PERIOD_NONE && all[failed->next].next == PERIOD_NONE) {
		replay_shorten(
		    replay, failed, 0, period_ran(failed) - period_ran(&all[failed->next]));
		replay_remove(replay, &all[failed->next]);
	} else {
		replay_remove(replay, failed);
	}
}

/* When each attempt would have ended; NULL if no edit is of this pipeline. */
static const float *
run(struct replay *replay, const struct period_pipeline *pipeline)
{
	size_t count = pipeline->n_attempts, first = count, skipped = 0;

	while (skipped < replay->n_edits && replay->edits[skipped].attempt->pipeline != pipeline)
		skipped++;
	if (skipped == replay->n_edits)
		return NULL;
	if (replay->scratch_size < 5 * count)
		replay->scratch = base_realloc(
		    replay->scratch, (replay->scratch_size = 5 * count) * sizeof(float));

	float *less_queue = memset(replay->scratch, 0, 4 * count * sizeof(float)),
	      *less_run = less_queue + count;
	float *vanishes = less_run + count, *sooner = vanishes + count, *finished = sooner + count;

	for (const struct replay_edit *each = replay->edits + skipped;
	     each < replay->edits + replay->n_edits; each++) {
		if (each->attempt->pipeline != pipeline)
			continue;

		size_t i = (size_t)(each->attempt - pipeline->attempts);

		less_queue[i] += each->less_queue;
		less_run[i] += each->less_run;
		vanishes[i] += each->vanishes;
		sooner[i] += each->sooner;
		first = LESSER(first, i);
	}
	for (size_t i = 0; i < count; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		float was = attempt->n_waits_for > 0 ? period_blocker(attempt)->finished : 0,
		      is = 0;

		finished[i] = attempt->finished;
		if (i >= first) {
			for (uint32_t k = 0; k < attempt->n_waits_for; k++)
				is = GREATER(is, finished[attempt->waits_for[k]]);
			/* The pause between what it waited for and its own turn stays as it was. */
			float started = is + (attempt->ready - was) - sooner[i] +
			    GREATER(period_queued(attempt) - less_queue[i], 0);

			finished[i] = vanishes[i] > 0
			    ? is
			    : GREATER(started, LESSER(attempt->started, 0)) +
				GREATER(period_ran(attempt) - less_run[i], 0);
		}
	}
	return finished;
}

double
replay_saving(struct replay *replay, const struct period_pipeline *pipeline)
{
	const float *finished = run(replay, pipeline);
	float end = finished != NULL ? 0 : pipeline->wait;

	for (uint32_t i = 0; finished != NULL && i < pipeline->n_attempts; i++)
		end = pipeline->attempts[i].job->ignored ? end : GREATER(end, finished[i]);
	replay->n_edits = 0;
	return pipeline->wait - end;
}

double
replay_push_saving(struct replay *replay, const struct period_push *push)
{
	bool matters = push != NULL && replay->n_edits > 0;

	for (size_t i = 0; matters && i < push->n_pipelines; i++)
		push_add_spans(&replay->spans, push->pipelines[i], run(replay, push->pipelines[i]));
	replay->n_edits = 0;
	return matters ? push->wait - push_wait(&replay->spans, push) : 0;
}

void
replay_free(struct replay *replay)
{
	free(replay->edits);
	free(replay->scratch);
	free(replay->spans.items);
	*replay = (struct replay){0};
}
