#include "daemon/analyst/causes/slower/shift.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/thresholds.h"

struct finder {
	struct arena *arena;
	struct shift **shifts;
	size_t count;
};

const struct period_pipeline *
shift_pipeline(const struct shift *shift, size_t index)
{
	return track_pipeline(shift->track, shift->lane, index);
}

static bool
rises(const struct change *change)
{
	return change->after > change->before;
}

/* Sets the times from the change. */
static void
date(struct shift *shift)
{
	const struct change *change = shift->change;

	shift->start = shift_pipeline(shift, change->start)->created;
	shift->time = shift_pipeline(shift, change->at)->created;
	shift->end = shift_pipeline(shift, change->end - 1)->created + 1;
	shift->after =
	    change->creeps ? shift->start : shift_pipeline(shift, change->earliest - 1)->created;
	shift->until = change->creeps ? shift->end : shift_pipeline(shift, change->latest)->created;
}

static struct shift
shift_of(struct track *track, size_t lane, struct change *change)
{
	struct shift shift = {track, lane, change, .over = INT64_MAX,
	    .worse = rises(change) != (track->kind == TRACK_CACHE)};

	date(&shift);
	return shift;
}

static struct shift *
keep(struct arena *arena, struct shift shift)
{
	struct track_lane *lane = &shift.track->lanes[shift.lane];

	shift.change = arena_copy(arena, shift.change, sizeof(*shift.change));
	ARENA_PUSH(arena, lane->changes, lane->n_changes, shift.change);
	return arena_copy(arena, &shift, sizeof(shift));
}

/* The branch that has two thirds of these runs, if one has. */
static period_name
chief_ref(const struct shift *shift, size_t start, size_t end)
{
	period_name chief = NULL;
	size_t lead = 0, count = 0;

	for (size_t i = start; i < end; i++) {
		period_name ref = shift_pipeline(shift, i)->ref;

		if (lead == 0)
			chief = ref;
		lead = ref == chief ? lead + 1 : lead - 1;
	}
	for (size_t i = start; i < end; i++)
		count += shift_pipeline(shift, i)->ref == chief;
	return 3 * count > 2 * (end - start) ? chief : NULL;
}

/* What one merge request does to a job is its author's affair. */
static bool
is_one_branch(const struct shift *shift)
{
	const struct change *change = shift->change;
	size_t middle = change->creeps ? (change->start + change->end) / 2 : change->at;

	return chief_ref(shift, change->start, middle) != chief_ref(shift, middle, change->end);
}

/* Keeps a hint clear of the lane's other sudden changes. False if one lies among its places. */
static bool
narrow(struct change_hint *hint, const struct track_lane *lane, size_t around)
{
	for (size_t i = 0; i < lane->n_changes; i++) {
		const struct change *other = lane->changes[i];

		if (other->creeps ? other->start <= around && around < other->end &&
			    rises(other) == hint->rises
				  : other->at == around)
			return false;
		if (!other->creeps && other->at < around)
			hint->start = GREATER(hint->start, other->at);
		else if (!other->creeps)
			hint->end = LESSER(hint->end, other->at);
	}
	hint->start = GREATER(hint->start, hint->first - LESSER(hint->first, SHIFT_CONFIRM_RUNS));
	hint->end = LESSER(hint->end, hint->last + SHIFT_CONFIRM_RUNS);
	return true;
}

/* The default branch's change most often comes just before other branches show it, seldom after. */
static void
weigh_with(struct shift *own, const struct shift *other)
{
	struct change *change = own->change;
	double masses[CHANGE_PLACES] = {0}, all = 0;

	for (size_t i = 0; i < other->change->n_places; i++) {
		size_t at = other->change->first_place + i;
		size_t first = track_index(own->track, 0, shift_pipeline(other, at - 1)->created),
		       last = track_index(own->track, 0, shift_pipeline(other, at)->created);
		double mass = expf(-other->change->losses[i]);

		all += mass;
		for (size_t k = GREATER(first, change->first_place);
		     k <= last && k < change->first_place + change->n_places; k++)
			masses[k - change->first_place] += mass / (double)(last - first + 1);
	}
	for (size_t i = 0; i < change->n_places; i++) {
		bool in_time =
		    shift_pipeline(own, change->first_place + i - 1)->created < other->until;

		change->losses[i] -= (float)log(masses[i] / all + (in_time ? 0.03 : 0.003));
	}
	change_locate(change);
	date(own);
}

static bool
follows(const struct shift *other, const struct shift *own)
{
	if (other->worse != own->worse)
		return false;
	if (own->change->creeps || other->change->creeps)
		return other->after < own->until && own->after < other->until;
	return other->until > own->after - SHIFT_EARLY_MS &&
	    other->after < own->until + SHIFT_SPREAD_MS &&
	    other->time < LESSER(own->over, own->end + SHIFT_EARLY_MS);
}

/* Whether a time is at a change's level before it (0), after it (1), or at neither (-1). */
static int
side_of(const struct change *change, float value)
{
	double way = log((value + 1) / (change->before + 1)) /
	    log((change->after + 1) / (change->before + 1));

	return way < -0.5 || way > 1.5 ? -1 : way >= 0.5;
}

/* Too few runs for a test of their own may still match the other lane's two levels, in order. */
static bool
match_levels(struct change *change, const struct shift *other, struct change_hint hint)
{
	const struct change *known = other->change;
	const struct sample *own = other->track->lanes[0].samples.items,
			    *runs = other->track->lanes[other->lane].samples.items;
	size_t at = hint.start;
	double strays[2] = {1, 1};

	if (other->track->kind == TRACK_CACHE || known->in_share)
		return false;
	while (at < hint.end && side_of(known, own[at].value) == 0)
		at++;
	if (at == hint.start || at >= hint.end || at < hint.first || at > hint.last)
		return false;
	for (size_t i = at; i < hint.end; i++)
		if (side_of(known, own[i].value) != 1)
			return false;
	for (size_t i = known->start; i < known->end; i++)
		strays[i >= known->at] += side_of(known, runs[i].value) == (i < known->at);

	/* The chance that they would, had the default branch stayed at either level. */
	double chance = pow(strays[0] / (double)(known->at - known->start + 1), hint.end - at) +
	    pow(strays[1] / (double)(known->end - known->at + 1), at - hint.start);

	*change = (struct change){false, hint.start, at, hint.end,
	    sample_rate(own + hint.start, at - hint.start), sample_rate(own + at, hint.end - at),
	    .first_place = at, .n_places = 1};
	change_bound(change);
	return chance <= SHIFT_CONFIRM_ALARM;
}

/* Looks on the default branch for what another lane has shown. */
static struct shift *
trace_back(struct arena *arena, const struct shift *other)
{
	struct track *track = other->track;
	struct change_hint hint = {track_index(track, 0, other->start),
	    track_index(track, 0, other->end), track_index(track, 0, other->after - SHIFT_TRACE_MS),
	    track_index(track, 0, other->until) + 1, rises(other->change)};
	struct change change;

	if (other->change->creeps ||
	    !narrow(&hint, &track->lanes[0], track_index(track, 0, other->time)))
		return NULL;
	if (!level_confirm(&change, track->period->times, &track->lanes[0].samples,
		track_subject(track), hint, SHIFT_CONFIRM_ALARM) &&
	    !match_levels(&change, other, hint))
		return NULL;

	struct shift own = shift_of(track, 0, &change);

	/* No commit caused what many branches showed while the default one still ran as before. */
	if (own.after > other->until + SHIFT_AHEAD_MS || own.until < other->after - SHIFT_SPREAD_MS)
		return NULL;
	own.over = other->over;
	return keep(arena, own);
}

static bool
undoes(const struct change *change, const struct change *earlier)
{
	return !change->creeps && !earlier->creeps && change->start == earlier->at &&
	    change_is_over(earlier, change->after);
}

/* It undoes the earlier one, and does little else. */
static bool
reverts(const struct change *change, const struct change *earlier)
{
	return undoes(change, earlier) &&
	    change_is_over(earlier, 2 * earlier->before - change->after);
}

/*
 * Takes in a change of another lane. The track's shifts so far begin at `first`. One that is no
 * news by itself can still help to place the default branch's.
 */
static void
add_other(struct finder *finder, size_t first, struct shift other, bool is_news)
{
	struct shift *own = NULL;

	for (size_t i = first; i < finder->count; i++) {
		struct shift *each = finder->shifts[i];

		if (each->lane != other.lane && follows(&other, each) &&
		    (own == NULL ||
			fabs((double)(each->time - other.time)) <
			    fabs((double)(own->time - other.time))))
			own = each;
	}
	if (own == NULL) {
		struct shift *kept = keep(finder->arena, other);

		if (!is_news || is_one_branch(&other))
			return;
		own = trace_back(finder->arena, &other);
		ARENA_PUSH(finder->arena, finder->shifts, finder->count, own != NULL ? own : kept);
	}
	if (own != NULL && own->lane == 0 && !own->change->creeps && !other.change->creeps &&
	    other.start < own->time)
		weigh_with(own, &other);
}

static bool
matters_to_job(const struct shift *step)
{
	struct samples runs =
	    track_between(step->track->duration, step->lane, step->start, step->end);

	return fabs(step->change->after - step->change->before) >=
	    fmax(SHIFT_STEP_SECONDS, SHIFT_STEP_SHARE * sample_rate(runs.items, runs.count));
}

static void
find_in_track(struct finder *finder, struct track *track, const struct shift_alarms *alarms)
{
	size_t first = finder->count;

	for (size_t lane = 0; lane < TRACK_LANES; lane++) {
		double alarm = (lane == 0 ? alarms->on_default : alarms->elsewhere)[track->kind];
		struct change changes[CHANGE_MAX];
		size_t count = alarm == 0
		    ? 0
		    : level_find(changes, track->period->times, &track->lanes[lane].samples,
			  track_subject(track), alarm);

		for (size_t i = 0; i < count; i++) {
			struct shift shift = shift_of(track, lane, &changes[i]);

			if (track->kind == TRACK_STEP && !matters_to_job(&shift))
				continue;
			if (lane == 0) {
				shift.reverts = i > 0 && reverts(&changes[i], &changes[i - 1]);
				ARENA_PUSH(finder->arena, finder->shifts, finder->count,
				    keep(finder->arena, shift));
				continue;
			}
			if (i + 1 < count && undoes(&changes[i + 1], &changes[i]))
				shift.over = shift_pipeline(&shift, changes[i + 1].at)->created;

			/* An episode is one story, and a few bad hours are none. */
			bool mends = !shift.worse && i > 0 && undoes(&changes[i], &changes[i - 1]);

			add_other(finder, first, shift,
			    !mends && shift.over - shift.time >= SHIFT_EPISODE_MS);
		}
	}
}

static double
size_of(const struct shift *shift)
{
	return fabs(shift->change->after - shift->change->before);
}

/* Whether a job's change is better told by its steps, since other changes lie in its way. */
static bool
is_blur(const struct shift *total, struct shift *const *parts, size_t count)
{
	double sum = 0;
	bool apart = false;

	for (size_t i = 0; i < count; i++) {
		const struct shift *step = parts[i];

		if (step->track->kind != TRACK_STEP || step->worse != total->worse ||
		    step->change->creeps || step->time <= total->start || step->time >= total->end)
			continue;
		sum += size_of(step);
		apart |= total->change->creeps || step->until < total->time ||
		    step->after >= total->time || step->start < total->start;
	}
	return apart && sum > SENTENCES_STEP_SHARE * size_of(total);
}

/* The step whose own change came with a shift, and is most of it. */
static period_name
step_of(const struct shift *shift, struct shift *const *parts, size_t count)
{
	if (shift->track->kind != TRACK_DURATION)
		return shift->track->kind == TRACK_STEP ? shift->track->name : NULL;
	for (size_t i = 0; i < count; i++)
		if (parts[i]->track->kind == TRACK_STEP && parts[i]->worse == shift->worse &&
		    parts[i]->after < shift->until && shift->after < parts[i]->until &&
		    size_of(parts[i]) > SENTENCES_STEP_SHARE * size_of(shift))
			return parts[i]->track->name;
	return NULL;
}

void
shift_find(struct arena *arena, struct track *first, const struct shift_alarms *alarms,
    struct shift ***shifts, size_t *count)
{
	struct finder finder = {arena};

	for (struct track *track = first; track != NULL; track = track->next)
		find_in_track(&finder, track, alarms);
	for (size_t i = 0; i < finder.count; i++)
		finder.shifts[i]->step = step_of(finder.shifts[i], finder.shifts, finder.count);
	for (size_t i = 0; i < finder.count; i++)
		if (finder.shifts[i]->track != first ||
		    !is_blur(finder.shifts[i], finder.shifts, finder.count))
			ARENA_PUSH(arena, *shifts, *count, finder.shifts[i]);
}

struct shift *
shift_confirm(
    struct arena *arena, struct track *track, const struct shift_event *event, double false_alarm)
{
	const struct shift *surest = event->shifts[0];
	size_t lane = track_lane_of(track, event->first),
	       at = track_index(track, lane, event->first->created);
	struct change_hint hint = {track_index(track, lane, surest->start),
	    track_index(track, lane, surest->end), at, at,
	    surest->worse != (track->kind == TRACK_CACHE)};
	struct change change;

	if (!narrow(&hint, &track->lanes[lane], at) ||
	    !level_confirm(&change, track->period->times, &track->lanes[lane].samples,
		track_subject(track), hint, false_alarm))
		return NULL;

	/* It may fit another time much better. */
	size_t place = at - change.first_place;

	if (place >= change.n_places || change.losses[place] > 2 * CHANGE_DOUBT_LOSS)
		return NULL;
	change.at = at;
	change_bound(&change);

	struct shift shift = shift_of(track, lane, &change);

	shift.over = surest->over;
	return keep(arena, shift);
}
