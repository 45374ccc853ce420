#include "daemon/analyst/report/waste.h"

#include <string.h>

#include "daemon/analyst/history/bill.h"
#include "daemon/analyst/waste/cure.h"

#define KINDS (WASTE__KIND__NEVER_PASSES + 1)

struct workflow {
	System system;
	struct cure_cancels cancels;
};

/* One kind in one workflow. Its names are the server, the project and the workflow. */
struct waste_tally {
	const struct workflow *workflow;
	Waste__Kind kind;
	Waste__Amount amount;
	int64_t pipelines, last_pipeline;
	struct reason {
		double seconds;
		const double *chief; /* the record of the family with the largest part */
	} reasons[NEEDLESS_REASONS];
};

/* A part costs what it added to its attempt's bill, which with whole minutes may be nothing. */
static void
add_part(struct waste *waste, struct workflow *workflow, const struct period_attempt *attempt,
    enum needless_reason why, double from, double until)
{
	if (why == NEEDLESS_NOT || until <= from)
		return;

	const struct period_family *family = attempt->job->family;
	struct waste_tally *tally = lookup_record(&waste->tallies,
	    (struct table_key){
		(uintptr_t)workflow + needless_kinds[why], lookup_names(workflow), 3},
	    sizeof(*tally));
	struct reason *reason = &tally->reasons[why];
	struct bill with = bill_of_part(attempt, period_ran(attempt) - from),
		    without = bill_of_part(attempt, period_ran(attempt) - until);
	double *own = lookup_record(&waste->families,
	    LOOKUP_KEY((uintptr_t)reason, family->place, family->name), sizeof(double));

	if (tally->workflow == NULL)
		*tally = (struct waste_tally){workflow, needless_kinds[why], WASTE__AMOUNT__INIT};
	tally->amount.runner_seconds += until - from;
	tally->amount.cost += with.cost - without.cost;
	tally->amount.unpriced_seconds += with.unpriced - without.unpriced;
	tally->pipelines += tally->last_pipeline != attempt->pipeline->key;
	tally->last_pipeline = attempt->pipeline->key;
	reason->seconds += until - from;
	*own += until - from;
	if (reason->chief == NULL || *own > *reason->chief)
		reason->chief = own;
}

static void
count_pipeline(
    struct waste *waste, const struct period_pipeline *pipeline, const struct twins *twins)
{
	const struct period_project *project = pipeline->series->project;
	struct workflow *workflow = lookup_record(&waste->workflows,
	    LOOKUP_KEY(project->key, project->server, project->repo, pipeline->series->workflow),
	    sizeof(*workflow));
	struct cure_cancels *cancels = &workflow->cancels;
	struct needless_run run = needless_begin(pipeline, twins);

	workflow->system = project->system;
	cancels->lately += run.canceled && cancels->lately == cancels->replaced;
	cancels->replaced += run.replaced;
	cancels->canceled += run.canceled;
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		struct needless_attempt own = needless_judge(&run, attempt);

		if (attempt->trigger || !attempt->job->selected)
			continue;
		waste->all_seconds += period_ran(attempt);
		add_part(waste, workflow, attempt, own.before, 0, own.cut);
		add_part(waste, workflow, attempt, own.after, own.cut, period_ran(attempt));
	}
	lookup_free(&run.twin_jobs);
}

void
waste_count(struct waste *waste, const struct period *period)
{
	struct arena arena = {0};
	const struct twins *twins = twins_find(&arena, period);

	for (size_t i = period->n_pipelines; i-- > 0;)
		if (period->pipelines[i]->selected)
			count_pipeline(waste, period->pipelines[i], &twins[i]);
	arena_free(&arena);
}

static int
by_seconds(const void *a, const void *b)
{
	const struct waste_tally *x = *(struct waste_tally *const *)a,
				 *y = *(struct waste_tally *const *)b;
	int order = ORDER(y->amount.runner_seconds, x->amount.runner_seconds);

	for (size_t i = 0; i < 3 && order == 0; i++)
		order = strcmp(lookup_names(x)[i], lookup_names(y)[i]);
	return order != 0 ? order : ORDER(x->kind, y->kind);
}

static Waste__Item *
item_of(struct arena *arena, const struct waste_tally *tally)
{
	Waste__Item *item = arena_message(arena, &waste__item__descriptor);
	char *const *names = lookup_names(tally);
	enum needless_reason why = NEEDLESS_NOT;

	for (enum needless_reason each = 0; each < NEEDLESS_REASONS; each++)
		if (tally->reasons[each].seconds > tally->reasons[why].seconds)
			why = each;
	item->kind = tally->kind;
	item->server = arena_strdup(arena, names[0]);
	item->repo = arena_strdup(arena, names[1]);
	item->workflow = arena_strdup(arena, names[2]);
	item->child = arena_strdup(arena, lookup_names(tally->reasons[why].chief)[0]);
	item->job = arena_strdup(arena, lookup_names(tally->reasons[why].chief)[1]);
	item->pipelines = tally->pipelines;
	item->amount = arena_copy(arena, &tally->amount, sizeof(tally->amount));
	cure_describe(arena, item, tally->workflow->system, why, tally->workflow->cancels);
	return item;
}

static void
add_amount(Waste__Amount *sum, const Waste__Amount *amount)
{
	sum->runner_seconds += amount->runner_seconds;
	sum->cost += amount->cost;
	sum->unpriced_seconds += amount->unpriced_seconds;
}

Waste *
waste_finish(struct arena *arena, struct waste *waste, size_t limit)
{
	Waste *whole = arena_message(arena, &waste__descriptor);

	whole->total = arena_message(arena, &waste__amount__descriptor);
	while (whole->n_kinds < KINDS)
		ARENA_PUSH(arena, whole->kinds, whole->n_kinds,
		    arena_message(arena, &waste__amount__descriptor));
	SORT(waste->tallies.records, waste->tallies.count, by_seconds);
	for (size_t i = 0; i < waste->tallies.count; i++) {
		const struct waste_tally *tally = waste->tallies.records[i];

		add_amount(whole->total, &tally->amount);
		add_amount(whole->kinds[tally->kind], &tally->amount);
		if (i < limit)
			ARENA_PUSH(arena, whole->items, whole->n_items, item_of(arena, tally));
	}
	whole->left_out = (int64_t)(waste->tallies.count - whole->n_items);
	whole->share =
	    waste->all_seconds > 0 ? whole->total->runner_seconds / waste->all_seconds : 0;
	return whole;
}

void
waste_free(struct waste *waste)
{
	lookup_free(&waste->workflows);
	lookup_free(&waste->tallies);
	lookup_free(&waste->families);
}
