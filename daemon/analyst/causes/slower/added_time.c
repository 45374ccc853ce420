/*
 * A run is compared with the run of the same rank before the change. So the added time is right
 * whether all runs slowed down, or only some, as on branches that pick up a change one by one.
 */
#include "daemon/analyst/causes/slower/added_time.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/stats/thresholds.h"

#define QUANTILES 64
#define SORTED_MAX 1024

struct profile {
	float quantiles[QUANTILES];
	double mean;
};

/* The runs between two changes of a track, in one lane. */
struct stretch {
	struct profile now;
	float added[QUANTILES];
	double mean;
	bool shows;
};

static int
ascending(const void *a, const void *b)
{
	return ORDER(*(const float *)a, *(const float *)b);
}

static void
profile_of(struct profile *profile, struct samples samples)
{
	float values[SORTED_MAX];
	size_t count = LESSER(samples.count, SORTED_MAX);

	for (size_t i = 0; i < count; i++)
		values[i] = samples.items[i * samples.count / count].value;
	SORT(values, count, ascending);
	profile->mean = 0;
	for (size_t i = 0; i < QUANTILES; i++) {
		profile->quantiles[i] = values[(2 * i + 1) * count / (2 * QUANTILES)];
		profile->mean += profile->quantiles[i] / QUANTILES;
	}
}

static float
added_to(const struct stretch *stretch, float value)
{
	size_t low = 0;

	for (size_t step = QUANTILES / 2; step > 0; step /= 2)
		low += stretch->now.quantiles[low + step] <= value ? step : 0;

	/* Equal times share the added time of all their ranks. */
	size_t first = low;
	float sum = stretch->added[low];

	while (first > 0 && stretch->now.quantiles[first - 1] == stretch->now.quantiles[low])
		sum += stretch->added[--first];
	return sum / (float)(low - first + 1);
}

static void
compare(struct stretch *stretch, const struct shift *shift, size_t lane, int64_t from,
    int64_t until, double headroom)
{
	const struct change *change = shift->change;
	struct samples runs = track_between(shift->track, lane, from, until),
		       earlier = track_between(shift->track, lane, shift->start, shift->time);
	double sign = shift->worse ? 1 : -1, size = change_size(change);
	struct profile before;

	stretch->shows = false;
	if (runs.count == 0)
		return;
	if (earlier.count < ADDED_BASELINE_RUNS)
		earlier = track_between(shift->track, shift->lane, shift->start, shift->time);
	if (earlier.count == 0)
		return;
	profile_of(&before, earlier);
	profile_of(&stretch->now, runs);
	stretch->mean = 0;

	double most =
	    change->in_share ? size / fabs(change->share_after - change->share_before) : size;

	for (size_t i = 0; i < QUANTILES; i++) {
		double now = stretch->now.quantiles[i], added = sign * (now - before.quantiles[i]);
		double limit = headroom * most *
		    (change->in_share ? 1 : fmin(fmax(now / (change->after + 1), 1), 2));

		added = fmin(fmax(added, -most / 4), limit);
		stretch->added[i] = (float)(sign * added);
		stretch->mean += sign * added / QUANTILES;
	}
	stretch->shows = headroom > 1 ? sign * stretch->mean >= size * ADDED_ELSEWHERE_SHARE
				      : !change_is_over(change, change->before + stretch->mean);
}

static void
charge_attempt(struct search *search, struct shift *shift, const struct period_attempt *attempt,
    double seconds)
{
	bool moved = attempt->runner_class == shift->class_after;
	struct bill bill =
	    bill_of_move(attempt, seconds, moved ? shift->class_before : attempt->runner_class);

	replay_shorten(&search->replay, attempt, 0, (float)seconds);
	cost_add(search, attempt->pipeline, attempt->job, (struct cost){0, seconds, seconds, bill});
	shift->seconds += seconds;
	shift->critical += attempt->critical ? seconds : 0;
}

/* An attempt that was cancelled or hung would have ended at the same time. */
static bool
is_charged(const struct period_attempt *attempt)
{
	return attempt->ran && !attempt->hung &&
	    (attempt->result == RESULT__SUCCESS || attempt->result == RESULT__FAILURE);
}

static size_t
first_attempt(const struct period_job *job, int64_t time)
{
	size_t i;

	BISECT(i, job->n_attempts, job->attempts[i]->pipeline->created >= time);
	return i;
}

/* When the track's next sudden change came, in the shift's lane. */
static int64_t
next_change(const struct shift *shift, int64_t time)
{
	const struct track_lane *lane = &shift->track->lanes[shift->lane];
	int64_t next = shift->over > time ? shift->over : INT64_MAX;

	for (size_t i = 0; i < lane->n_changes; i++) {
		int64_t at = shift_pipeline(shift, lane->changes[i]->at)->created;

		if (!lane->changes[i]->creeps && at > time)
			next = LESSER(next, at);
	}
	return next;
}

/* A slowdown keeps costing through later slowdowns, until a change undoes it. Returns that time. */
static int64_t
charge_step(struct search *search, struct shift *shift)
{
	const struct period_job *job = shift->track->job;
	size_t i = first_attempt(job, shift->time);
	int64_t from = shift->time;

	while (from != INT64_MAX && from != shift->over) {
		struct stretch stretches[TRACK_LANES];
		int64_t until = next_change(shift, from);

		for (size_t lane = 0; lane < TRACK_LANES; lane++)
			compare(&stretches[lane], shift, lane, from, until,
			    from == shift->time ? ADDED_HEADROOM : 1);
		if (!stretches[shift->lane].shows && from != shift->time)
			break;
		for (; i < job->n_attempts && job->attempts[i]->pipeline->created < until; i++) {
			const struct period_attempt *attempt = job->attempts[i];
			const struct stretch *stretch =
			    &stretches[track_lane_of(shift->track, attempt->pipeline)];
			float value = track_value(shift->track, attempt);

			if (stretch->shows && is_charged(attempt) && value >= 0)
				charge_attempt(search, shift, attempt,
				    track_counts(attempt)
					? added_to(stretch, value)
					: stretch->mean * fmin(value / (stretch->now.mean + 1), 1));
		}
		from = until;
	}
	return from;
}

/* A lane takes part in a creep if its own two halves differ. */
static bool
is_in_creep(const struct shift *shift, size_t lane, double growth)
{
	int64_t middle = shift->start + (shift->end - shift->start) / 2;
	struct samples halves[] = {track_between(shift->track, lane, shift->start, middle),
	    track_between(shift->track, lane, middle, shift->end)};
	struct profile early, late;

	if (lane == shift->lane || LESSER(halves[0].count, halves[1].count) < ADDED_BASELINE_RUNS)
		return true;
	profile_of(&early, halves[0]);
	profile_of(&late, halves[1]);
	return log((late.mean + 1) / (early.mean + 1)) / growth > ADDED_ELSEWHERE_SHARE / 2;
}

static int64_t
charge_creep(struct search *search, struct shift *shift)
{
	const struct period_job *job = shift->track->job;
	double growth = log((shift->change->after + 1) / (shift->change->before + 1));
	bool creeps[TRACK_LANES];
	int64_t until = next_change(shift, shift->end - 1);

	for (size_t lane = 0; lane < TRACK_LANES; lane++)
		creeps[lane] = is_in_creep(shift, lane, growth);
	for (size_t i = first_attempt(job, shift->start);
	     i < job->n_attempts && job->attempts[i]->pipeline->created < until; i++) {
		const struct period_attempt *attempt = job->attempts[i];
		double way = fmin((double)(attempt->pipeline->created - shift->start) /
			(double)(shift->end - shift->start),
		    1);
		float value = track_value(shift->track, attempt);

		if (is_charged(attempt) && value >= 0 &&
		    creeps[track_lane_of(shift->track, attempt->pipeline)])
			charge_attempt(search, shift, attempt, value * -expm1(-growth * way));
	}
	return until == INT64_MAX ? until : shift->end;
}

/* A cache's shift has no seconds of its own. It lasts until the hit rate is back. */
static int64_t
follow_cache(const struct shift *shift)
{
	int64_t from = next_change(shift, shift->time);

	for (; from != INT64_MAX && from != shift->over; from = next_change(shift, from)) {
		struct samples runs =
		    track_between(shift->track, shift->lane, from, next_change(shift, from));

		if (change_is_over(shift->change, sample_rate(runs.items, runs.count)))
			break;
	}
	return from;
}

/* Steps lie within their job and within each other, and the same seconds are charged only once. */
static bool
is_explained(const struct shift_event *event, size_t index)
{
	const struct shift *shift = event->shifts[index];
	double size = change_size(shift->change);

	if (shift->track->kind != TRACK_STEP || shift->track->is_subtracted)
		return false;
	for (size_t i = 0; i < event->n_shifts; i++) {
		const struct shift *other = event->shifts[i];
		double its = change_size(other->change);

		if (other->track->job == shift->track->job && other->track->kind != TRACK_CACHE &&
		    (other->track->kind == TRACK_DURATION || its > size ||
			(its == size && i < index)))
			return true;
	}
	return false;
}

/* A cache may stop hitting at no cost in time. The runs still count as affected. */
static void
count_runs(struct search *search, const struct shift *shift)
{
	const struct period_job *job = shift->track->job;

	for (size_t i = first_attempt(job, shift->time); i < job->n_attempts; i++)
		if (shift->ended == 0 || job->attempts[i]->pipeline->created < shift->end)
			cost_add(search, job->attempts[i]->pipeline, job, (struct cost){0});
}

const struct shift *
added_time_charge(struct search *search, const struct shift_event *event)
{
	const struct shift *chief = event->shifts[0];
	double most = 0;

	for (size_t i = 0; i < event->n_shifts; i++) {
		struct shift *shift = event->shifts[i];

		if (shift->track->kind == TRACK_CACHE)
			shift->ended = follow_cache(shift);
		else if (is_explained(event, i))
			shift->ended = shift->end;
		else
			shift->ended =
			    (shift->change->creeps ? charge_creep : charge_step)(search, shift);
		if (shift->ended == INT64_MAX)
			shift->ended =
			    identity_is_gone(shift->track->job) || track_is_gone(shift->track)
			    ? shift->end
			    : 0;

		double weight = fabs(shift->critical) + fabs(shift->seconds) / 100;

		if (weight > most) {
			most = weight;
			chief = shift;
		}
	}
	if (most == 0 && chief->track->kind == TRACK_CACHE)
		count_runs(search, chief);
	return chief;
}
