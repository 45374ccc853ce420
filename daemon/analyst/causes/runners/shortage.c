#include "daemon/analyst/causes/runners/shortage.h"

#include <math.h>

#include "common/text.h"
#include "daemon/analyst/stats/level.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

static int
by_onset(const void *a, const void *b)
{
	const struct change *x = a, *y = b;

	return x->at != y->at ? ORDER(x->at, y->at) : ORDER(x->creeps, y->creeps);
}

/* It only counts the waits above the bar, so that long tails do not bend it. */
static bool
is_surge_sure(const struct samples *waits, double bar, size_t at, size_t end, double false_alarm)
{
	struct rate_tally within = {0, (double)(end - at)},
			  outside = {0, (double)waits->count - within.tries};

	for (size_t i = 0; i < waits->count; i++)
		(i >= at && i < end ? &within : &outside)->hits += waits->items[i].value + 1 > bar;
	return rate_is_sure(rate_evidence(within, outside), false_alarm / (double)waits->count);
}

/* A steep rise that is too recent or too brief to be detected as a change of level, and its end. */
static size_t
list_surge(struct change changes[2], const struct timeline *waits, bool partial, double false_alarm)
{
	const struct sample *samples = waits->samples.items;
	size_t count = waits->samples.count, at = 0, end = 0;
	double bar = (sample_at_share(samples, count, 1.0 / 3) + 1) * SHORTAGE_SURGE_FACTOR;
	double best = 0, run = 0;

	for (size_t i = 0, from = 0; i < count; i++) {
		from = run > 0 ? from : i;
		run = fmax(run, 0) + log((samples[i].value + 1) / bar);
		if (run > best) {
			best = run;
			at = from;
			end = i + 1;
		}
	}

	double before = sample_median(samples, at), after = sample_median(samples + at, end - at);
	bool is_long = LESSER(at, end - at) >= SHORTAGE_SURGE_SAMPLES &&
	    waits->times[end - 1] - waits->times[at] >= SHORTAGE_SURGE_MS;
	bool is_steep = after >= SHORTAGE_SURGE_FACTOR * (partial ? 2 : 1) * before &&
	    after >= before + SHORTAGE_SURGE_SECONDS;

	if (!is_long || !is_steep || !is_surge_sure(&waits->samples, bar, at, end, false_alarm))
		return 0;
	changes[0] = (struct change){.at = at, .end = end, .before = before, .after = after};
	changes[1] =
	    (struct change){.start = at, .at = end, .end = count, .before = after, .after = before};
	return count - end < SHORTAGE_NEAR_SAMPLES ? 1 : 2;
}

static size_t
list_changes(
    struct change changes[CHANGE_MAX], const struct timeline *waits, bool partial, size_t searched)
{
	double false_alarm = SHORTAGE_FALSE_ALARM / (double)searched;
	size_t count = level_find(
	    changes, waits->times, &waits->samples, FINDING__SUBJECT__QUEUE, false_alarm);

	if (count == 0 && waits->samples.count >= CHANGE_RUNS_LEAST)
		count = list_surge(changes, waits, partial, false_alarm);
	SORT(changes, count, by_onset);
	return count;
}

static bool
came_at(const struct timeline *waits, const struct change *change, int64_t time)
{
	size_t last = LESSER(change->at + SHORTAGE_NEAR_SAMPLES, waits->samples.count - 1);

	return !change->creeps && time <= waits->times[last] &&
	    time >= waits->times[change->at - LESSER(change->at, SHORTAGE_NEAR_SAMPLES)];
}

bool
shortage_shows(const struct timeline *waits, size_t searched, int64_t move, bool *at_move)
{
	struct change changes[CHANGE_MAX];
	size_t count = list_changes(changes, waits, true, searched);

	for (size_t i = 0; i < count; i++)
		*at_move |= came_at(waits, &changes[i], move);
	return count > 0;
}

/* The class that the pool's jobs had before the change, if it was another; else NULL. */
static const char *
former_class(const struct pool *pool, const struct change *change)
{
	for (size_t i = 0; i < pool->n_queues; i++) {
		const Queue *rows = pool->queues[i]->rows;

		if (rows->former_class[0] != '\0' && came_at(&pool->waits, change, rows->moved))
			return rows->former_class;
	}
	return NULL;
}

bool
shortage_is(const Finding *finding)
{
	return finding->cause == CAUSE_RUNNERS && !finding->is_outage &&
	    finding->kind != FINDING__KIND__RECURRING;
}

char *
shortage_advice(const Finding *finding)
{
	if (!finding->worse)
		return "Nothing to do.";
	if (!finding->ongoing)
		return "It is over. See what changed in the runners or their load on those two "
		       "dates, so that it does not return.";
	return "Add runners or raise their concurrency. See whether some were taken away then, or "
	       "more jobs began to use them.";
}

static void
describe(struct pool *pool, Finding *finding, const char *former)
{
	struct arena *arena = pool->joint->arena;
	const char *since = finding_date(arena, finding->time),
		   *until = finding_date(arena, finding->end);
	const char *when = finding->kind == FINDING__KIND__CREEP
	    ? arena_printf(arena, "little by little between %s and %s", since, until)
	    : finding->ongoing ? arena_printf(arena, "on %s", since)
			       : arena_printf(arena, "on %s, until %s", since, until);

	finding->what = arena_printf(arena, "for %s %s from %s to %s %s.", pool->words,
	    finding->worse ? "rose" : "fell", text_duration(finding->before).text,
	    text_duration(finding->after).text, when);
	if (former != NULL)
		finding->detail =
		    arena_printf(arena, "The earlier wait was for `%s` runners.", former);
	finding->advice = former != NULL && finding->worse && finding->ongoing
	    ? "Add runners of this class, or move the work back if it does not need them."
	    : shortage_advice(finding);
}

/* The change lasted until just before the sample `end`. */
static void
add_finding(struct pool *pool, const struct change *change, size_t end)
{
	struct arena *arena = pool->joint->arena;
	const int64_t *times = pool->waits.times;
	bool rises = change->after > change->before, ongoing = end == pool->waits.samples.count;
	size_t base =
	    GREATER((change->end - change->start) / SHORTAGE_CREEP_BASE, SHORTAGE_CREEP_BASE);
	struct pool_window window = {times[change->start], ongoing ? INT64_MAX : times[end],
	    times[change->creeps ? change->start + base : change->at]};
	struct pool_least least = {SHORTAGE_FACTOR, SHORTAGE_SECONDS};
	const char *subject = finding_date(arena, times[change->at]);
	double waits[2];

	/* A creep's mean understates it, and the detector has already weighed its two ends. */
	if (!pool_compare(
		pool, window, rises, change->creeps ? (struct pool_least){1, 1} : least, waits))
		return;
	if (change->creeps) {
		subject =
		    arena_printf(arena, "creep %d %s", rises, change->start == 0 ? "" : subject);
		waits[0] = change->before;
		waits[1] = change->after;
	}

	Finding *finding = pool_add_finding(pool, subject, window, times[end - 1], waits);

	if (finding == NULL)
		return;
	finding->kind = change->creeps ? FINDING__KIND__CREEP : FINDING__KIND__SUDDEN;
	finding->worse = rises;
	finding->weekly = change->weekly;
	finding->doubt = change->doubt;
	finding->time = times[change->at];
	describe(pool, finding, former_class(pool, change));
}

/*
 * A rise absorbs the changes that follow it, until it is over. A fall does so until the next rise.
 */
void
shortage_find(struct pool *pool, size_t searched)
{
	struct change changes[CHANGE_MAX];
	size_t count = list_changes(changes, &pool->waits, pool->partial, searched),
	       all = pool->waits.samples.count, n_episodes = 0, ends[CHANGE_MAX];

	for (size_t i = 0; i < count;) {
		struct change whole = changes[i];
		bool rises = whole.after > whole.before;
		size_t end = all;

		for (i++; i < count && end == all; i++) {
			const struct change *next = &changes[i];

			if (!rises && next->after > next->before) {
				end = next->at;
				break;
			}
			if (rises && change_is_over(&whole, next->after))
				end = next->creeps ? next->end - 1 : next->at;
			else
				whole.after = rises ? fmax(whole.after, next->after) : next->after;
		}
		ends[n_episodes] = end;
		changes[n_episodes++] = whole;
	}
	/*
	 * The latest goes first, since a finding removes rows that are the next finding's baseline.
	 */
	while (n_episodes-- > 0)
		if (ends[n_episodes] > changes[n_episodes].at)
			add_finding(pool, &changes[n_episodes], ends[n_episodes]);
}
