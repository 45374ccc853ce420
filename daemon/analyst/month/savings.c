#include "daemon/analyst/month/savings.h"

#include <math.h>

#include "common/model.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/findings/share.h"
#include "daemon/analyst/history/filter.h"

/* The runs from `start` had the problem, and those from `fixed` until `end` did not. */
struct span {
	int64_t start, fixed, end;
	int64_t baseline; /* when the project last got worse before the fix, if after `start` */
};

struct side {
	double runs[SAVINGS_MEASURES], sum[SAVINGS_MEASURES];
};

/* Nothing shows that a red branch or an outage would have gone on. */
static bool
is_incident(const Finding *finding)
{
	return finding->cause == CAUSE_BROKEN || finding->is_outage;
}

/* 0 if the finding is not a fix. An unexplained change has no single moment. */
static int64_t
fixed_at(const Finding *finding)
{
	if (finding->is_unexplained)
		return 0;
	if (!finding->worse)
		return finding->time;
	return finding->ongoing ? 0 : finding->ended;
}

static int
by_time(const void *a, const void *b)
{
	return ORDER((*(MonthFix *const *)a)->time, (*(MonthFix *const *)b)->time);
}

void
savings_find(struct arena *arena, struct savings *savings, int64_t since)
{
	for (size_t i = 0; i < savings->findings.count; i++) {
		Finding *finding = savings->findings.items[i];
		int64_t time = fixed_at(finding);

		if (time == 0 || time < since || time > savings->both->until ||
		    share_of_finding(arena, finding, savings->both) == NULL)
			continue;

		MonthFix *fix = arena_message(arena, &month_fix__descriptor);

		fix->finding = finding;
		fix->time = time;
		if (!is_incident(finding))
			fix->saved = arena_message(arena, &month_sums__descriptor);
		ARENA_PUSH(arena, savings->fixes, savings->n_fixes, fix);
	}
	SORT(savings->fixes, savings->n_fixes, by_time);
}

static const Charges *
charges_in(const Finding *finding, int64_t project)
{
	for (size_t i = 0; i < finding->n_charges; i++)
		if (finding->charges[i]->project == project)
			return finding->charges[i];
	return NULL;
}

/* A cache that misses is reported as a slowdown where its lookups are unknown. */
static uint32_t
sort_of(const Finding *finding)
{
	return finding->cause == CAUSE_CACHE ? CAUSE_SLOWER : finding->cause;
}

static bool
is_same_trouble(const Finding *a, const Finding *b)
{
	if (sort_of(a) != sort_of(b))
		return false;
	if (ids_is_of_runners(a))
		return model_same(a->part, b->part);
	for (size_t i = 0; i < a->n_jobs; i++)
		if (model_among(b->jobs, b->n_jobs, a->jobs[i]))
			return true;
	return a->n_jobs + b->n_jobs == 0;
}

/* A fix stops saving when its problem returns, so that a second fix does not save it again. */
static struct span
span_of(const struct savings *savings, const MonthFix *fix, const Charges *charges)
{
	const Finding *finding = fix->finding;
	struct span span = {finding->worse ? finding->time : finding->start, fix->time, INT64_MAX};

	if (!finding->worse && !finding->ongoing && finding->ended != 0)
		span.end = finding->ended;
	/* A creep begins at its `start`, and is compared with all that came before. */
	if (!finding->worse && span.start >= span.fixed)
		span.start = 0;
	for (size_t i = 0; finding->worse && i < charges->n_created; i++)
		span.fixed = GREATER(span.fixed, charges->created[i] + 1);
	span.baseline = span.start;
	for (size_t i = 0; i < savings->findings.count; i++) {
		const Finding *other = savings->findings.items[i];

		if (other == finding || !other->worse || is_incident(other) ||
		    charges_in(other, charges->project) == NULL)
			continue;
		if (other->time < fix->time && (other->ongoing || other->ended > fix->time))
			span.baseline = GREATER(span.baseline, other->time);
		else if (other->time >= fix->time && is_same_trouble(finding, other))
			span.end = LESSER(span.end, other->time);
	}
	return span;
}

static bool
counts_for(const struct savings_run *run, enum savings_measure measure)
{
	return measure != SAVINGS_WAIT || run->is_push;
}

static struct side
sum_runs(const struct savings_run *runs, size_t count, int64_t from, int64_t end)
{
	struct side side = {0};

	for (const struct savings_run *run = runs; run < runs + count; run++) {
		if (run->created < from || run->created >= end)
			continue;
		for (enum savings_measure m = 0; m < SAVINGS_MEASURES; m++) {
			side.runs[m] += counts_for(run, m);
			side.sum[m] += run->of[m];
		}
	}
	return side;
}

static struct side
sum_charges(const Charges *charges, const Inquiry *filter, int64_t from, int64_t end)
{
	struct side side = {0};

	for (size_t i = 0; i < charges->n_created; i++) {
		int64_t created = charges->created[i];

		if (created < from || created >= end ||
		    !filter_passes_run(filter, charges->kinds[charges->kind[i]], created))
			continue;
		side.sum[SAVINGS_WAIT] += charges->wait[i];
		side.sum[SAVINGS_RUNNER] += charges->runner[i];
		side.sum[SAVINGS_COST] += cost_bill_at(charges, i).cost;
	}
	return side;
}

static void
add_saved(MonthSums *sums, const double each[SAVINGS_MEASURES], const struct side *after)
{
	sums->wait_seconds += each[SAVINGS_WAIT] * after->runs[SAVINGS_WAIT];
	sums->runner_seconds += each[SAVINGS_RUNNER] * after->runs[SAVINGS_RUNNER];
	sums->cost += each[SAVINGS_COST] * after->runs[SAVINGS_COST];
}

/* What a fix made worse, such as the bill after adding shards, is negative and counts in full. */
static void
reckon(const struct savings *savings, MonthFix *fix, const Charges *charges,
    struct savings_run *runs, size_t count, MonthSums *sum)
{
	bool was_problem = fix->finding->worse;
	struct span span = span_of(savings, fix, charges);
	struct side before = sum_runs(runs, count, span.start, span.fixed),
		    latest = sum_runs(runs, count, span.baseline, span.fixed),
		    after = sum_runs(runs, count, span.fixed, span.end),
		    charged = was_problem
	    ? sum_charges(charges, savings->both, span.start, span.fixed)
	    : sum_charges(charges, savings->both, span.fixed, span.end);
	double each[SAVINGS_MEASURES] = {0};

	for (enum savings_measure m = 0; m < SAVINGS_MEASURES; m++) {
		if (latest.runs[m] == 0 || after.runs[m] == 0)
			continue;

		double accounted = charged.sum[m] / (was_problem ? before.runs[m] : -after.runs[m]),
		       improved = latest.sum[m] / latest.runs[m] - after.sum[m] / after.runs[m];

		each[m] = fmin(accounted, fmax(improved, 0));
	}
	add_saved(fix->saved, each, &after);
	add_saved(sum, each, &after);
	fix->saved->pushes += (int64_t)after.runs[SAVINGS_WAIT];
	fix->saved->pipelines += (int64_t)after.runs[SAVINGS_RUNNER];

	/* Later fixes see the runs as if this one had not been made, and so cannot claim it. */
	for (struct savings_run *run = runs; run < runs + count; run++)
		for (enum savings_measure m = 0; m < SAVINGS_MEASURES; m++)
			if (run->created >= span.fixed && run->created < span.end &&
			    counts_for(run, m))
				run->of[m] += (float)each[m];
}

void
savings_reckon(const struct savings *savings, int64_t project, struct savings_run *runs,
    size_t count, MonthSums *sum)
{
	for (size_t i = 0; i < savings->n_fixes && count > 0; i++) {
		MonthFix *fix = savings->fixes[i];
		const Charges *charges = charges_in(fix->finding, project);

		if (fix->saved != NULL && charges != NULL)
			reckon(savings, fix, charges, runs, count, sum);
	}
}
