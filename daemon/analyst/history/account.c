#include "daemon/analyst/history/account.h"

#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/replay.h"

#define DRAWS 8 /* samples for each push, of which jobs it would not have run */
#define GOLDEN 0.6180339887498949 /* its multiples spread evenly between 0 and 1 */

/* What one family did in the current push or pipeline. */
struct member {
	struct account_family *family;
	bool is_listed, retried, flaked, passed;
	float queue, run;
	double cut, critical_cut; /* the seconds that the latest edits took from it */
};

struct study {
	struct account *account;
	struct arena arena;
	struct member **of_job, **members;
	size_t n_members;
	struct replay replay;
};

static struct account_family *
family_of(struct account *account, const struct period_family *family)
{
	struct account_family *found = lookup_record(&account->families,
	    LOOKUP_KEY(0, family->series->workflow, family->place, family->name), sizeof(*found));

	found->workflow = lookup_names(found)[0];
	found->place = lookup_names(found)[1];
	found->name = lookup_names(found)[2];
	return found;
}

static void
begin(struct study *study, const struct period *period)
{
	study->of_job = ARENA_ARRAY(&study->arena, struct member *, period->n_jobs + 1);
	study->members = ARENA_ARRAY(&study->arena, struct member *, period->n_jobs + 1);
	for (size_t i = 0; i < period->n_jobs; i++) {
		const struct period_family *family = period->jobs[i]->family;
		struct member **first = &study->of_job[family->jobs[0]->index];

		if (*first == NULL) {
			*first = ARENA_ARRAY(&study->arena, struct member, 1);
			(*first)->family = family_of(study->account, family);
		}
		study->of_job[i] = *first;
	}
}

static enum account_side
side_at(const struct account *account, int64_t time)
{
	if (time < account->at - account->window || time >= account->at + account->window)
		return ACCOUNT_SIDES;
	return time >= account->at ? ACCOUNT_AFTER : ACCOUNT_BEFORE;
}

static bool
is_chosen(const struct account *account, const struct period_pipeline *pipeline)
{
	RunKind kind = filter_kind_of(pipeline);

	return account->filter != NULL
	    ? filter_passes_run(account->filter, &kind, pipeline->created)
	    : pipeline->selected;
}

enum account_side
account_side_of(const struct account *account, const struct period_push *push)
{
	bool chosen = account->filter == NULL && push->selected != NULL;

	for (size_t i = 0; account->filter != NULL && i < push->n_pipelines; i++)
		chosen |= is_chosen(account, push->pipelines[i]);
	return chosen && push->passed ? side_at(account, push->created) : ACCOUNT_SIDES;
}

static void
gather(struct study *study, struct period_pipeline *const *pipelines, size_t count)
{
	while (study->n_members > 0) {
		struct member *member = study->members[--study->n_members];

		*member = (struct member){member->family};
	}
	for (size_t i = 0; i < count; i++) {
		for (uint32_t k = 0; k < pipelines[i]->n_attempts; k++) {
			const struct period_attempt *attempt = &pipelines[i]->attempts[k];
			struct member *member = study->of_job[attempt->job->index];

			if (!attempt->ran)
				continue;
			if (!member->is_listed)
				study->members[study->n_members++] = member;
			member->is_listed = true;
			member->flaked |= attempt->flaked;
			if (attempt->previous == PERIOD_NONE)
				member->queue = GREATER(member->queue, period_queued(attempt));
			member->retried |= attempt->next != PERIOD_NONE;
			if (attempt->next != PERIOD_NONE || period_ran(attempt) < member->run)
				continue;
			member->run = period_ran(attempt);
			member->passed = attempt->result == RESULT__SUCCESS;
		}
	}
}

static void
count_hit(struct rate_tally *tally, bool hit)
{
	*tally = (struct rate_tally){tally->hits + hit, tally->tries + 1};
}

static void
count_push(struct study *study, const struct period_push *push, enum account_side side)
{
	sample_add(&study->account->waits[side], (struct sample){0, (float)push->wait, 1});
	gather(study, push->pipelines, push->n_pipelines);
	for (size_t i = 0; i < study->n_members; i++) {
		const struct member *member = study->members[i];

		sample_add(&member->family->queues[side], (struct sample){0, member->queue, 1});
		sample_add(&member->family->runs[side], (struct sample){0, member->run, 1});
		count_hit(&member->family->retried[side], member->retried);
	}
}

static void
count_usage(struct study *study, const struct period_pipeline *pipeline, enum account_side side)
{
	struct account_usage *usage = &study->account->usage[side];

	usage->pipelines++;
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		struct bill bill = bill_of(attempt);

		usage->runner_seconds += period_runner_seconds(attempt);
		bill_add(&usage->bill, bill);
		bill_add(&study->of_job[attempt->job->index]->family->bills[side], bill);
	}
}

static void
count_pipeline(struct study *study, struct period_pipeline *pipeline, enum account_side side)
{
	count_usage(study, pipeline, side);
	gather(study, &pipeline, 1);
	for (size_t i = 0; i < study->n_members; i++) {
		const struct member *member = study->members[i];

		if (member->passed)
			sample_add(
			    &member->family->passes[side], (struct sample){0, member->run, 1});
		count_hit(&member->family->flakes[side], member->flaked);
	}
}

void
account_count(struct account *account, const struct period *period)
{
	struct study study = {account};
	enum account_side side;

	begin(&study, period);
	for (size_t i = 0; i < period->n_pushes; i++)
		if ((side = account_side_of(account, period->pushes[i])) != ACCOUNT_SIDES)
			count_push(&study, period->pushes[i], side);
	for (size_t i = 0; i < period->n_pipelines; i++)
		if ((side = side_at(account, period->pipelines[i]->created)) != ACCOUNT_SIDES &&
		    is_chosen(account, period->pipelines[i]))
			count_pipeline(&study, period->pipelines[i], side);
	arena_free(&study.arena);
}

/* The share of each side's value by which it exceeds the other's; none if either is unknown. */
static void
set_cuts(double cuts[ACCOUNT_SIDES], double before, double after)
{
	cuts[ACCOUNT_BEFORE] = before > after ? 1 - after / before : 0;
	cuts[ACCOUNT_AFTER] = after > before ? 1 - before / after : 0;
}

static double
mean_of(const struct samples *samples)
{
	return sample_rate(samples->items, samples->count);
}

static void
plan_cuts(const struct account *account, struct account_family *family)
{
	set_cuts(family->cuts[COMPARISON__KIND__QUEUE], mean_of(&family->queues[0]),
	    mean_of(&family->queues[1]));
	set_cuts(family->cuts[COMPARISON__KIND__DURATION], mean_of(&family->runs[0]),
	    mean_of(&family->runs[1]));
	set_cuts(family->cuts[COMPARISON__KIND__FREQUENCY],
	    (double)family->runs[0].count / (double)account->waits[0].count,
	    (double)family->runs[1].count / (double)account->waits[1].count);
}

/* Edits one attempt, and returns the seconds that this takes from it. */
static double
cut_attempt(struct replay *replay, const struct period_attempt *attempt, Comparison__Kind kind,
    double share)
{
	if (kind == COMPARISON__KIND__RETRIES) {
		replay_pass_at_once(replay, attempt);
		return attempt->next != PERIOD_NONE
		    ? attempt->pipeline->attempts[attempt->next].finished - attempt->started
		    : 0;
	}
	if (share <= 0)
		return 0;
	/* Without its retries, a job has the run of its last attempt. */
	float queue = kind != COMPARISON__KIND__DURATION ? period_queued(attempt) : 0,
	      run = kind != COMPARISON__KIND__QUEUE ? period_ran(period_last_try(attempt)) : 0;

	if (kind == COMPARISON__KIND__FREQUENCY)
		replay_remove(replay, attempt);
	else
		replay_shorten(replay, attempt, (float)share * queue, (float)share * run);
	return share * (queue + run);
}

/* A family whose frequency is cut by more than `draw` does not run. */
static void
cut_push(struct study *study, const struct period_push *push, enum account_side side,
    Comparison__Kind kind, double draw)
{
	const struct period_pipeline *last = push->pipelines[0];

	for (size_t i = 0; i < study->n_members; i++)
		study->members[i]->cut = study->members[i]->critical_cut = 0;
	for (size_t i = 1; i < push->n_pipelines; i++)
		if ((double)(push->pipelines[i]->created - last->created) / 1000 >
		    last->wait - push->pipelines[i]->wait)
			last = push->pipelines[i];
	for (size_t i = 0; i < push->n_pipelines; i++) {
		for (uint32_t k = 0; k < push->pipelines[i]->n_attempts; k++) {
			const struct period_attempt *attempt = &push->pipelines[i]->attempts[k];
			struct member *member = study->of_job[attempt->job->index];
			double share = member->family->cuts[kind][side];

			if (!member->is_listed)
				continue;

			double cut = cut_attempt(&study->replay, attempt, kind,
			    kind == COMPARISON__KIND__FREQUENCY ? share > draw : share);

			member->cut = fmax(member->cut, cut);
			if (attempt->critical && attempt->pipeline == last)
				member->critical_cut += cut;
		}
	}
}

/*
 * Credits a saving to the cuts on the critical path, up to their size, and the rest to other cuts.
 */
static void
share_out(struct study *study, enum account_side side, Comparison__Kind kind, double saving,
    double weight)
{
	double critical = 0, others = 0;

	for (size_t i = 0; i < study->n_members; i++) {
		critical += study->members[i]->critical_cut;
		others += study->members[i]->critical_cut > 0 ? 0 : study->members[i]->cut;
	}

	double rest = others > 0 ? saving - fmin(fmax(saving, 0), critical) : 0;

	for (size_t i = 0; i < study->n_members; i++) {
		const struct member *member = study->members[i];
		double *saved = &member->family->saved[kind][side];

		if (member->critical_cut > 0)
			*saved += weight * (saving - rest) * member->critical_cut / critical;
		else if (member->cut > 0)
			*saved += weight * rest * member->cut / others;
	}
}

/* What all edits so far save. The edits stay, for the next cut to add to. */
static double
saving_so_far(struct study *study, const struct period_push *push)
{
	size_t count = study->replay.n_edits;
	double saving = replay_push_saving(&study->replay, push);

	study->replay.n_edits = count;
	return saving;
}

static void
replay_push(struct study *study, const struct period_push *push, enum account_side side)
{
	static const Comparison__Kind kinds[] = {
	    COMPARISON__KIND__RETRIES, COMPARISON__KIND__QUEUE, COMPARISON__KIND__DURATION};
	double saved = 0;

	gather(study, push->pipelines, push->n_pipelines);
	for (size_t i = 0; i < COUNT(kinds); i++) {
		double before = saved;

		cut_push(study, push, side, kinds[i], 0);
		saved = saving_so_far(study, push);
		share_out(study, side, kinds[i], saved - before, 1);
	}

	size_t kept = study->replay.n_edits;

	/* Each draw removes no more than the one before. */
	for (int i = 0; i < DRAWS; i++) {
		cut_push(study, push, side, COMPARISON__KIND__FREQUENCY,
		    (i + fmod(floor((double)push->created / 1000) * GOLDEN, 1)) / DRAWS);
		if (study->replay.n_edits == kept)
			break;
		share_out(study, side, COMPARISON__KIND__FREQUENCY,
		    saving_so_far(study, push) - saved, 1.0 / DRAWS);
		study->replay.n_edits = kept;
	}
	study->replay.n_edits = 0;
}

void
account_replay(struct account *account, const struct period *period)
{
	struct study study = {account};
	enum account_side side;

	if (account->waits[ACCOUNT_BEFORE].count == 0 || account->waits[ACCOUNT_AFTER].count == 0)
		return;
	begin(&study, period);
	for (size_t i = 0; i < account->families.count; i++)
		plan_cuts(account, account->families.records[i]);
	for (size_t i = 0; i < period->n_pushes; i++)
		if ((side = account_side_of(account, period->pushes[i])) != ACCOUNT_SIDES)
			replay_push(&study, period->pushes[i], side);
	replay_free(&study.replay);
	arena_free(&study.arena);
}

double
account_mean(const struct account *account, enum account_side side)
{
	return mean_of(&account->waits[side]);
}

double
account_part(
    const struct account *account, const struct account_family *family, Comparison__Kind kind)
{
	return family->saved[kind][ACCOUNT_AFTER] / (double)account->waits[ACCOUNT_AFTER].count -
	    family->saved[kind][ACCOUNT_BEFORE] / (double)account->waits[ACCOUNT_BEFORE].count;
}

double
account_other(const struct account *account)
{
	double rest = account_mean(account, ACCOUNT_AFTER) - account_mean(account, ACCOUNT_BEFORE);

	for (size_t i = 0; i < account->families.count; i++)
		for (Comparison__Kind kind = 0; kind < ACCOUNT_KINDS; kind++)
			rest -= account_part(account, account->families.records[i], kind);
	return rest;
}

void
account_free(struct account *account)
{
	for (size_t side = 0; side < ACCOUNT_SIDES; side++) {
		for (size_t i = 0; i < account->families.count; i++) {
			struct account_family *family = account->families.records[i];

			sample_free(&family->queues[side]);
			sample_free(&family->runs[side]);
			sample_free(&family->passes[side]);
		}
		sample_free(&account->waits[side]);
	}
	lookup_free(&account->families);
}
