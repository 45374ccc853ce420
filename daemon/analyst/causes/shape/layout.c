#include "daemon/analyst/causes/shape/layout.h"

#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/history/push.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

#define CANDIDATES 4 /* sizes, and families to follow, that are tried for each family */
#define MARGIN 1000 /* pushes that are studied, at least, beyond a family's first and last */

/* A family, or a whole workflow, in one pipeline. Jobs that a person starts are left out. */
struct layout_run {
	const struct period_pipeline *pipeline;
	uint32_t jobs;
	float ready, ended; /* `ready` is NaN if unknown */
	float longest; /* of its jobs' runs; for a workflow, its end */
	float seconds; /* their sum */
	const struct period_family *blocker; /* the family whose end let it be queued; or NULL */
};

struct layout_history {
	struct layout_run *runs; /* oldest first */
	size_t count, most_jobs;
	bool changed; /* on its branch, so that merge requests only repeat it */
};

static void
add_attempt(
    struct layout *layout, const struct period_attempt *attempt, const struct period_family *family)
{
	const struct period_pipeline *pipeline = attempt->pipeline;
	struct layout_history *history =
	    &layout->histories[layout_key(layout, pipeline->series, family)];

	if (history->count == 0 || history->runs[history->count - 1].pipeline != pipeline) {
		const struct period_attempt *last = period_blocker(attempt);
		struct layout_run run = {pipeline,
		    .ready = attempt->queue_known && !attempt->by_hand ? attempt->ready : NAN};

		if (last != NULL && last->finished > attempt->ready - LAYOUT_PROMPT_SECONDS)
			run.blocker = last->job->family;
		ARENA_PUSH(&layout->arena, history->runs, history->count, run);
	}

	struct layout_run *run = &history->runs[history->count - 1];

	run->jobs++;
	history->most_jobs = GREATER(history->most_jobs, run->jobs);
	run->ended = GREATER(run->ended, attempt->finished);
	run->longest = family != NULL ? GREATER(run->longest, period_ran(attempt)) : run->ended;
	run->seconds += period_runner_seconds(attempt);
}

void
layout_read(struct layout *layout, const struct period *period)
{
	*layout = (struct layout){.period = period};
	layout->histories =
	    ARENA_ARRAY(&layout->arena, struct layout_history, period->n_jobs + period->n_series);
	layout->openers = push_openers(&layout->arena, period);
	for (size_t i = 0; i < period->n_pipelines; i++)
		for (size_t k = 0; k < period->pipelines[i]->n_attempts; k++) {
			const struct period_attempt *attempt = &period->pipelines[i]->attempts[k];

			if (attempt->ran && !attempt->manual && attempt->previous == PERIOD_NONE) {
				add_attempt(layout, attempt, attempt->job->family);
				add_attempt(layout, attempt, NULL);
			}
		}
}

static const struct layout_run *
run_in(const struct layout *layout, const struct period_family *family,
    const struct period_pipeline *pipeline)
{
	const struct layout_history *history =
	    &layout->histories[layout_key(layout, pipeline->series, family)];
	size_t at;

	BISECT(at, history->count, history->runs[at].pipeline->index >= pipeline->index);
	return at < history->count && history->runs[at].pipeline == pipeline ? &history->runs[at]
									     : NULL;
}

float
layout_shows(const struct layout *layout, const struct layout_trait *trait,
    const struct period_pipeline *pipeline)
{
	if (trait->family == NULL)
		return pipeline->series == trait->series;

	const struct layout_run *own = run_in(layout, trait->family, pipeline);

	if (trait->kind == LAYOUT_RUNS)
		return own != NULL;
	if (own == NULL)
		return NAN;
	if (trait->kind == LAYOUT_SIZE)
		return own->jobs == trait->jobs;

	const struct layout_run *other = run_in(layout, trait->other, pipeline);

	return other == NULL || isnan(own->ready)
	    ? NAN
	    : (float)(own->ready + PERIOD_SLACK >= other->ended);
}

bool
layout_covers(const struct layout *layout, const struct period_push *push)
{
	const struct period_pipeline *first = push->pipelines[0];

	return first->series->branch == layout->branch &&
	    (layout->of_requests ? first->origin == RUN_ORIGIN__MERGE_REQUEST : first->on_default);
}

const struct period_pipeline *
layout_pipeline_for(const struct period_push *push, const struct period_series *series)
{
	const struct period_pipeline *found = push->pipelines[0];

	for (size_t i = 0; i < push->n_pipelines; i++)
		if (push->pipelines[i]->series == series &&
		    (found->series != series || !ignore_passed(found)))
			found = push->pipelines[i];
	return found;
}

/*
 * A failed run may have ended before a job started, and an unfinished push may still get another
 * workflow.
 */
static bool
is_complete(const struct period_pipeline *pipeline, const struct layout_trait *trait)
{
	bool is_own = pipeline->series == trait->series, has_failure = false;

	if (trait->family != NULL)
		return is_own && ignore_passed(pipeline) && pipeline->n_attempts > 0;
	for (size_t i = 0; i < pipeline->push->n_pipelines; i++)
		has_failure |= !ignore_passed(pipeline->push->pipelines[i]);
	return is_own || pipeline->push->passed || has_failure;
}

/*
 * The pushes from `from` to before `until` that show whether they have the trait. A merge request's
 * pushes all touch much the same files, so only its first push is sampled.
 */
static struct samples
sample_pushes(
    const struct layout *layout, const struct layout_trait *trait, size_t from, size_t until)
{
	struct samples samples = {0};
	bool *is_sampled = base_calloc(layout->period->n_pushes, sizeof(bool));

	for (size_t i = from; i < until; i++) {
		const struct period_push *push = layout->period->pushes[i];

		if (!layout_covers(layout, push) || is_sampled[layout->openers[i]])
			continue;

		const struct period_pipeline *pipeline = layout_pipeline_for(push, trait->series);
		float shows = layout_shows(layout, trait, pipeline);

		if (!isnan(shows) && is_complete(pipeline, trait)) {
			sample_add(&samples, (struct sample){pipeline->index, shows, 1});
			is_sampled[layout->openers[i]] = true;
		}
	}
	free(is_sampled);
	return samples;
}

/*
 * Walks away from a change, starting at the sample `nearest` in steps of `step`, which is 1 or -1.
 */
static struct layout_side
survey(const struct layout *layout, const struct layout_trait *trait, const struct sample *nearest,
    ptrdiff_t step, size_t length)
{
	float jobs[LAYOUT_NEAR_RUNS], longest[LAYOUT_NEAR_RUNS], seconds[LAYOUT_NEAR_RUNS],
	    lags[LAYOUT_NEAR_RUNS];
	size_t runs = 0, blocked = 0;

	for (size_t i = 0; i < length && runs < LAYOUT_NEAR_RUNS; i++) {
		const struct period_pipeline *pipeline =
		    layout->period->pipelines[nearest[(ptrdiff_t)i * step].at];
		const struct layout_run *run = run_in(layout, trait->family, pipeline);

		if (run == NULL || pipeline->series != trait->series)
			continue;
		jobs[runs] = (float)run->jobs;
		longest[runs] = run->longest;
		seconds[runs] = run->seconds;
		lags[runs++] = trait->other != NULL
		    ? run->ready - run_in(layout, trait->other, pipeline)->ended
		    : 0;
		blocked += run->blocker == trait->other;
	}
	if (runs == 0)
		return (struct layout_side){0};
	return (struct layout_side){0, sample_quantile(jobs, runs, 0.5),
	    sample_quantile(longest, runs, 0.5), sample_quantile(seconds, runs, 0.5),
	    sample_quantile(lags, runs, 0.5), (double)blocked / (double)runs};
}

static bool
is_material(const struct layout_change *change)
{
	bool rises = change->after.share > change->before.share;
	const struct layout_side *low = rises ? &change->before : &change->after,
				 *high = rises ? &change->after : &change->before;
	enum layout_kind kind = change->trait.kind;

	/*
	 * When one size becomes rare another becomes common, so only the rise counts. Starting
	 * after a job by chance is not waiting for it.
	 */
	if ((kind == LAYOUT_SIZE && !rises) ||
	    (kind == LAYOUT_FOLLOWS && high->blocked < LAYOUT_BLOCKED_SHARE))
		return false;
	return high->share >= LAYOUT_FACTOR_LEAST * low->share &&
	    (high->share >= LAYOUT_SHARE_LEAST || (kind == LAYOUT_RUNS && low->share == 0));
}

static void
place(struct layout_change *found, const struct layout *layout, const struct samples *samples,
    const struct change *change)
{
	struct period_pipeline *const *pipelines = layout->period->pipelines;
	struct blame *blame = &found->blame;

	*blame = finding_blame_of(layout->period, samples->items, change);
	found->start = pipelines[samples->items[change->start].at];
	found->last = pipelines[samples->items[change->end - 1].at];
	/* A new job may have first run in a pipeline that failed. */
	for (size_t i = blame->likeliest->push->index; found->trait.kind == LAYOUT_RUNS &&
	     change->before == 0 && i > blame->previous->push->index;
	     i--) {
		const struct period_push *push = layout->period->pushes[i];
		const struct period_pipeline *each = layout_pipeline_for(push, found->trait.series);

		if (layout_covers(layout, push) && layout_shows(layout, &found->trait, each) == 1)
			blame->likeliest = blame->bad = each;
	}
}

static void
study(struct layout *layout, struct layout_trait trait, size_t from, size_t until)
{
	struct samples samples = sample_pushes(layout, &trait, from, until);

	if (samples.items == NULL)
		return;

	struct change changes[CHANGE_MAX];
	bool reverts[CHANGE_MAX] = {0}, is_lapse[CHANGE_MAX] = {0};
	size_t count = rate_find(changes, &samples, LAYOUT_FALSE_ALARM);

	for (size_t i = 0; i < count; i++) {
		const struct change *change = &changes[i];
		const struct sample *at = samples.items + change->at;
		size_t lengths[] = {change->at - change->start, change->end - change->at};
		bool is_brief = (i > 0 && lengths[0] < LAYOUT_EPISODE_LEAST) ||
		    (i + 1 < count && lengths[1] < LAYOUT_EPISODE_LEAST);
		struct layout_change found = {trait, layout_key(layout, trait.series, trait.family),
		    .reverts = reverts[i], .is_lapse = is_lapse[i],
		    .before = survey(layout, &trait, at - 1, -1, lengths[0]),
		    .after = survey(layout, &trait, at, 1, lengths[1])};

		for (size_t k = i + 1; k < count && found.undone == NULL; k++)
			if (change_is_over(change, changes[k].after)) {
				found.undone =
				    layout->period->pipelines[samples.items[changes[k].at].at];
				reverts[k] = true;
				is_lapse[k] = changes[k].at - change->at <= lengths[0];
				found.is_lapse |= is_lapse[k];
			}
		found.before.share = change->before;
		found.after.share = change->after;
		if (is_brief || !is_material(&found))
			continue;
		place(&found, layout, &samples, change);
		layout->histories[found.key].changed = true;
		ARENA_PUSH(&layout->arena, layout->changes, layout->n_changes, found);
	}
	sample_free(&samples);
}

/* A run's size, or one more than its blocker's index; 0 for none. */
static uint32_t
candidate_of(const struct layout_run *run, enum layout_kind kind)
{
	if (kind == LAYOUT_SIZE)
		return run->jobs;
	return run->blocker != NULL ? run->blocker->index + 1 : 0;
}

/* Studies a family's commonest sizes or blockers. */
static void
study_commonest(struct layout *layout, const struct layout_history *history,
    struct layout_trait trait, size_t from, size_t until)
{
	const struct layout_run *end = history->runs + history->count;
	uint32_t *votes =
	    base_calloc(GREATER(history->most_jobs, trait.series->n_families) + 1, sizeof(*votes));

	for (const struct layout_run *run = history->runs; run < end; run++)
		votes[candidate_of(run, trait.kind)]++;
	votes[0] = 0;
	for (int round = 0; round < CANDIDATES; round++) {
		const struct layout_run *best = history->runs;

		for (const struct layout_run *run = history->runs; run < end; run++)
			if (votes[candidate_of(run, trait.kind)] >
			    votes[candidate_of(best, trait.kind)])
				best = run;
		if (votes[candidate_of(best, trait.kind)] < 2)
			break;
		votes[candidate_of(best, trait.kind)] = 0;
		trait.jobs = best->jobs;
		trait.other = trait.kind == LAYOUT_FOLLOWS ? best->blocker : NULL;
		if (trait.other != trait.family)
			study(layout, trait, from, until);
	}
	free(votes);
}

static void
study_traits(struct layout *layout, struct layout_trait trait)
{
	const struct layout_history *history =
	    &layout->histories[layout_key(layout, trait.series, trait.family)];
	size_t from = SIZE_MAX, until = 0;

	for (size_t i = 0; i < history->count; i++) {
		const struct period_push *push = history->runs[i].pipeline->push;

		if (push != NULL) {
			from = LESSER(from, push->index);
			until = GREATER(until, (size_t)push->index + 1);
		}
	}
	if (until <= from + 1 || history->changed)
		return;

	size_t margin = GREATER(until - from, MARGIN);

	study(layout, trait, from - LESSER(from, margin),
	    LESSER(until + margin, layout->period->n_pushes));
	for (trait.kind = LAYOUT_SIZE; trait.family != NULL &&
	     trait.kind <= (layout->of_requests ? LAYOUT_SIZE : LAYOUT_FOLLOWS);
	     trait.kind++)
		study_commonest(layout, history, trait, from, until);
}

/* Only a family's first change at a commit is kept, so the nearest blocker sorts first. */
static int
by_first(const void *a, const void *b)
{
	const struct layout_change *x = a, *y = b;

	if (x->blame.likeliest->push != y->blame.likeliest->push)
		return ORDER(x->blame.likeliest->push->index, y->blame.likeliest->push->index);
	if (x->trait.kind != y->trait.kind)
		return ORDER(x->trait.kind, y->trait.kind);
	if (x->key != y->key)
		return ORDER(x->key, y->key);
	return ORDER(fmax(x->before.lag, x->after.lag), fmax(y->before.lag, y->after.lag));
}

void
layout_find_changes(struct layout *layout, period_name branch, bool of_requests)
{
	const struct period *period = layout->period;

	layout->branch = branch;
	layout->of_requests = of_requests;
	layout->changes = NULL;
	layout->n_changes = 0;
	for (size_t i = 0; i < period->n_series; i++) {
		const struct period_series *series = period->series[i];

		for (size_t k = 0; series->branch == branch && k <= series->n_families; k++)
			study_traits(layout,
			    (struct layout_trait){LAYOUT_RUNS, series,
				k < series->n_families ? series->families[k] : NULL});
	}
	SORT(layout->changes, layout->n_changes, by_first);
}
