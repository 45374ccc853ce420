#include "daemon/analyst/causes/slower/track.h"

#include "common/base.h"
#include "common/model.h"
#include "common/system.h"
#include "daemon/analyst/stats/thresholds.h"

#define TRACKS_MAX 64 /* of one job, whose steps' names may differ in every run */

static const char ASIDE[] = "aside";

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

	if (track->kind != TRACK_STEP || own->count == 0)
		return false;

	size_t first, end;

	BISECT(first, all->count, all->items[first].at >= own->items[0].at);
	BISECT(end, all->count, all->items[end].at > own->items[own->count - 1].at);
	/* Some steps have always been in only some of the runs. */
	return (all->count - end) * own->count >= SHIFT_STEP_GONE_RUNS * (end - first);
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
	enum track_split own =
	    pipeline->origin == RUN_ORIGIN__SCHEDULE ? TRACK_SCHEDULES_ASIDE : TRACK_PUSHES_ASIDE;

	if (!pipeline->on_default)
		return pipeline->branch;
	return track->duration->split == own ? ASIDE : NULL;
}

/*
 * Each scheduled run is compared with the push just before it. Pushes place a commit more closely,
 * so they keep lane 0 unless they are too few to search.
 */
static enum track_split
split_of(const struct period_job *job)
{
	size_t pushes = 0, schedules = 0, pairs = 0, longer = 0, shorter = 0;
	double push = -1;

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];
		bool is_scheduled = attempt->pipeline->origin == RUN_ORIGIN__SCHEDULE;
		double seconds = period_ran(attempt);

		if (!attempt->pipeline->on_default || !track_counts(attempt))
			continue;
		if (is_scheduled && push >= 0) {
			pairs++;
			longer += seconds > LEVEL_DURATION_FACTOR * push;
			shorter += push > LEVEL_DURATION_FACTOR * seconds;
		}
		++*(is_scheduled ? &schedules : &pushes);
		push = is_scheduled ? -1 : seconds;
	}
	if (pairs < SHIFT_SCHEDULE_PAIRS_LEAST || 2 * GREATER(longer, shorter) <= pairs)
		return TRACK_UNSPLIT;
	return pushes < LESSER(schedules, CHANGE_RUNS_LEAST) ? TRACK_PUSHES_ASIDE
							     : TRACK_SCHEDULES_ASIDE;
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
		float own = step->is_subtracted ? part_value(step, attempt) : 0;

		seconds -= own >= 0 ? own : step->first_level;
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

	*first =
	    (struct track){period, job, TRACK_DURATION, .duration = first, .split = split_of(job)};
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

void
track_subtract(struct track *step)
{
	const struct samples *runs = &step->lanes[0].samples;

	step->is_subtracted = true;
	step->first_level = (float)sample_median(runs->items, LESSER(runs->count, LEVEL_FEW_RUNS));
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
