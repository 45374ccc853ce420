#include "daemon/analyst/causes/slower/track.h"

#include "common/base.h"
#include "common/model.h"
#include "common/system.h"
#include "daemon/analyst/stats/thresholds.h"

#define TRACKS_MAX 64 /* of one job, whose steps' names may differ in every run */

static const char OTHER_ORIGIN[] = "the other origin";

bool
track_is_script(const struct track *track)
{
	const char *script = system_of(track->period->project.system)->script_step;

	return track->kind == TRACK_STEP && script != NULL && model_same(track->name, script);
}

bool
track_is_gone(const struct track *track)
{
	const struct samples *own = &track->lanes[0].samples,
			     *all = &track->duration->lanes[0].samples;

	return track->kind == TRACK_STEP && own->count > 0 && all->count >= SHIFT_STEP_GONE_RUNS &&
	    own->items[own->count - 1].at < all->items[all->count - SHIFT_STEP_GONE_RUNS].at;
}

bool
track_counts(const struct period_attempt *attempt)
{
	return attempt->result == RESULT__SUCCESS && attempt->ran && !attempt->trigger;
}

/* NULL for lane 0. */
static period_name
label_of(const struct track *track, const struct period_pipeline *pipeline)
{
	if (!pipeline->on_default)
		return pipeline->branch;
	return (pipeline->origin == RUN_ORIGIN__SCHEDULE) == track->duration->follows_schedule
	    ? NULL
	    : OTHER_ORIGIN;
}

/* Pushes place a commit more closely, if there are enough of them to search. */
static bool
is_mostly_scheduled(const struct period_job *job)
{
	size_t runs[2] = {0};

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_pipeline *pipeline = job->attempts[i]->pipeline;

		runs[pipeline->origin == RUN_ORIGIN__SCHEDULE] +=
		    pipeline->on_default && track_counts(job->attempts[i]);
	}
	return runs[0] < LESSER(runs[1], CHANGE_RUNS_LEAST);
}

size_t
track_lane_of(const struct track *track, const struct period_pipeline *pipeline)
{
	const period_name *labels = track->duration->labels;
	period_name label = label_of(track, pipeline);
	size_t lane = 1;

	if (label == NULL)
		return 0;
	while (lane + 1 < TRACK_LANES && labels[lane] != NULL && labels[lane] != label)
		lane++;
	return lane;
}

static float
value_of(const struct period_step *step)
{
	float lookups = (float)step->hits + (float)step->misses;

	return !step->is_cache ? step->seconds : lookups > 0 ? (float)step->hits / lookups : -1;
}

static bool
is_of(const struct track *track, const struct period_step *step)
{
	return track->name == step->name && step->is_cache == (track->kind == TRACK_CACHE);
}

static float
part_value(const struct track *track, const struct period_attempt *attempt)
{
	for (uint32_t i = 0; i < attempt->n_steps; i++)
		if (is_of(track, &attempt->steps[i]))
			return value_of(&attempt->steps[i]);
	return -1;
}

static float
rest_value(const struct track *rest, const struct period_attempt *attempt)
{
	float seconds = period_ran(attempt);

	for (const struct track *step = rest->next; step != NULL; step = step->next) {
		float own = step->is_apart ? part_value(step, attempt) : 0;

		if (own < 0)
			return -1;
		seconds -= own;
	}
	return GREATER(seconds, 0);
}

float
track_value(const struct track *track, const struct period_attempt *attempt)
{
	if (track->kind != TRACK_DURATION)
		return part_value(track, attempt);
	return track_is_rest(track) ? rest_value(track, attempt) : period_ran(attempt);
}

/*
 * Steps keep their order, so the search starts after the previous step's track. NULL if too many.
 */
static struct track *
track_for(struct arena *arena, struct track *previous, const struct period_step *step)
{
	struct track *last = previous->duration;
	size_t count = 0;

	if (previous->next != NULL && is_of(previous->next, step))
		return previous->next;
	for (; last->next != NULL; last = last->next, count++)
		if (is_of(last->next, step))
			return last->next;
	if (count == TRACKS_MAX)
		return NULL;
	last->next = ARENA_ARRAY(arena, struct track, 1);
	*last->next = (struct track){last->period, last->job,
	    step->is_cache ? TRACK_CACHE : TRACK_STEP, step->name, last->duration};
	return last->next;
}

static void
add(struct arena *arena, struct samples *samples, struct sample sample)
{
	if (sample.value >= 0 &&
	    (samples->count == 0 || samples->items[samples->count - 1].at != sample.at))
		ARENA_PUSH(arena, samples->items, samples->count, sample);
}

struct track *
track_gather(struct arena *arena, const struct period *period, const struct period_job *job)
{
	struct track *first = ARENA_ARRAY(arena, struct track, 1);

	*first = (struct track){period, job, TRACK_DURATION, .duration = first,
	    .follows_schedule = is_mostly_scheduled(job)};
	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];
		bool passed = track_counts(attempt);

		if (!passed && attempt->n_steps == 0)
			continue;

		size_t lane = track_lane_of(first, attempt->pipeline);
		uint32_t at = attempt->pipeline->index;
		struct track *track = first;

		first->labels[lane] =
		    lane == 0 ? attempt->pipeline->ref : label_of(first, attempt->pipeline);
		if (passed)
			add(arena, &first->lanes[lane].samples,
			    (struct sample){at, period_ran(attempt), 1});
		for (uint32_t k = 0; k < attempt->n_steps; k++) {
			const struct period_step *step = &attempt->steps[k];
			struct track *own = track_for(arena, track, step);
			float weight = step->is_cache ? (float)step->hits + (float)step->misses : 1;

			/* A failure cuts a duration short, but not a cache lookup. */
			if (own != NULL && (passed || step->is_cache))
				add(arena, &(track = own)->lanes[lane].samples,
				    (struct sample){at, value_of(step), weight});
		}
	}
	return first;
}

struct track *
track_rest(struct arena *arena, const struct track *duration)
{
	const struct period_job *job = duration->job;
	struct track *rest = ARENA_ARRAY(arena, struct track, 1);

	*rest = (struct track){duration->period, job, TRACK_DURATION,
	    .duration = duration->duration, .next = duration->next};
	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];

		if (track_counts(attempt))
			add(arena, &rest->lanes[track_lane_of(rest, attempt->pipeline)].samples,
			    (struct sample){
				attempt->pipeline->index, rest_value(rest, attempt), 1});
	}
	return rest;
}

size_t
track_index(const struct track *track, size_t lane, int64_t time)
{
	size_t i;

	BISECT(
	    i, track->lanes[lane].samples.count, track_pipeline(track, lane, i)->created >= time);
	return i;
}

struct samples
track_between(const struct track *track, size_t lane, int64_t from, int64_t until)
{
	size_t start = track_index(track, lane, from), end = track_index(track, lane, until);

	return start < end ? (struct samples){track->lanes[lane].samples.items + start, end - start}
			   : (struct samples){0};
}

const struct period_attempt *
track_attempt(const struct track *track, size_t lane, size_t index)
{
	const struct period_job *job = track->job;
	uint32_t at = track->lanes[lane].samples.items[index].at;
	size_t i;

	BISECT(i, job->n_attempts, job->attempts[i]->pipeline->index >= at);
	return job->attempts[i];
}
