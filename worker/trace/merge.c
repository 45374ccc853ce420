#include "worker/trace/merge.h"

#include <stdlib.h>

#include "common/base.h"

/* How much a report of an attempt is worth. */
static int
rank(const Attempt *attempt)
{
	return (int)model_progress(attempt) +
	    (attempt->finished != 0 ? 1 + (int)attempt->source : 0);
}

/* Where hooks report no queue time, the API adds it to an attempt that is already exported. */
static void
amend(struct plan *plan, struct plan_entry *entry, const Attempt *report)
{
	Attempt *attempt = entry->attempt;

	if (!plan->event->pipeline->runs_once || attempt->started == 0 || attempt->queued >= 0 ||
	    report->queued < 0)
		return;
	attempt->queued = report->queued;
	attempt->runner = report->runner;
	attempt->amends = entry->changed = true;
	plan->n_amended++;
}

/* A wait that began before the pipeline's last stop was canceled with it. */
static int64_t
inherited_queue(const struct plan *plan, const Attempt *old, const Attempt *report)
{
	int64_t horizon = plan->history->horizon;

	if (old->finished != 0)
		return old->queued;
	return old->enqueued < horizon && horizon < report->started
	    ? -1
	    : model_queued_since(report, old->enqueued);
}

static void
take_report(struct plan *plan, struct plan_entry *entry, const Attempt *report)
{
	const Attempt *old = entry->attempt;

	entry->report = report;
	if (old != NULL && old->run != 0) {
		amend(plan, entry, report);
		return;
	}

	if (old == NULL || rank(report) > rank(old) ||
	    (plan->stop != 0 && rank(report) == rank(old) && report->finished != 0)) {
		entry->attempt = arena_copy(plan->arena, report, sizeof(*report));
		entry->attempt->awaited_by = old != NULL ? old->awaited_by : 0;
		/*
		 * The later a payload was built, the earlier it dates a wait that led
		 * to no start.
		 */
		if (old != NULL && old->finished != 0 && report->started == 0)
			entry->attempt->enqueued = GREATER(report->enqueued, old->enqueued);
		if (old != NULL && report->queued_on_arrival && report->started != 0)
			entry->attempt->queued = inherited_queue(plan, old, report);
		/* A Job Hook has more detail on these than the API does. */
		if (old != NULL && old->source == SOURCE__JOB_HOOK &&
		    report->source == SOURCE__API) {
			entry->attempt->runner = old->runner != NULL ? old->runner : report->runner;
			entry->attempt->environment = old->environment;
		}
		entry->changed = true;
	}
	/*
	 * Possibly only one hook shows that it waited for approval, and that hook may come at any
	 * time.
	 */
	if (old != NULL && (old->gated || report->gated) && !entry->attempt->gated) {
		model_gate(entry->attempt);
		entry->changed = true;
	}
	if (entry->attempt->finished == 0 && entry->attempt->started == 0 &&
	    entry->attempt->enqueued == 0 && report->hold != HOLD__UNHELD &&
	    report->hold != entry->attempt->hold) {
		entry->attempt->hold = report->hold;
		entry->changed = true;
	}
	/* A trigger made from its child's extent has no name of its own. */
	const Attempt *other = entry->attempt == old ? report : old;
	if (other != NULL && entry->attempt->name[0] == '\0' && other->name[0] != '\0') {
		entry->attempt->name = other->name;
		entry->attempt->stage = other->stage;
		entry->changed = true;
	}
}

static int
by_id(const void *a, const void *b)
{
	return model_id_order((*(Attempt *const *)a)->id, (*(Attempt *const *)b)->id);
}

void
merge_attempts(struct plan *plan, bool again)
{
	size_t n_known = 0, n_reports = plan->event->n_attempts;
	Attempt **known = ARENA_ARRAY(plan->arena, Attempt *, plan->known->n_attempts);
	Attempt **reports =
	    arena_copy(plan->arena, plan->event->attempts, n_reports * sizeof(Attempt *));

	for (size_t i = 0; i < plan->known->n_attempts; i++)
		if (!plan->known->attempts[i]->is_child)
			known[n_known++] = plan->known->attempts[i];
	qsort(known, n_known, sizeof(Attempt *), by_id);
	qsort(reports, n_reports, sizeof(Attempt *), by_id);
	plan->entries = ARENA_ARRAY(plan->arena, struct plan_entry, n_known + n_reports);
	for (size_t k = 0, r = 0; k < n_known || r < n_reports;) {
		struct plan_entry *entry = &plan->entries[plan->n_entries++];
		bool is_known =
		    r == n_reports || (k < n_known && by_id(&known[k], &reports[r]) <= 0);
		const char *id = is_known ? known[k]->id : reports[r]->id;

		if (is_known) {
			entry->attempt = arena_copy(plan->arena, known[k++], sizeof(Attempt));
			entry->changed = again;
			if (again)
				entry->attempt->run = entry->attempt->awaited_by = 0;
		}
		for (; r < n_reports && model_same(reports[r]->id, id); r++)
			take_report(plan, entry, reports[r]);
	}
}

static int
to_entry(const void *id, const void *entry)
{
	return model_id_order(id, ((const struct plan_entry *)entry)->attempt->id);
}

void
merge_children(struct plan *plan)
{
	for (size_t i = 0; i < plan->known->n_attempts; i++) {
		Attempt *child = plan->known->attempts[i];

		if (child->is_child &&
		    bsearch(child->id, plan->entries, plan->n_entries, sizeof(*plan->entries),
			to_entry) == NULL)
			ARENA_PUSH(plan->arena, plan->children, plan->n_children, child);
	}
}
