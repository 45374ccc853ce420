/* Jobs or workflows were added, removed or rearranged, or run for more of the pushes. */
#include <ctype.h>
#include <math.h>

#include "common/base.h"
#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/shape/layout.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/stats/thresholds.h"

#define GOLDEN_RATIO 0.6180339887

/* The changes that came with one commit, one for each family or workflow. */
struct event {
	struct search *search;
	struct layout *layout;
	const struct layout_change **changes;
	size_t count;
	const struct layout_change **by_key;
	const struct layout_change *surest; /* it has the fewest pushes in its range */
	const struct layout_change *removal; /* one of those that make a family run less; or NULL */
	struct cost removed[2]; /* what those saved a push that the layout leaves out, or covers */
	const Finding *offset; /* of the job that gave up the work, or took it over; or NULL */
};

static bool
is_removal(const struct layout_change *change)
{
	return change->trait.kind == LAYOUT_RUNS && change->after.share < change->before.share;
}

/* Branches pick up a change late, so it counts for a pipeline only if that pipeline shows it. */
static bool
is_in(const struct event *event, const struct layout_change *change,
    const struct period_pipeline *pipeline)
{
	return (change->undone == NULL || pipeline->index < change->undone->index) &&
	    pipeline->series->branch == event->layout->branch &&
	    !(event->layout->of_requests && pipeline->on_default) &&
	    layout_shows(event->layout, &change->trait, pipeline) ==
	    (float)(change->after.share > change->before.share);
}

/*
 * Whether this run counts as one that the change in frequency added. Such runs are picked evenly.
 */
static bool
is_extra_run(const struct layout_change *change, const struct period_pipeline *pipeline)
{
	uint32_t turn = pipeline->push != NULL ? pipeline->push->index : pipeline->index;
	double shared = fmin(change->before.share, change->after.share) /
	    fmax(change->before.share, change->after.share);

	return fmod(turn * GOLDEN_RATIO, 1) >= shared;
}

/* Takes a change out of one attempt in the replay. Returns the share of its time that is saved. */
static double
undo_attempt(
    struct replay *replay, const struct layout_change *change, const struct period_attempt *attempt)
{
	const struct layout_side *before = &change->before, *after = &change->after;

	if (change->trait.kind == LAYOUT_FOLLOWS) {
		if (attempt->previous == PERIOD_NONE)
			replay_advance(replay, attempt, (float)(after->lag - before->lag));
		return 0;
	}
	if (change->trait.kind == LAYOUT_SIZE) {
		replay_shorten(replay, attempt, 0,
		    period_ran(attempt) *
			(float)(1 - (before->longest + 1) / (after->longest + 1)));
		return 1 - (before->seconds + 1) / (after->seconds + 1);
	}
	if (!is_extra_run(change, attempt->pipeline))
		return 0;
	replay_remove(replay, attempt);
	return 1;
}

/*
 * The same for a pipeline: either the removals, before they were made, or all other changes. Adds
 * the runner time that this saves, and its bill, to `saved`.
 */
static void
undo(const struct event *event, const struct period_pipeline *pipeline, bool removals,
    struct cost *saved)
{
	const struct layout_change *whole =
	    event->by_key[layout_key(event->layout, pipeline->series, NULL)];

	for (size_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		const struct layout_change *change = whole != NULL
		    ? whole
		    : event->by_key[layout_key(event->layout, NULL, attempt->job->family)];

		if (change == NULL || is_removal(change) != removals ||
		    !(removals || is_in(event, change, pipeline)))
			continue;

		double share = undo_attempt(&event->search->replay, change, attempt);

		saved->runner += share * period_runner_seconds(attempt);
		bill_add(&saved->bill, bill_times(bill_of(attempt), share));
	}
}

/* Means over some pushes: what undoing the changes saves, and what the pushes took in all. */
struct price {
	struct cost each, whole;
};

/* Of the pushes nearest the event: those before it for `removals`, and else those after it. */
static struct price
price(const struct event *event, bool removals, bool covered)
{
	const struct period *period = event->search->period;
	size_t first = event->surest->blame.likeliest->push->index, count = 0;
	const struct layout_change *change = removals ? event->removal : event->changes[0];
	size_t end = change->undone != NULL ? change->undone->push->index : period->n_pushes;
	size_t length =
	    removals ? first - LESSER(first, change->start->push->index) : end - LESSER(end, first);
	struct price sum = {0};

	for (size_t i = 0; i < length && count < SHAPE_NEAR_PUSHES; i++) {
		const struct period_push *push =
		    period->pushes[removals ? first - 1 - i : first + i];

		if (layout_covers(event->layout, push) != covered ||
		    !ignore_passed(layout_pipeline_for(push, change->trait.series)))
			continue;
		for (size_t k = 0; k < push->n_pipelines; k++) {
			const struct period_pipeline *pipeline = push->pipelines[k];

			undo(event, pipeline, removals, &sum.each);
			for (size_t n = 0; n < pipeline->n_attempts; n++)
				sum.whole.runner += period_runner_seconds(&pipeline->attempts[n]);
		}
		sum.each.wait += replay_push_saving(&event->search->replay, push);
		sum.whole.wait += push->wait;
		count++;
	}

	double pushes = (double)GREATER(count, 1);

	return (struct price){{sum.each.wait / pushes, sum.each.runner / pushes,
				  .bill = bill_times(sum.each.bill, 1 / pushes)},
	    {sum.whole.wait / pushes, sum.whole.runner / pushes}};
}

static double
balance(double cost, double offset)
{
	return fabs(cost + offset) > SHAPE_MOVED_NOISE * fabs(cost) ? cost + offset : 0;
}

/*
 * Where a job was split, or two were joined, another job changes by as much the other way. That
 * job's finding is removed, and the net cost of the two is returned.
 */
static struct cost
take_offset(struct event *event, struct cost each)
{
	struct search *search = event->search;

	for (size_t i = 0; each.runner != 0 && i < search->n_findings; i++) {
		const Finding *other = search->findings[i];

		if (other->cause != CAUSE_SLOWER || other->pipelines == 0 ||
		    other->ongoing != (event->changes[0]->undone == NULL) ||
		    !finding_may_blame(other, event->surest->blame.likeliest->sha))
			continue;

		struct cost its = {other->wait / (double)other->pipelines,
		    other->runner_seconds / (double)other->pipelines};
		double factor = -its.runner / each.runner;

		if (factor < 1.0 / SHAPE_MOVED_FACTOR || factor > SHAPE_MOVED_FACTOR)
			continue;
		event->offset = other;
		search->findings[i] = search->findings[--search->n_findings];
		return (struct cost){
		    balance(each.wait, its.wait), balance(each.runner, its.runner)};
	}
	return each;
}

/* Charges name their pipelines by time and workflow. */
static void
charge_again(struct search *search, const Charges *charges)
{
	const struct period *period = search->period;

	for (size_t i = 0; i < charges->n_created; i++) {
		size_t at;

		BISECT(at, period->n_pipelines, period->times[at] >= charges->created[i]);
		while (!model_same(period->pipelines[at]->series->workflow,
		    charges->kinds[charges->kind[i]]->workflow))
			at++;
		cost_add(search, period->pipelines[at], NULL,
		    (struct cost){charges->wait[i], charges->runner[i], charges->lost[i],
			cost_bill_at(charges, i)});
	}
}

/*
 * Removed jobs cannot be replayed, so a push without them saves what earlier pushes spent on them.
 */
static void
charge_removals(const struct event *event, const struct period_push *push)
{
	const struct layout_change *removal = event->removal;
	const struct period_pipeline *pipeline = layout_pipeline_for(push, removal->trait.series);
	struct cost saved = event->removed[layout_covers(event->layout, push)];
	double lacking = 1 - removal->after.share;

	if (ignore_passed(pipeline) && is_in(event, removal, pipeline) &&
	    (saved.wait > 0 || saved.runner > 0))
		cost_add(event->search, pipeline, NULL,
		    (struct cost){-saved.wait / lacking, -saved.runner / lacking,
			-saved.runner / lacking, bill_times(saved.bill, -1 / lacking)});
}

static Charges *
charge(const struct event *event)
{
	struct search *search = event->search;
	const struct period *period = search->period;

	for (size_t i = event->surest->blame.good->index + 1; i < period->n_pipelines; i++) {
		struct cost added = {0};

		undo(event, period->pipelines[i], false, &added);
		added.lost = added.runner;
		if (added.runner != 0)
			cost_add(search, period->pipelines[i], NULL, added);
	}
	for (size_t i = event->surest->blame.likeliest->push->index;
	     event->removal != NULL && i < period->n_pushes; i++)
		charge_removals(event, period->pushes[i]);
	if (event->offset != NULL)
		charge_again(search, event->offset->charges[0]);
	return cost_settle(search);
}

static const char *
label_of(struct arena *arena, const struct layout_trait *trait, const struct period_family *family)
{
	return family != NULL
	    ? arena_printf(arena, "`%s`", period_label(arena, family->place, family->name))
	    : arena_printf(arena, "the workflow `%s`", trait->series->workflow);
}

static const char *
clause(struct arena *arena, const struct layout_change *change)
{
	const struct layout_side *before = &change->before, *after = &change->after;
	const char *label = label_of(arena, &change->trait, change->trait.family);
	const char *length =
	    arena_strdup(arena, text_duration(fmax(before->longest, after->longest)).text);

	if (change->trait.kind == LAYOUT_FOLLOWS)
		return arena_printf(arena, "%s %s to run after %s", label,
		    after->share > before->share ? "began" : "ceased",
		    label_of(arena, &change->trait, change->trait.other));
	if (change->trait.kind == LAYOUT_SIZE)
		return arena_printf(arena, "%s went from %.0f to %.0f job%s", label, before->jobs,
		    after->jobs, text_plural((int64_t)after->jobs));
	if (before->share == 0 || after->share == 0)
		return arena_printf(arena, "%s (%s) was %s", label, length,
		    before->share == 0 ? "added" : "removed");
	return arena_printf(arena, "%s (%s) went from running for %.0f%% of pushes to %.0f%%",
	    label, length, 100 * before->share, 100 * after->share);
}

static char *
advise(struct arena *arena, const Finding *finding, const struct layout_change *chief,
    struct cost each)
{
	if (!finding->worse)
		return "Nothing to do.";
	if (!finding->ongoing)
		return "It has changed again since, so there is nothing to undo.";
	if (each.wait == 0)
		return "It hardly delays pushes. To save runner time, run it only when its files "
		       "change.";
	if (chief->trait.kind == LAYOUT_FOLLOWS)
		return "If it does not use the other job's results, give it back its earlier stage "
		       "or `needs`.";
	if (chief->trait.kind == LAYOUT_SIZE)
		return "Split its work into more parts, or more evenly: the pipeline waits for the "
		       "longest.";
	if (is_removal(chief))
		return "See whether the jobs that remain took over its work.";
	if (chief->before.share > 0)
		return arena_printf(arena,
		    "Check the rules or path filters that decide when %s runs.",
		    label_of(arena, &chief->trait, chief->trait.family));
	return "Let it start sooner, with `needs` on only what it uses, and keep other jobs from "
	       "waiting for it. Or run it only when its files change.";
}

static void
write_sentences(const struct event *event, Finding *finding, struct cost each)
{
	struct arena *arena = event->search->arena;
	const char *clauses[FINDING_LIST_SHOWN];
	double amount = each.wait != 0 ? each.wait : each.runner;

	for (size_t i = 0; i < LESSER(event->count, COUNT(clauses)); i++)
		clauses[i] = clause(arena, event->changes[i]);

	const char *what = finding_list_words(arena, clauses, event->count);

	if (event->count > COUNT(clauses))
		what = arena_printf(arena, "%s changed", what);
	if (event->offset != NULL)
		what = arena_printf(arena, "%s, and `%s` got %s,", what,
		    period_label(arena, event->offset->child, event->offset->job),
		    event->offset->worse ? "slower" : "faster");
	if (event->layout->branch != event->search->period->project.default_branch)
		what = arena_printf(arena, "for `%s`, %s", event->layout->branch, what);
	finding->text = arena_printf(arena, "%c%s %s %s%s: %s %s %s for each push.",
	    toupper((unsigned char)what[0]), what + 1,
	    event->layout->of_requests
		? "in merge requests around"
		: arena_printf(arena, "with %s on", finding_commit_words(arena, finding)),
	    finding_date(arena, finding->time),
	    finding->ongoing
		? ""
		: arena_printf(arena, ", until %s", finding_date(arena, finding->ended)),
	    text_duration(fabs(amount)).text, amount > 0 ? "more" : "less",
	    each.wait != 0 ? "wait" : "runner time");
	if (!event->surest->blame.likeliest->graph_known)
		finding->detail = "What each job waits for was inferred from its timing.";
	finding->advice = advise(arena, finding, event->changes[0], each);
}

static void
add_evidence(const struct event *event, Finding *finding)
{
	const struct layout_change *chief = event->changes[0];
	const struct period *period = event->search->period;
	struct arena *arena = event->search->arena;
	struct samples waits = {0};

	for (size_t i = 0; i < period->n_pushes; i++) {
		const struct period_push *push = period->pushes[i];

		if (push->passed && layout_covers(event->layout, push))
			sample_add(&waits,
			    (struct sample){push->pipelines[0]->index, (float)push->wait, 1});
	}
	finding_add_evidence(arena, finding, "Wait of a push, without the change and with it",
	    EVIDENCE__UNIT__SECONDS, finding->before, finding->after, &waits, period->times);
	sample_free(&waits);
	if (chief->trait.kind != LAYOUT_FOLLOWS)
		finding_add_evidence(arena, finding,
		    arena_printf(arena, "Runner time of %s",
			label_of(arena, &chief->trait, chief->trait.family)),
		    EVIDENCE__UNIT__SECONDS, chief->before.seconds, chief->after.seconds, NULL,
		    NULL);
}

/* Roughly the time that a change adds to its own path, or takes from it. */
static double
weight(const struct layout_change *change)
{
	const struct layout_side *a = &change->before, *b = &change->after;

	if (change->trait.kind == LAYOUT_RUNS)
		return fabs(b->share * b->longest - a->share * a->longest);
	return fabs(change->trait.kind == LAYOUT_SIZE ? b->longest - a->longest : b->lag - a->lag);
}

static int
heaviest_first(const void *a, const void *b)
{
	const struct layout_change *x = *(const struct layout_change *const *)a,
				   *y = *(const struct layout_change *const *)b;

	return weight(x) != weight(y) ? ORDER(weight(y), weight(x)) : ORDER(x, y);
}

/* A workflow's jobs are those of its run next to the change, the last to start first. */
static void
name_jobs(struct search *search, Finding *finding, const struct layout_change *change)
{
	const struct period_family *family = change->trait.family;
	const struct period_pipeline *run =
	    is_removal(change) ? change->blame.good : change->blame.likeliest;

	for (size_t i = 0; family != NULL && i < family->n_jobs; i++)
		finding_add_job(search, finding, family->jobs[i]);
	for (size_t i = run->n_attempts;
	     family == NULL && run->series == change->trait.series && i-- > 0;)
		finding_add_job(search, finding, run->attempts[i].job);
}

static void
report(const struct event *event, struct cost each, double wait)
{
	struct search *search = event->search;
	const struct layout_change *chief = event->changes[0], *surest = event->surest;
	Finding *finding = finding_add(search, CAUSE_SHAPE, chief->trait.series,
	    surest->blame.likeliest->sha[0] != '\0' ? surest->blame.likeliest->sha
						    : surest->blame.likeliest->id);

	cost_attach(search->arena, finding, charge(event));
	finding->worse = (each.wait != 0 ? each.wait : each.runner) > 0;
	finding->ongoing = chief->undone == NULL;
	finding->ended = finding->ongoing ? 0 : chief->undone->created;
	if (chief->trait.family != NULL)
		finding->job = arena_strdup(search->arena, chief->trait.family->name);
	finding->before = fmax(wait - each.wait, 0);
	finding->after = wait;
	finding->runs = finding->pipelines;
	finding->start = chief->start->created;
	finding->time = surest->blame.likeliest->created;
	finding->end = chief->last->created;
	for (size_t i = 0; i < event->count; i++)
		name_jobs(search, finding, event->changes[i]);
	for (size_t i = 0; event->offset != NULL && i < event->offset->n_jobs; i++)
		finding_add_name(search->arena, finding, event->offset->jobs[i]);
	finding_show_in(search, finding,
	    layout_pipeline_for(surest->blame.likeliest->push, chief->trait.series));
	if (!event->layout->of_requests) {
		finding_blame(search, finding, surest->blame);
		finding->doubt = (uint32_t)GREATER(finding->commits->n_seen, 1) - 1;
	}
	write_sentences(event, finding, each);
	add_evidence(event, finding);
}

static void
examine(struct event *event)
{
	bool reverts = true, is_lapse = true, undone = true;

	for (size_t i = 0; i < event->count; i++) {
		reverts &= event->changes[i]->reverts;
		is_lapse &= event->changes[i]->is_lapse;
		undone &= event->changes[i]->undone != NULL;
		if (is_removal(event->changes[i]))
			event->removal = event->changes[i];
	}
	for (int covered = 0; event->removal != NULL && covered <= 1; covered++)
		event->removed[covered] = price(event, true, covered).each;

	struct price after = price(event, false, true);
	struct cost each = take_offset(event,
	    (struct cost){after.each.wait - event->removed[true].wait,
		after.each.runner - event->removed[true].runner});

	if (fabs(each.wait) < fmax(SHAPE_WAIT_LEAST, SHAPE_WAIT_SHARE * after.whole.wait))
		each.wait = 0;
	if (fabs(each.runner) < fmax(SHAPE_RUNNER_LEAST, SHAPE_RUNNER_SHARE * after.whole.runner))
		each.runner = 0;

	double decisive = each.wait != 0 ? each.wait : each.runner;

	/*
	 * A change and its revert are one finding: the first, unless it was a gain that
	 * had lasted.
	 */
	if (decisive == 0 || (reverts && (decisive < 0 || (is_lapse && !undone))) ||
	    (decisive < 0 && undone && !is_lapse))
		return;
	SORT(event->changes, event->count, heaviest_first);
	report(event, each, after.whole.wait);
}

static uint32_t
range_of(const struct layout_change *change)
{
	return change->blame.bad->push->index - change->blame.good->push->index;
}

/* Changes whose ranges of commits overlap are treated as one event. */
static void
examine_all(struct search *search, struct layout *layout)
{
	const struct layout_change **by_key = ARENA_ARRAY(&layout->arena,
	    const struct layout_change *, search->period->n_jobs + search->period->n_series);
	const struct layout_change *change = layout->changes;

	for (size_t left = layout->n_changes; left > 0;) {
		struct event event = {search, layout, .by_key = by_key, .surest = change};

		for (; left > 0 &&
		     (change == event.surest ||
			 change->blame.good->push->index < event.surest->blame.bad->push->index);
		     change++, left--) {
			if (range_of(change) < range_of(event.surest))
				event.surest = change;
			if (by_key[change->key] == NULL) {
				by_key[change->key] = change;
				ARENA_PUSH(&layout->arena, event.changes, event.count, change);
			}
		}
		if (event.changes != NULL)
			examine(&event);
		for (size_t i = 0; i < event.count; i++)
			by_key[event.changes[i]->key] = NULL;
	}
}

static void
find(struct search *search)
{
	struct layout layout;

	layout_read(&layout, search->period);
	for (size_t i = 0; i < search->period->n_series; i++) {
		struct period_series *const *series = search->period->series;
		size_t first = 0;

		while (series[first]->branch != series[i]->branch)
			first++;
		for (int of_requests = 0; first == i && of_requests <= 1; of_requests++) {
			layout_find_changes(&layout, series[i]->branch, of_requests);
			examine_all(search, &layout);
		}
	}
	arena_free(&layout.arena);
}

const struct cause shape_cause = {.search = find};
