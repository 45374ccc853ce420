#include "daemon/analyst/causes/slower/shift.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/thresholds.h"

const struct period_pipeline *
shift_pipeline(const struct shift *shift, size_t index)
{
	return track_pipeline(shift->track, shift->lane, index);
}

/* The class of the middle run, if most of these had it; else NULL. */
static period_name
chief_class(const struct shift *shift, size_t start, size_t end)
{
	period_name class =
	    track_attempt(shift->track, shift->lane, (start + end) / 2)->runner_class;
	size_t count = 0;

	for (size_t i = start; i < end; i++)
		count += track_attempt(shift->track, shift->lane, i)->runner_class == class;
	return 4 * count > 3 * (end - start) && class[0] != '\0' ? class : NULL;
}

/* The runs near a sudden change, up to the job's next change, since those show only this one. */
static struct samples
runs_beside(const struct track *track, const struct shift *shift, bool after)
{
	const struct change *change = shift->change;
	int64_t quarter = (shift->end - shift->start) / 4;

	if (change->creeps)
		return after
		    ? track_between(track, shift->lane, shift->end - quarter, shift->end)
		    : track_between(track, shift->lane, shift->start, shift->start + quarter);

	const struct track *job = track->duration;
	const struct track_lane *lane = &job->lanes[shift->lane];
	size_t first = change->at - LESSER(change->at - change->start, LEVEL_NEAR_RUNS),
	       end = LESSER(change->end, change->at + LEVEL_NEAR_RUNS);

	/* A change that is only a few runs away may be this one, misplaced. */
	for (size_t i = 0; i < lane->n_changes; i++) {
		size_t at = track_index(shift->track, shift->lane,
		    track_pipeline(job, shift->lane, lane->changes[i]->at)->created);

		if (!lane->changes[i]->creeps && at + ADDED_BASELINE_RUNS <= change->at)
			first = GREATER(first, at);
		if (!lane->changes[i]->creeps && at >= change->at + ADDED_BASELINE_RUNS)
			end = LESSER(end, at);
	}
	return after
	    ? track_between(
		  track, shift->lane, shift->time, shift_pipeline(shift, end - 1)->created + 1)
	    : track_between(track, shift->lane, shift_pipeline(shift, first)->created, shift->time);
}

double
shift_level(const struct track *track, const struct shift *shift, bool after)
{
	struct samples runs = runs_beside(track, shift, after);

	return shift->change->in_share ? sample_rate(runs.items, runs.count)
				       : sample_median(runs.items, runs.count);
}

static double
growth_of(const struct track *track, const struct shift *shift)
{
	return fmax(shift_level(track, shift, true), 0) - fmax(shift_level(track, shift, false), 0);
}

/* The step that holds more than half of a change in its job's duration, or NULL. */
static const struct track *
step_to_blame(const struct shift *shift)
{
	const struct track *blamed = NULL;
	double whole = growth_of(shift->track, shift), most = SHIFT_BLAMED_STEP_SHARE;

	for (const struct track *step = shift->track->next; step != NULL; step = step->next) {
		if (step->kind != TRACK_STEP || step->is_subtracted || whole == 0)
			continue;

		double share = growth_of(step, shift) / whole;

		if (share > SHIFT_BLAMED_STEP_MOST)
			continue;
		if (track_is_script(step))
			share *= SHIFT_SCRIPT_WEIGHT;
		if (share > most) {
			most = share;
			blamed = step;
		}
	}
	return blamed;
}

/* Sets the times, the classes and the step from the change. */
static void
describe(struct shift *shift)
{
	const struct change *change = shift->change;
	period_name before = chief_class(shift, change->start, change->at),
		    after = chief_class(shift, change->at, change->end);
	bool moved = before != NULL && after != NULL && before != after;

	shift->class_before = moved ? before : NULL;
	shift->class_after = moved ? after : NULL;
	shift->start = shift_pipeline(shift, change->start)->created;
	shift->time = shift_pipeline(shift, change->at)->created;
	shift->end = shift_pipeline(shift, change->end - 1)->created + 1;
	shift->after =
	    change->creeps ? shift->start : shift_pipeline(shift, change->earliest - 1)->created;
	shift->until = change->creeps ? shift->end : shift_pipeline(shift, change->latest)->created;
	if (shift->track->kind != TRACK_CACHE)
		shift->step =
		    shift->track->kind == TRACK_STEP ? shift->track : step_to_blame(shift);
}

static struct shift
shift_of(struct track *track, size_t lane, struct change *change)
{
	struct shift shift = {track, lane, change, .over = INT64_MAX,
	    .worse = change_rises(change) != (track->kind == TRACK_CACHE)};

	describe(&shift);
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

/* A change that only one merge request shows concerns only its author. */
static bool
is_one_branch(const struct shift *shift)
{
	const struct change *change = shift->change;
	size_t middle = change->creeps ? (change->start + change->end) / 2 : change->at;

	return chief_ref(shift, change->start, middle) != chief_ref(shift, middle, change->end);
}

/*
 * Keeps a hint clear of the lane's other sudden changes. False if one lies within its range of
 * candidates.
 */
static bool
narrow(struct change_hint *hint, const struct track_lane *lane, size_t around)
{
	for (size_t i = 0; i < lane->n_changes; i++) {
		const struct change *other = lane->changes[i];

		if (other->creeps ? other->start <= around && around < other->end &&
			    change_rises(other) == hint->rises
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

		change->losses[i] -= (float)log(
		    masses[i] / all + (in_time ? SHIFT_EARLIER_CHANCE : SHIFT_LATER_CHANCE));
	}
	change_locate(change);
	describe(own);
}

static bool
follows(const struct shift *other, const struct shift *own)
{
	if (other->worse != own->worse)
		return false;
	if (own->change->creeps || other->change->creeps)
		return other->after < own->until && own->after < other->until;

	/* Schedules and pushes of one branch have a commit at once. */
	int64_t spread = shift_pipeline(other, other->change->at)->on_default ? 0 : SHIFT_SPREAD_MS;

	return other->until > own->after - SHIFT_EARLY_MS && other->after < own->until + spread &&
	    other->time < LESSER(own->over, own->end + SHIFT_EARLY_MS);
}

/* Whether a duration is at the level before a change (0), after it (1), or at neither (-1). */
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

	/* The probability of such a match if the default branch had stayed at either level. */
	double chance = pow(strays[0] / (double)(known->at - known->start + 1), hint.end - at) +
	    pow(strays[1] / (double)(known->end - known->at + 1), at - hint.start);

	*change = (struct change){false, hint.start, at, hint.end,
	    sample_rate(own + hint.start, at - hint.start), sample_rate(own + at, hint.end - at),
	    .first_place = at, .n_places = 1};
	change_bound(change);
	return chance <= SHIFT_CONFIRM_ALARM;
}

/* Whether several branches had changed well before the first commit in `own`'s range was pushed. */
static bool
came_first(const struct shift *other, const struct shift *own)
{
	const struct period *period = own->track->period;
	const struct period_pipeline *good = shift_pipeline(own, own->change->earliest - 1),
				     *next = good;

	while (
	    next->index + 1 < period->n_pipelines && (!next->on_default || next->sha == good->sha))
		next = period->pipelines[next->index + 1];

	size_t first = other->change->latest,
	       end = LESSER(track_index(other->track, other->lane, next->created - SHIFT_AHEAD_MS),
		   other->change->end);

	return next->origin == RUN_ORIGIN__BRANCH && end >= first + CHANGE_RUNS_LEAST / 2 &&
	    chief_ref(other, first, end) == NULL;
}

/* Searches the default branch for a change that another lane has shown. */
static struct shift *
trace_back(struct arena *arena, const struct shift *other)
{
	struct track *track = other->track;
	struct change_hint hint = {track_index(track, 0, other->start),
	    track_index(track, 0, other->end), track_index(track, 0, other->after - SHIFT_TRACE_MS),
	    track_index(track, 0, other->until) + 1, change_rises(other->change)};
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
	if (own.after > other->until + SHIFT_AHEAD_MS ||
	    own.until < other->after - SHIFT_SPREAD_MS || came_first(other, &own))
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

/*
 * Adds a change from another lane. The track's shifts so far begin at `first`. A change that is not
 * a finding by itself can still help to date the default branch's change.
 */
static void
add_other(struct shift_list *found, size_t first, struct shift other, bool may_stand_alone)
{
	struct shift *own = NULL;

	for (size_t i = first; i < found->count; i++) {
		struct shift *each = found->items[i];

		if (each->lane != other.lane && follows(&other, each) &&
		    (own == NULL ||
			fabs((double)(each->time - other.time)) <
			    fabs((double)(own->time - other.time))))
			own = each;
	}
	if (own == NULL) {
		struct shift *kept = keep(found->arena, other);

		if (!may_stand_alone || is_one_branch(&other))
			return;
		own = trace_back(found->arena, &other);
		ARENA_PUSH(found->arena, found->items, found->count, own != NULL ? own : kept);
	}
	if (own != NULL && own->lane == 0 && !own->change->creeps && !other.change->creeps &&
	    other.start < own->time)
		weigh_with(own, &other);
}

/* Whether a track changed right at a hint's one candidate. */
static bool
changed_at(struct change *change, const struct track *track, size_t lane, struct change_hint hint,
    double false_alarm)
{
	if (!narrow(&hint, &track->lanes[lane], hint.first) ||
	    !level_confirm(change, track->period->times, &track->lanes[lane].samples,
		track_subject(track), hint, false_alarm))
		return false;
	/* It may fit another time much better. */
	return change->losses[change->at - change->first_place] <= 2 * CHANGE_DOUBT_LOSS;
}

static struct change_hint
hint_for(
    const struct track *track, size_t lane, const struct shift *known, int64_t time, bool rises)
{
	size_t at = track_index(track, lane, time);

	return (struct change_hint){track_index(track, lane, known->start),
	    track_index(track, lane, known->end), at, at, rises};
}

/* Whether another part of a job changed the other way with a shift, by about as much. */
static bool
offsets(const struct track *part, const struct shift *shift)
{
	double factor = growth_of(part, shift) / (shift->change->before - shift->change->after);
	struct change_hint hint = hint_for(part, shift->lane, shift, shift->time, !shift->worse);
	struct change change;

	if (shift->change->creeps ||
	    !(factor > 1 / SHIFT_RESHAPED_FACTOR && factor < SHIFT_RESHAPED_FACTOR))
		return false;
	/* narrow() fails where the part's change is already known. */
	return !narrow(&hint, &part->lanes[shift->lane], hint.first) ||
	    changed_at(&change, part, shift->lane, hint, SHIFT_RESHAPED_ALARM);
}

/* When steps are split or merged, a step and the rest of its job change in opposite ways. */
static bool
is_reshaping(const struct shift *shift)
{
	struct track *track = shift->track;
	struct arena arena = {0};
	bool is_offset = false;

	if (track->kind == TRACK_STEP) {
		/* For this test only; no step is subtracted while steps are searched. */
		track_subtract(track);
		is_offset = offsets(track_rest(&arena, track->duration), shift);
		track->is_subtracted = false;
		track->was_reshaped |= is_offset;
	}
	for (const struct track *step = track->next; track_is_rest(track) && step != NULL;
	     step = step->next)
		is_offset |= step->is_subtracted && offsets(step, shift);
	arena_free(&arena);
	return is_offset;
}

static bool
matters_to_job(const struct shift *step)
{
	struct samples runs =
	    track_between(step->track->duration, step->lane, step->start, step->end);

	return change_size(step->change) >=
	    fmax(SHIFT_STEP_SECONDS, SHIFT_STEP_SHARE * sample_rate(runs.items, runs.count));
}

/* A lane's share of its project's false alarm rate. 0 if it is not searched. */
static double
weight_of(const struct track *track, size_t lane)
{
	static const double weights[] = {[TRACK_DURATION] = 1,
	    [TRACK_CACHE] = SHIFT_WEIGHT_CACHE,
	    [TRACK_STEP] = SHIFT_WEIGHT_STEP};

	if (track->lanes[lane].samples.count < CHANGE_RUNS_LEAST ||
	    (lane > 0 && track->kind == TRACK_STEP))
		return 0;
	return weights[track->kind] * (lane > 0 ? SHIFT_WEIGHT_ELSEWHERE : 1);
}

void
shift_find(struct shift_list *found, struct track *track, double all_weights)
{
	size_t first = found->count;

	for (size_t lane = 0; lane < TRACK_LANES; lane++) {
		double alarm = SHIFT_FALSE_ALARM * weight_of(track, lane) / GREATER(all_weights, 1);
		struct change changes[CHANGE_MAX];
		size_t count = alarm == 0
		    ? 0
		    : level_find(changes, track->period->times, &track->lanes[lane].samples,
			  track_subject(track), alarm);

		for (size_t i = 0; i < count; i++) {
			struct shift shift = shift_of(track, lane, &changes[i]);
			bool undoing = i > 0 && undoes(&changes[i], &changes[i - 1]);

			if ((track->kind == TRACK_STEP && !matters_to_job(&shift)) ||
			    is_reshaping(&shift))
				continue;
			if (lane == 0) {
				/* It undoes the earlier change, and overshoots by little. */
				shift.reverts = undoing &&
				    change_is_over(&changes[i - 1],
					2 * changes[i - 1].before - changes[i].after);
				ARENA_PUSH(found->arena, found->items, found->count,
				    keep(found->arena, shift));
				continue;
			}
			if (i + 1 < count && undoes(&changes[i + 1], &changes[i]))
				shift.over = shift_pipeline(&shift, changes[i + 1].at)->created;
			/*
			 * An episode's end is not a second finding, and a few bad hours are not a
			 * finding at all.
			 */
			add_other(found, first, shift,
			    (shift.worse || !undoing) &&
				shift.over - shift.time >= SHIFT_EPISODE_MS);
		}
	}
}

double
shift_weights(struct track *const *tracks, size_t n_jobs)
{
	double weights = 0;

	for (size_t job = 0; job < n_jobs; job++)
		for (const struct track *track = tracks[job]; track != NULL; track = track->next)
			for (size_t lane = 0; lane < TRACK_LANES; lane++)
				weights += weight_of(track, lane);
	return weights;
}

struct shift *
shift_confirm(
    struct arena *arena, struct track *track, const struct shift_event *event, double false_alarm)
{
	const struct shift *surest = event->shifts[0];
	size_t lane = track_lane_of(track, event->first);
	bool rises = surest->worse != (track->kind == TRACK_CACHE);
	struct change change;

	if (!changed_at(&change, track, lane,
		hint_for(track, lane, surest, event->first->created, rises), false_alarm))
		return NULL;

	struct shift shift = shift_of(track, lane, &change);

	shift.over = surest->over;
	return keep(arena, shift);
}
