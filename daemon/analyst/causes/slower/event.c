#include "daemon/analyst/causes/slower/event.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/thresholds.h"

#define OTHERS_MAX 100

static bool
is_dated(const struct shift *shift)
{
	return shift->lane == 0 && !shift->change->creeps;
}

/* Caches come first, and then the shifts that are placed most precisely. */
static int
by_sureness(const void *a, const void *b)
{
	const struct shift *x = *(struct shift *const *)a, *y = *(struct shift *const *)b;

	if (is_dated(x) != is_dated(y))
		return ORDER(is_dated(y), is_dated(x));
	if ((x->track->kind == TRACK_CACHE) != (y->track->kind == TRACK_CACHE))
		return x->track->kind == TRACK_CACHE ? -1 : 1;
	if (x->until - x->after != y->until - y->after)
		return ORDER(x->until - x->after, y->until - y->after);
	if (x->track->job != y->track->job)
		return ORDER(x->track->job->index, y->track->job->index);
	return x->time != y->time ? ORDER(x->time, y->time) : ORDER(x->track->kind, y->track->kind);
}

/* The evidence (a loss) that a shift gives against the cause having come with this pipeline. */
static float
loss_at(const struct shift *shift, const struct period_pipeline *pipeline)
{
	/* Another workflow's run of the same push may be a moment older. */
	bool same = shift->track->job->family->series == pipeline->series;
	int64_t time = same || pipeline->push == NULL ? pipeline->created : pipeline->push->created;
	size_t place = track_index(shift->track, 0, time) - shift->change->first_place;

	return place < shift->change->n_places
	    ? LESSER(shift->change->losses[place], EVENT_VOTE_MOST)
	    : EVENT_VOTE_MOST;
}

/* The least evidence against two shifts having come with one pipeline. */
static double
loss_together(const struct shift *a, const struct shift *b)
{
	const struct change *change = a->change;
	double least = INFINITY;

	for (size_t i = 0; i < change->n_places; i++)
		if (change->losses[i] < EVENT_JOIN_LOSS)
			least = fmin(least,
			    change->losses[i] +
				loss_at(b, shift_pipeline(a, change->first_place + i)));
	return least;
}

static period_name
step_name(const struct shift *shift)
{
	return shift->step != NULL ? shift->step->name : NULL;
}

/*
 * On a ramp, each shard has its own best place for a step, by chance. Hits and misses show too
 * little of a short ramp to rule one out, so one cache's shifts only need to be close.
 */
static bool
may_share_ramp(const struct shift *a, const struct shift *b)
{
	bool one_cache = a->track->kind == TRACK_CACHE && a->track->name == b->track->name;

	return a->track->job->family == b->track->job->family && step_name(a) == step_name(b) &&
	    (one_cache || change_is_gradual(a->change) || change_is_gradual(b->change)) &&
	    track_index(a->track, 0, b->after) < a->change->latest + EVENT_RAMP_GAP_RUNS &&
	    track_index(a->track, 0, b->until) + EVENT_RAMP_GAP_RUNS > a->change->earliest;
}

/* How badly a shift fits an event; INFINITY if it has another cause. */
static double
misfit(const struct shift_event *event, const struct shift *shift)
{
	const struct shift *surest = event->shifts[0];
	bool same_job = false;

	if (surest->worse != shift->worse || shift->after > surest->end ||
	    shift->until < surest->start)
		return INFINITY;
	for (size_t i = 0; i < event->n_shifts; i++) {
		if (event->shifts[i]->track == shift->track)
			return INFINITY;
		same_job |= event->shifts[i]->track->job == shift->track->job;
	}

	bool related = same_job || surest->track->job->family == shift->track->job->family;
	int64_t leeway = shift->lane == 0 ? 0 : related ? EVENT_FAMILY_APART_MS : EVENT_APART_MS;
	bool meets = shift->after < surest->until + leeway && surest->after < shift->until + leeway;

	/* A change in a step that several jobs share need not have changed any other step. */
	if (surest->step != NULL && shift->step != NULL && step_name(surest) != step_name(shift) &&
	    (surest->is_common || shift->is_common))
		return INFINITY;
	/*
	 * A creep in one part and a jump in another have two causes. But a cache that fades slowly
	 * can look like a jump in the share of slow runs.
	 */
	if (surest->change->creeps != shift->change->creeps &&
	    step_name(surest) != step_name(shift) && !surest->change->in_share &&
	    !shift->change->in_share)
		return INFINITY;
	if (surest->change->creeps || shift->change->creeps)
		return meets && related ? EVENT_JOIN_LOSS : INFINITY;
	if (!is_dated(shift))
		return meets ? EVENT_JOIN_LOSS : INFINITY;

	double least = loss_together(surest, shift);

	if (least <= (related ? 2 * EVENT_JOIN_LOSS : EVENT_JOIN_LOSS))
		return least;
	/* A job's duration goes with its own cache, wherever on a ramp that was placed. */
	for (size_t i = 0; i < event->n_shifts; i++) {
		const struct shift *own = event->shifts[i];

		if (own->track->job == shift->track->job && own->track->kind == TRACK_CACHE &&
		    is_dated(own) && loss_together(own, shift) <= EVENT_JOIN_LOSS)
			return 2 * EVENT_JOIN_LOSS;
	}
	return may_share_ramp(surest, shift) ? 2 * EVENT_JOIN_LOSS : INFINITY;
}

/* A job's series measure the same runs, so only the one that comes first in an event counts. */
static bool
has_vote(const struct shift_event *event, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (event->shifts[i]->track->job == event->shifts[index]->track->job)
			return false;
	return is_dated(event->shifts[index]);
}

/* Whether a sample is the first under its job's new name, or on its new class of runners. */
static bool
is_edited_in(const struct shift *shift, size_t index)
{
	const struct period_attempt *run = track_attempt(shift->track, 0, index),
				    *previous = track_attempt(shift->track, 0, index - 1);

	return (run->runner_class == shift->class_after &&
		   previous->runner_class == shift->class_before) ||
	    (run->name == run->job->name && previous->name != run->name);
}

/*
 * Jobs that changed together add up their losses, which narrows a step down. If they disagree on
 * its place, that speaks for a ramp. A ramp is as wide however many jobs show it.
 */
static void
vote(struct change *joint, const struct shift_event *event)
{
	const struct shift *surest = event->shifts[0];
	float sums[CHANGE_PLACES] = {0}, gains[CHANGE_PLACES], least = INFINITY, votes = 0;
	double log_odds = log(RAMP_ODDS), plain = 0, with_edits = 0;

	for (size_t k = 0; k < event->n_shifts; k++) {
		if (!has_vote(event, k))
			continue;
		votes++;
		log_odds += fmin(fmax(log(event->shifts[k]->change->ramp_odds / RAMP_ODDS),
				     -EVENT_RAMP_VOTE_MOST),
		    EVENT_RAMP_VOTE_MOST);
		for (size_t i = 0; i < joint->n_places; i++)
			sums[i] += loss_at(
			    event->shifts[k], shift_pipeline(surest, joint->first_place + i));
	}
	for (size_t i = 0; i < joint->n_places; i++)
		least = LESSER(least, sums[i]);
	for (size_t i = 0; i < joint->n_places; i++) {
		gains[i] = is_edited_in(surest, joint->first_place + i) ? EVENT_RENAME_GAIN : 0;
		plain += expf(least - sums[i]);
		with_edits += expf(least - sums[i] + gains[i]);
	}
	log_odds += fmax(least - EVENT_DISSENT * (votes - 1), 0) - log(with_edits / plain);
	joint->ramp_odds = exp(log_odds);
	for (size_t i = 0; i < joint->n_places; i++)
		joint->losses[i] = sums[i] / (change_is_gradual(joint) ? votes : 1) - gains[i];
}

static void
place(struct shift_event *event)
{
	const struct shift *surest = event->shifts[0];
	struct change joint = *surest->change;

	event->first = shift_pipeline(surest, joint.at);
	event->doubt = joint.doubt;
	if (!is_dated(surest))
		return;
	vote(&joint, event);
	change_locate(&joint);
	event->first = shift_pipeline(surest, joint.at);
	event->doubt = joint.doubt;
	event->blame =
	    finding_blame_of(surest->track->period, surest->track->lanes[0].samples.items, &joint);
}

static void
add_if_changed(
    struct arena *arena, struct shift_event *event, struct track *track, double false_alarm)
{
	/* A step that was found by itself measures the change better than its job does. */
	for (size_t i = 0; i < event->n_shifts; i++) {
		const struct track *known = event->shifts[i]->track;

		if (known == track || (known->kind == TRACK_STEP && known->duration == track))
			return;
	}

	struct shift *shift = shift_confirm(arena, track, event, false_alarm);

	if (shift != NULL)
		ARENA_PUSH(arena, event->shifts, event->n_shifts, shift);
}

/* Once the time is known, less evidence shows that another job or cache changed with it. */
static void
add_others(struct arena *arena, struct shift_event *event, struct track *const *tracks)
{
	const struct period_family *own = event->shifts[0]->track->job->family;
	const struct period_series *series = own->series;
	size_t n_jobs = 0;
	bool is_wide = false;

	for (size_t i = 0; i < event->n_shifts; i++)
		is_wide |= event->shifts[i]->track->job->family != own;
	for (size_t i = 0; is_wide && i < series->n_families; i++)
		n_jobs += series->families[i]->n_jobs;
	for (size_t i = 0; i < LESSER(own->n_jobs, OTHERS_MAX); i++)
		add_if_changed(arena, event, tracks[own->jobs[i]->index],
		    EVENT_FAMILY_ALARM / (double)own->n_jobs);
	for (size_t i = 0; is_wide && n_jobs <= OTHERS_MAX && i < series->n_families; i++)
		for (size_t k = 0; k < series->families[i]->n_jobs; k++)
			add_if_changed(arena, event, tracks[series->families[i]->jobs[k]->index],
			    EVENT_OTHER_ALARM / (double)n_jobs);
	for (size_t i = 0, count = event->n_shifts; i < count; i++) {
		struct track *track = event->shifts[i]->track;

		if (track->kind == TRACK_CACHE)
			add_if_changed(arena, event, tracks[track->job->index], EVENT_FAMILY_ALARM);
		for (struct track *part = track->next;
		     track->kind == TRACK_DURATION && part != NULL; part = part->next)
			if (part->kind == TRACK_CACHE)
				add_if_changed(
				    arena, event, part, EVENT_OTHER_ALARM / (double)count / 10);
	}
}

/* A step that changed in several families has likely changed in every workflow that runs it. */
static void
add_common_step(struct arena *arena, struct shift_event *event, struct track *const *tracks)
{
	const struct shift *surest = event->shifts[0];
	const struct period *period = surest->track->period;

	for (size_t i = 0; surest->is_common && i < period->n_jobs; i++)
		for (struct track *step = tracks[i]->next; step != NULL; step = step->next)
			if (step->kind == TRACK_STEP && step->name == surest->step->name &&
			    step->job->family->series->branch == event->first->series->branch)
				add_if_changed(arena, event, step, EVENT_FAMILY_ALARM);
}

/* A cache's coarse samples may hide a recovery that its job's duration shows. */
static void
bound_by_duration(const struct shift_event *event, const struct shift *cache)
{
	for (size_t i = 0; i < event->n_shifts; i++) {
		const struct shift *timed = event->shifts[i];

		if (timed->track->kind != TRACK_DURATION ||
		    timed->track->job != cache->track->job || timed->lane != cache->lane ||
		    timed->end >= cache->end)
			continue;
		struct samples runs =
		    track_between(cache->track, cache->lane, cache->time, timed->end);

		if (runs.count > 0)
			cache->change->after = sample_rate(runs.items, runs.count);
	}
}

/* A common step may have changed outside the project, but a move to other runners has not. */
static bool
is_new_class_beside_common_step(const struct shift *move, const struct shift *other)
{
	return move->class_after != NULL && !move->is_common && other->is_common;
}

static bool
have_one_commit(const struct shift_event *a, const struct shift_event *b)
{
	const struct shift *x = a->shifts[0], *y = b->shifts[0];

	return a->blame.bad != NULL && b->blame.bad != NULL && a->first->sha == b->first->sha &&
	    x->worse == y->worse && x->track != y->track &&
	    !is_new_class_beside_common_step(x, y) && !is_new_class_beside_common_step(y, x);
}

static bool
is_same_step_elsewhere(const struct shift *a, const struct shift *b)
{
	return a->step != NULL && b->step != NULL && a->step->name == b->step->name &&
	    a->worse == b->worse && a->track->job->family != b->track->job->family &&
	    a->after < b->until && b->after < a->until;
}

size_t
event_gather(struct arena *arena, struct shift_event **result, struct shift **shifts, size_t count,
    struct track *const *tracks)
{
	struct shift_event *events = *result = ARENA_ARRAY(arena, struct shift_event, count);
	size_t n_events = 0, kept = 0;

	SORT(shifts, count, by_sureness);
	for (size_t i = 0; i < count; i++)
		for (size_t k = 0; k < count && !shifts[i]->is_common; k++)
			shifts[i]->is_common = is_same_step_elsewhere(shifts[i], shifts[k]);
	for (size_t i = 0; i < count; i++) {
		struct shift_event *best = NULL;
		double least = INFINITY;

		for (struct shift_event *each = events; each < events + n_events; each++) {
			double loss = misfit(each, shifts[i]);

			if (loss < least) {
				least = loss;
				best = each;
			}
		}
		if (best == NULL)
			best = &events[n_events++];
		ARENA_PUSH(arena, best->shifts, best->n_shifts, shifts[i]);
	}
	for (struct shift_event *event = events; event < events + n_events; event++) {
		struct shift_event *same = events;

		place(event);
		while (same < events + kept && !have_one_commit(same, event))
			same++;
		if (same == events + kept)
			events[kept++] = *event;
		else
			for (size_t i = 0; i < event->n_shifts; i++)
				ARENA_PUSH(arena, same->shifts, same->n_shifts, event->shifts[i]);
	}
	for (struct shift_event *event = events; event < events + kept; event++) {
		if (event->shifts[0]->change->creeps)
			continue;
		add_common_step(arena, event, tracks);
		add_others(arena, event, tracks);
		for (size_t i = 0; i < event->n_shifts; i++)
			if (event->shifts[i]->track->kind == TRACK_CACHE)
				bound_by_duration(event, event->shifts[i]);
	}
	return kept;
}
