#include "daemon/analyst/live/delays.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/history/replay.h"

#define WEIGHED_MAX 100 /* each costs a replay */

/* A phrase takes the job's name, and then the detail. */
static const struct {
	char *name;
	const char *phrase;
} causes[] = {
    [DELAY_QUEUE] = {"queue", "`%s` waiting for a runner"},
    [DELAY_PAUSE] = {"pause", "a pause before `%s` was queued"},
    [DELAY_RETRY] = {"retry", "retrying `%s`"},
    [DELAY_NEW_JOB] = {"new_job", "the new job `%s`"},
    [DELAY_SLOWER_JOB] = {"slower_job", "`%s` running slower"},
    [DELAY_SLOWER_STEP] = {"slower_step", "`%s` running slower in its step `%s`"},
    [DELAY_CACHE_MISS] = {"cache_miss", "`%s` missing its cache `%s`"},
};

static void
undo(struct replay *replay, const struct delay *delay)
{
	const struct period_attempt *attempt = delay->last;

	if (delay->cause == DELAY_PAUSE)
		replay_advance(replay, period_first_try(attempt), (float)delay->seconds);
	else if (delay->cause == DELAY_QUEUE)
		replay_shorten(replay, attempt, (float)delay->seconds, 0);
	else if (delay->cause != DELAY_RETRY)
		replay_shorten(replay, attempt, 0, (float)delay->seconds);
	while (delay->cause == DELAY_RETRY && attempt->previous != PERIOD_NONE)
		replay_remove(replay, attempt = &attempt->pipeline->attempts[attempt->previous]);
}

static double
saving_without(struct replay *replay, const struct period_pipeline *pipeline,
    const struct delay *delays, size_t count, size_t kept)
{
	for (size_t i = 0; i < count; i++)
		if (i != kept)
			undo(replay, &delays[i]);
	return replay_saving(replay, pipeline);
}

static int
by_critical_then_size(const void *a, const void *b)
{
	const struct delay *x = a, *y = b;

	return x->job->critical != y->job->critical ? ORDER(y->job->critical, x->job->critical)
						    : ORDER(y->seconds, x->seconds);
}

static int
by_share(const void *a, const void *b)
{
	return ORDER(((const struct delay *)b)->share, ((const struct delay *)a)->share);
}

/*
 * The total is the wait that a replay without any delay saves. It is split by what each delay would
 * have added alone, so a slow job that another only just hides gets a share. What the delays add
 * only in combination is split by size among those on the critical path.
 */
void
delays_weigh(const struct period_pipeline *pipeline, struct delay *delays, size_t count)
{
	struct replay replay = {0};
	double total = fmax(saving_without(&replay, pipeline, delays, count, count), 0);
	double alone = 0, unshared = 0;
	size_t weighed = 0;

	SORT(delays, count, by_critical_then_size);
	for (; weighed < LESSER(count, WEIGHED_MAX); weighed++) {
		struct delay *delay = &delays[weighed];

		delay->share =
		    fmax(total - saving_without(&replay, pipeline, delays, count, weighed), 0);
		alone += delay->share;
		unshared += delay->job->critical ? fmax(delay->seconds - delay->share, 0) : 0;
	}
	for (struct delay *delay = delays; delay < delays + weighed; delay++) {
		if (alone > total)
			delay->share *= total / alone;
		else if (unshared > 0 && delay->job->critical)
			delay->share += fmax(delay->seconds - delay->share, 0) *
			    fmin((total - alone) / unshared, 1);
	}
	replay_free(&replay);
}

/* A push loses only the part of a pipeline's delay that extends past its other pipelines. */
static void
share_among_pipelines(struct arena *arena, const Shown *shown, struct delays *delays)
{
	double *added = ARENA_ARRAY(arena, double, shown->n_pipelines),
	       *beyond = ARENA_ARRAY(arena, double, shown->n_pipelines);
	double undelayed = 0, most = 0, sum = 0;

	for (size_t i = 0; i < delays->count; i++)
		added[delays->items[i].job->pipeline] += delays->items[i].share;
	for (size_t i = 0; i < shown->n_pipelines; i++) {
		const ShownPipeline *own = shown->pipelines[i];

		beyond[i] = own->decides ? own->offset + own->wait_seconds : 0;
		undelayed = fmax(undelayed, beyond[i] - added[i]);
	}
	for (size_t i = 0; i < shown->n_pipelines; i++) {
		beyond[i] = fmax(beyond[i] - undelayed, 0);
		most = fmax(most, beyond[i]);
		sum += beyond[i];
	}
	for (struct delay *delay = delays->items; delay < delays->items + delays->count; delay++) {
		uint32_t own = delay->job->pipeline;

		if (delay->share > 0)
			delay->share *= sum > 0 ? beyond[own] / added[own] * most / sum : 0;
	}
}

void
delays_settle(struct arena *arena, Shown *shown, struct delays *delays)
{
	if (delays->count == 0)
		return;
	if (shown->n_pipelines > 1)
		share_among_pipelines(arena, shown, delays);
	SORT(delays->items, delays->count, by_share);
	for (size_t i = 0; i < delays->count && delays->items[i].share >= 0.5; i++) {
		const struct delay *delay = &delays->items[i];

		if (delay->job->added_seconds == 0)
			delay->job->cause = causes[delay->cause].name;
		delay->job->added_seconds += delay->share;
	}
}

const char *
delays_phrase(struct arena *arena, const struct delay *delay)
{
	return arena_printf(arena, causes[delay->cause].phrase, delay->job->job, delay->detail);
}
