#include "daemon/analyst/report/spending.h"

#include <string.h>

#include "common/base.h"
#include "daemon/analyst/history/bill.h"

/* Where each job has a class of its own, the further ones count only in the report's total. */
#define CLASSES_MAX 20000

/* The key's names are the last of: server, repo, workflow, child and name. */
static Expense *
expense_of(struct lookup *list, struct table_key key)
{
	Expense *expense = lookup_record(list, key, sizeof(*expense));

	if (expense->name == NULL) {
		char **names[] = {&expense->server, &expense->repo, &expense->workflow,
		    &expense->child, &expense->name};

		expense__init(expense);
		for (size_t i = 0; i < key.n_strings; i++)
			*names[COUNT(names) - key.n_strings + i] = lookup_names(expense)[i];
	}
	return expense;
}

/* NULL for a new one beyond the limit. */
static Expense *
class_of(struct spending *spending, const char *name, struct bill bill)
{
	struct lookup *list = bill.unpriced > 0 ? &spending->unpriced : &spending->priced;

	return list->count < CLASSES_MAX ? expense_of(list, LOOKUP_KEY(0, name))
					 : lookup_find(list, LOOKUP_KEY(0, name));
}

static void
add(Expense *expense, const struct period_attempt *attempt, struct bill bill)
{
	expense->runner_seconds += period_ran(attempt);
	expense->cost += bill.cost;
	expense->unpriced_seconds += bill.unpriced;
}

static void
count_job(struct spending *spending, const struct period_job *job)
{
	const struct period_series *series = job->family->series;
	Expense *family = NULL, *class = NULL;
	period_name class_name = NULL;

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];

		if (!attempt->pipeline->selected || attempt->trigger || period_ran(attempt) <= 0)
			continue;

		struct bill bill = bill_of(attempt);

		if (family == NULL)
			family = expense_of(&spending->jobs,
			    LOOKUP_KEY(0, series->project->server, series->project->repo,
				series->workflow, job->place, job->family->name));
		if (attempt->runner_class != class_name)
			class = class_of(spending, class_name = attempt->runner_class, bill);
		spending->rounding += bill_rounding(attempt);
		add(family, attempt, bill);
		if (class != NULL)
			add(class, attempt, bill);
	}
}

void
spending_count(struct spending *spending, const struct period *period)
{
	for (size_t i = 0; bill_has_prices() && i < period->n_jobs; i++)
		if (period->jobs[i]->selected)
			count_job(spending, period->jobs[i]);
}

static int
by_cost(const void *a, const void *b)
{
	const Expense *x = *(Expense *const *)a, *y = *(Expense *const *)b;

	if (x->cost != y->cost)
		return ORDER(y->cost, x->cost);
	return x->runner_seconds != y->runner_seconds ? ORDER(y->runner_seconds, x->runner_seconds)
						      : strcmp(x->name, y->name);
}

static Expenses *
largest(struct arena *arena, const struct lookup *list, size_t limit)
{
	Expenses *shown = arena_message(arena, &expenses__descriptor);

	SORT(list->records, list->count, by_cost);
	for (size_t i = 0; i < LESSER(list->count, limit); i++)
		ARENA_PUSH(
		    arena, shown->items, shown->n_items, arena_clone(arena, list->records[i]));
	shown->left_out = (int64_t)(list->count - shown->n_items);
	return shown;
}

void
spending_finish(struct arena *arena, Report *report, struct spending *spending, size_t limit)
{
	if (!bill_has_prices())
		return;
	report->spending = arena_message(arena, &spending__descriptor);
	report->spending->priced = largest(arena, &spending->priced, limit);
	report->spending->unpriced = largest(arena, &spending->unpriced, limit);
	report->spending->jobs = largest(arena, &spending->jobs, limit);
	report->spending->rounding = spending->rounding;
}

void
spending_free(struct spending *spending)
{
	lookup_free(&spending->priced);
	lookup_free(&spending->unpriced);
	lookup_free(&spending->jobs);
}
