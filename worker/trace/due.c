#include "worker/trace/due.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/lineage.h"
#include "worker/trace/in_place.h"

/*
 * A cancellation may reach a waiting job only after its pipeline has stopped. A job that was not
 * yet queued belongs to that stop only if the stop was the cancellation. Otherwise it may belong to
 * a later run.
 */
static bool
canceled_with_last_stop(const History *history, const Attempt *attempt)
{
	int64_t enqueued = attempt->started != 0 ? model_enqueued(attempt) : attempt->enqueued;
	int64_t since = GREATER(enqueued, attempt->created);

	return attempt->result == RESULT__CANCELLATION && attempt->finished >= history->horizon &&
	    since != 0 && since < history->horizon &&
	    (enqueued != 0 || history->pipeline->state == STATE__CANCELED);
}

/* An attempt that began after the last stop belongs to a run that has yet to stop. */
static bool
is_due(const struct plan *plan, const struct plan_entry *entry)
{
	const Attempt *attempt = entry->attempt;
	int64_t began = plan_second(model_began(attempt)),
		horizon = plan_second(plan->history->horizon);

	return (entry->report != NULL && plan->stop != 0) || attempt->awaited_by != 0 ||
	    plan->history->pipeline->runs_once || entry->superseded || began < horizon ||
	    (began == horizon && attempt->source == SOURCE__INFERRED) ||
	    (plan->history->pipeline->reruns_in_place &&
		attempt->finished <= plan->history->horizon) ||
	    (model_began(attempt) < plan->history->horizon &&
		attempt->finished <= plan->history->horizon) ||
	    canceled_with_last_stop(plan->history, attempt);
}

static uint32_t
covering_run(const struct plan *plan, const Attempt *attempt)
{
	const History *history = plan->history;
	int64_t began = plan_second(canceled_with_last_stop(history, attempt)
		? LESSER(model_began(attempt), history->horizon)
		: model_began(attempt));

	for (size_t n = history->n_runs; n > 1; n--)
		if (began >= plan_second(history->runs[n - 2]->end) &&
		    (history->runs[n - 1] == plan->run ||
			began <= plan_second(history->runs[n - 1]->end)))
			return (uint32_t)n;
	/* A stop with no end time awaits even what an earlier run has yet to report. */
	if (history->pipeline->reruns_in_place && began < plan_second(history->runs[0]->end))
		return 1;
	return attempt->awaited_by >= 1 && attempt->awaited_by <= history->n_runs
	    ? attempt->awaited_by
	    : 1;
}

static bool
same_job(const Attempt *a, const Attempt *b)
{
	return a->name[0] != '\0' && a->trigger == b->trigger && strcmp(a->name, b->name) == 0;
}

/* An exported attempt's creation is not known, so if ids give no order, its end is used. */
static int
by_job(const void *a, const void *b)
{
	const Attempt *x = (*(struct plan_entry *const *)a)->attempt,
		      *y = (*(struct plan_entry *const *)b)->attempt;
	int order =
	    x->trigger != y->trigger ? ORDER(x->trigger, y->trigger) : strcmp(x->name, y->name);

	if (order == 0 && model_id_number(x->id) == 0)
		order = ORDER(x->finished, y->finished);
	return order != 0 ? order : model_id_order(x->id, y->id);
}

static int
by_run(const void *a, const void *b)
{
	const Attempt *x = (*(struct plan_entry *const *)a)->attempt,
		      *y = (*(struct plan_entry *const *)b)->attempt;

	return x->run != y->run ? ORDER(x->run, y->run) : model_id_order(x->id, y->id);
}

/* Some of the finished attempts of one name, in order. */
struct namesakes {
	struct plan_entry **entries;
	struct lineage *links;
	size_t count;
	bool shared; /* one round holds several */
};

enum among { ALL, EXPORTED, EXPORTED_BEFORE };

static struct namesakes
link_among(const struct plan *plan, struct plan_entry **job, size_t count, enum among among)
{
	struct namesakes some = {ARENA_ARRAY(plan->arena, struct plan_entry *, count),
	    ARENA_ARRAY(plan->arena, struct lineage, count)};

	for (size_t i = 0; i < count; i++) {
		const Attempt *attempt = job[i]->attempt;
		uint32_t round = plan->event->pipeline->round != 0 ? attempt->run : 0;

		if ((among != ALL && attempt->run == 0) ||
		    (among == EXPORTED_BEFORE && job[i]->fresh))
			continue;
		some.shared |=
		    round != 0 && some.count > 0 && some.links[some.count - 1].round == round;
		some.links[some.count] = (struct lineage){lineage_mark(attempt->id),
		    attempt->repeats, round, attempt->result == RESULT__SUCCESS};
		some.entries[some.count++] = job[i];
	}
	lineage_link(some.links, some.count);
	return some;
}

/* A retry's export makes those before it due. */
static void
choose_due(struct plan *plan, struct plan_entry **job, size_t count)
{
	struct namesakes all = link_among(plan, job, count, ALL);

	for (size_t last = 0; last < count; last++) {
		bool later_exported = false, manual = false;

		if (all.links[last].next != LINEAGE_NONE)
			continue;
		for (size_t i = last; i != LINEAGE_NONE; i = all.links[i].previous)
			manual |= job[i]->attempt->manual;
		for (size_t i = last; i != LINEAGE_NONE; i = all.links[i].previous) {
			struct plan_entry *entry = job[i];

			entry->superseded = later_exported;
			if (plan_waits(entry->attempt) && is_due(plan, entry)) {
				entry->attempt->run = covering_run(plan, entry->attempt);
				/* Job Hooks do not report it, but a retry inherits it. */
				entry->attempt->manual = manual;
				entry->fresh = entry->changed = true;
			}
			later_exported |= entry->attempt->run != 0;
		}
	}
}

/* An attempt that ended before its round began is an earlier one's copy, and is never due. */
static void
choose_in_rounds(const History *history, struct plan_entry **job, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		Attempt *attempt = job[i]->attempt;
		uint32_t round = attempt->round;

		if (attempt->run == 0 && round >= 1 && round <= history->n_runs &&
		    (round == 1 || attempt->finished >= history->runs[round - 1]->start)) {
			attempt->run = round;
			job[i]->fresh = job[i]->changed = true;
		}
	}
	qsort(job, count, sizeof(struct plan_entry *), by_run);
}

static bool
run_passed(const struct plan *plan, const Attempt *attempt)
{
	const Run *run = plan_run_of(plan->history, attempt);

	return run == plan->run ? plan->event->pipeline->state == STATE__SUCCEEDED
				: run->result == RESULT__SUCCESS;
}

/* The attempt that a retry names may not have been reported. */
static bool
is_retry(const struct plan_entry *entry)
{
	const Attempt *attempt = entry->attempt;

	return entry->previous != NULL ||
	    (attempt->repeats != 0 && attempt->repeats != lineage_mark(attempt->id));
}

struct counts {
	int retries, flakes;
};

/*
 * Sets each entry's place among its job's attempts. If a round has several jobs of one name, a pass
 * shows a flake only if the round passed: the one that failed again may not have been reported yet.
 */
static struct counts
follow_jobs(const struct plan *plan, struct namesakes some)
{
	struct counts counts = {0};

	for (size_t first = 0; first < some.count; first++) {
		const Attempt *previous = NULL;
		bool failed = false, flaked = false;
		int number = 0;

		if (some.links[first].previous != LINEAGE_NONE)
			continue;
		for (size_t i = first; i != LINEAGE_NONE; i = some.links[i].next) {
			struct plan_entry *entry = some.entries[i];

			entry->number = ++number;
			entry->previous = previous;
			entry->superseded = some.links[i].next != LINEAGE_NONE;
			entry->flaky = failed && some.links[i].passed &&
			    (!some.shared || run_passed(plan, entry->attempt));
			failed |= model_result_failed(entry->attempt->result);
			flaked |= entry->flaky;
			counts.retries += is_retry(entry);
			previous = entry->attempt;
		}
		counts.flakes += flaked;
	}
	return counts;
}

/* Counts are based on what each export adds, so that the order of arrival does not matter. */
static void
count_exported(struct plan *plan, struct plan_entry **job, size_t count)
{
	struct counts before = follow_jobs(plan, link_among(plan, job, count, EXPORTED_BEFORE)),
		      now = follow_jobs(plan, link_among(plan, job, count, EXPORTED));
	int retries = now.retries - before.retries, flakes = now.flakes - before.flakes;

	/* The counts go on the retries, or else on the earlier attempts that came in after them. */
	for (int retry = 1; retry >= 0; retry--) {
		for (size_t i = count; i-- > 0;) {
			const Attempt *previous = job[i]->previous;
			Attempt *attempt = job[i]->attempt;

			if (!job[i]->fresh || is_retry(job[i]) != (retry != 0))
				continue;
			attempt->adds_retry = retries-- > 0;
			attempt->adds_flake = flakes-- > 0;
			plan->run_retries |= previous != NULL &&
			    attempt->run == plan->history->n_runs && previous->run < attempt->run;
		}
	}
}

void
due_export(struct plan *plan)
{
	struct plan_entry **finished =
	    ARENA_ARRAY(plan->arena, struct plan_entry *, plan->n_entries);
	size_t count = 0;

	for (size_t i = 0; i < plan->n_entries; i++)
		if (plan->entries[i].attempt->finished != 0)
			finished[count++] = &plan->entries[i];
	qsort(finished, count, sizeof(struct plan_entry *), by_job);
	for (size_t first = 0, next = 1; first < count; first = next++) {
		while (next < count && same_job(finished[first]->attempt, finished[next]->attempt))
			next++;
		if (plan->event->pipeline->round != 0)
			choose_in_rounds(plan->history, finished + first, next - first);
		else
			choose_due(plan, finished + first, next - first);
		count_exported(plan, finished + first, next - first);
	}
	plan->fresh = finished;
	for (size_t i = 0; i < plan->n_entries; i++)
		if (plan->entries[i].fresh)
			plan->fresh[plan->n_fresh++] = &plan->entries[i];
}

/* After a failure, one that was skipped may well be left for a later run. */
static bool
may_have_run(const struct plan *plan, const Attempt *attempt)
{
	return attempt->state == STATE__ACTIVE || attempt->state == STATE__IDLE ||
	    plan->event->pipeline->state == STATE__SUCCEEDED;
}

/* An attempt that outlives its run is exported by its own final report. */
void
due_await(struct plan *plan)
{
	bool open_ended = plan->run != NULL && in_place_is_open_ended(plan);

	for (size_t i = 0; i < plan->n_entries; i++) {
		struct plan_entry *entry = &plan->entries[i];
		Attempt *attempt = entry->attempt;
		bool goes_on = entry->report != NULL
		    ? entry->report->state == STATE__ACTIVE || entry->report->started != 0
		    : open_ended && may_have_run(plan, attempt);

		if (goes_on && attempt->finished == 0 && attempt->awaited_by == 0) {
			attempt->awaited_by = (uint32_t)plan->history->n_runs;
			entry->changed = true;
		}
	}
}
