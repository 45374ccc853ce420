#include "daemon/analyst/causes/cost.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/history/filter.h"

#define JOBS_MAX 200

struct cost_item {
	const struct period_pipeline *pipeline;
	const struct period_job *job;
	struct cost cost;
	struct replay_edit edit; /* if it has an attempt */
};

struct settlement {
	struct search *search;
	Charges *charges;
	struct lookup kinds;
	double *by_job;
};

static void
add_item(struct search *search, struct cost_item item)
{
	ARENA_PUSH(&search->scratch, search->items, search->n_items, item);
}

void
cost_add(struct search *search, const struct period_pipeline *pipeline,
    const struct period_job *job, struct cost cost)
{
	add_item(search, (struct cost_item){pipeline, job, cost});
}

static int
by_push(const void *a, const void *b)
{
	const struct period_pipeline *x = ((const struct cost_item *)a)->pipeline,
				     *y = ((const struct cost_item *)b)->pipeline;
	int64_t first = x->push != NULL ? (int64_t)x->push->index : -1,
		second = y->push != NULL ? (int64_t)y->push->index : -1;

	return first != second ? ORDER(first, second) : ORDER(x->index, y->index);
}

Charges *
cost_new_charges(struct search *search)
{
	Charges *charges = arena_message(search->arena, &charges__descriptor);

	charges->project = search->period->project.key;
	charges->server = (char *)search->period->project.server;
	charges->repo = (char *)search->period->project.repo;
	return charges;
}

uint32_t
cost_kind_index(struct arena *arena, Charges *charges, struct lookup *kinds,
    const struct period_pipeline *pipeline)
{
	RunKind kind = filter_kind_of(pipeline);
	uint32_t *index = lookup_record(
	    kinds, LOOKUP_KEY(kind.origin, kind.workflow, kind.branch, kind.ref), sizeof(*index));

	if (kinds->count > charges->n_kinds) {
		*index = (uint32_t)charges->n_kinds;
		ARENA_PUSH(arena, charges->kinds, charges->n_kinds,
		    arena_copy(arena, &kind, sizeof(kind)));
	}
	return *index;
}

void
cost_list_job(struct arena *arena, Charges *charges, const struct period_job *job, double seconds)
{
	Charges__Job *listed = arena_message(arena, &charges__job__descriptor);

	listed->workflow = (char *)job->family->series->workflow;
	listed->child = (char *)job->place;
	listed->name = (char *)job->name;
	listed->seconds = seconds;
	ARENA_PUSH(arena, charges->jobs, charges->n_jobs, listed);
}

/* Never 0, so that an edit of no size still gets a share. */
static double
size_of(const struct replay_edit *edit)
{
	return edit->attempt == NULL ? 0
				     : 1 + fabsf(edit->less_queue) + fabsf(edit->less_run) +
		fabsf(edit->sooner) + (edit->vanishes ? period_ran(edit->attempt) : 0);
}

/* What the push would have saved is shared among its pipelines by the size of their edits. */
static void
settle_push(struct settlement *settlement, const struct cost_item *items, size_t count)
{
	struct arena *arena = settlement->search->arena;
	struct replay *replay = &settlement->search->replay;
	const struct period_push *push = items->pipeline->push;
	Charges *charges = settlement->charges;
	double size = 0;

	for (const struct cost_item *item = items; item < items + count; item++) {
		if (item->edit.attempt != NULL)
			replay_add(replay, item->edit);
		size += size_of(&item->edit);
	}

	double saving = replay_push_saving(replay, push);

	for (const struct cost_item *item = items, *end = items + count; item < end;) {
		const struct period_pipeline *pipeline = item->pipeline;
		struct cost sum = {0};

		for (; item < end && item->pipeline == pipeline; item++) {
			sum.wait += push != NULL ? item->cost.wait : 0;
			sum.wait += size > 0 ? saving * size_of(&item->edit) / size : 0;
			sum.runner += item->cost.runner;
			sum.lost += item->cost.lost;
			bill_add(&sum.bill, item->cost.bill);
			if (item->job != NULL)
				settlement->by_job[item->job->index] += item->cost.lost;
		}
		ARENA_PUSH(arena, charges->kind, charges->n_kind,
		    cost_kind_index(arena, charges, &settlement->kinds, pipeline));
		ARENA_PUSH(arena, charges->created, charges->n_created, pipeline->created);
		ARENA_PUSH(arena, charges->wait, charges->n_wait, (float)sum.wait);
		ARENA_PUSH(arena, charges->runner, charges->n_runner, (float)sum.runner);
		ARENA_PUSH(arena, charges->lost, charges->n_lost, (float)sum.lost);
		if (!bill_has_prices())
			continue;
		ARENA_PUSH(arena, charges->cost, charges->n_cost, (float)sum.bill.cost);
		ARENA_PUSH(arena, charges->unpriced, charges->n_unpriced, (float)sum.bill.unpriced);
	}
}

static int
by_seconds(const void *a, const void *b)
{
	return ORDER(
	    fabs((*(Charges__Job *const *)b)->seconds), fabs((*(Charges__Job *const *)a)->seconds));
}

void
cost_sort_jobs(Charges *charges)
{
	SORT(charges->jobs, charges->n_jobs, by_seconds);
}

Charges *
cost_settle(struct search *search)
{
	for (size_t i = 0; i < search->replay.n_edits; i++)
		add_item(search,
		    (struct cost_item){search->replay.edits[i].attempt->pipeline,
			.edit = search->replay.edits[i]});
	search->replay.n_edits = 0;
	if (search->n_items == 0)
		return NULL;

	const struct period *period = search->period;
	Charges *charges = cost_new_charges(search);
	struct settlement settlement = {
	    search, charges, .by_job = ARENA_ARRAY(&search->scratch, double, period->n_jobs)};
	const struct cost_item *items = search->items;

	SORT(search->items, search->n_items, by_push);
	for (size_t first = 0, end = 0; first < search->n_items; first = end) {
		while (end < search->n_items &&
		    items[end].pipeline->push == items[first].pipeline->push)
			end++;
		settle_push(&settlement, items + first, end - first);
	}
	for (size_t i = 0; i < period->n_jobs; i++)
		if (settlement.by_job[i] != 0)
			cost_list_job(
			    search->arena, charges, period->jobs[i], settlement.by_job[i]);
	cost_sort_jobs(charges);
	charges->n_jobs = LESSER(charges->n_jobs, JOBS_MAX);
	lookup_free(&settlement.kinds);
	arena_free(&search->scratch);
	search->items = NULL;
	search->n_items = 0;
	return charges;
}

struct bill
cost_bill_at(const Charges *charges, size_t index)
{
	return index < LESSER(charges->n_cost, charges->n_unpriced)
	    ? (struct bill){charges->cost[index], charges->unpriced[index]}
	    : (struct bill){.unpriced = bill_has_prices() ? charges->runner[index] : 0};
}

void
cost_attach(struct arena *arena, Finding *finding, Charges *charges)
{
	if (charges == NULL)
		return;

	/* An array that was unpacked has no room to grow. */
	Charges **all = ARENA_ARRAY(arena, Charges *, finding->n_charges + 1);

	for (size_t i = 0; i < finding->n_charges; i++)
		all[i] = finding->charges[i];
	all[finding->n_charges++] = charges;
	finding->charges = all;
	finding->pipelines += (int64_t)charges->n_created;
	for (size_t i = 0; i < charges->n_created; i++) {
		finding->wait += charges->wait[i];
		finding->runner_seconds += charges->runner[i];
		finding->lost += charges->lost[i];
	}
}
