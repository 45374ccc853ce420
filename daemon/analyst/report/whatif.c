#include "daemon/analyst/report/whatif.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/cause.h"
#include "common/view/agenda.h"
#include "daemon/analyst/causes/runners/outage.h"
#include "daemon/analyst/findings/share.h"
#include "daemon/analyst/history/bill.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/replay.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/history/shards.h"
#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/analyst/tests/test_split.h"

#define ACTIONS (WHAT_IF__ACTION__REBALANCE + 1)

/* The numbers in the targets' keys. */
enum { FAMILY, CLASS };

struct sums {
	double wait, runner;
	struct bill bill;
};

/* In which pushes of current code something ran. They are counted from 1. */
struct presence {
	size_t count, first, last, longest_gap;
};

/* A family, under its workflow, place and name; or a class, under two empty names and its own. */
struct whatif_target {
	struct sums by_action[ACTIONS];
	bool is_class;
	size_t first_member, last_member; /* of the current push, counted from 1; or 0 */
	struct presence presence; /* in the newest piece */
	char *shard; /* the slowest of those that are uneven */
	double shard_factor;
	size_t splits, splits_by_times, splits_bound; /* the last by one test, which is the next */
	TestName *longest_test;
	double longest_seconds;
};

/* Shards that are uneven, with their passes in the current push. */
struct uneven {
	const struct period_job *slowest;
	double factor;
	struct presence presence;
	struct test_split split;
};

/* A pipeline's seconds in one class's queue, and the part that more runners would not save. */
struct spent {
	double queued, lost;
};

struct study {
	struct whatif *whatif;
	bool has_prices, has_uneven;
	struct arena arena;
	struct replay replay;
	struct lookup spent;
	struct test_record record; /* empty unless some shards are uneven */
	struct job_study {
		float miss_cost;
		struct whatif_target *family; /* NULL if that is not asked for */
		struct uneven *uneven; /* or NULL */
		period_name class_name; /* where it last ran */
		struct whatif_target *class;
	} * jobs;
	struct member {
		struct whatif_target *target;
		const struct period_attempt *attempt;
		size_t next; /* of that target, counted from 1; or 0 */
	} * members; /* of the current push */
	size_t n_members, capacity;
};

/* NULL unless a finding has lost some of it. */
static struct spent *
spent_of(const struct study *study, const struct period_attempt *attempt)
{
	return study->spent.count > 0
	    ? lookup_find(
		  &study->spent, LOOKUP_KEY(attempt->pipeline->created, attempt->runner_class))
	    : NULL;
}

static void
note_presence(struct presence *presence, size_t push)
{
	if (presence->last == push)
		return;
	if (presence->count++ == 0)
		presence->first = push;
	else
		presence->longest_gap = GREATER(presence->longest_gap, push - presence->last - 1);
	presence->last = push;
}

static bool
is_gone(const struct study *study, const struct presence *presence)
{
	size_t absent = study->whatif->current - presence->last;

	if (presence->count == 0)
		return study->whatif->pieces > 0 && study->whatif->current > 0;
	return absent > WHATIF_GONE_GAPS * presence->longest_gap &&
	    pow(1 - (double)presence->count / (double)(presence->last - presence->first + 2),
		(double)absent) < WHATIF_FALSE_GONE;
}

/* The share of an attempt's lookups that missed; negative if it made none. */
static float
missed(const struct period_attempt *attempt)
{
	float misses = 0, lookups = 0;

	for (const struct period_step *step = attempt->steps;
	     step < attempt->steps + attempt->n_steps; step++) {
		misses += step->is_cache ? (float)step->misses : 0;
		lookups += step->is_cache ? (float)step->hits + (float)step->misses : 0;
	}
	return lookups > 0 ? misses / lookups : -1;
}

/* The seconds that missing everything adds, from the runs that missed more and less than usual. */
static float
miss_cost(const struct period_job *job)
{
	double mean = 0, shares[2] = {0};
	size_t count = 0, counts[2] = {0};

	for (size_t i = 0; i < job->n_attempts; i++) {
		if (job->attempts[i]->result == RESULT__SUCCESS && missed(job->attempts[i]) >= 0) {
			mean += missed(job->attempts[i]);
			count++;
		}
	}
	if (count < 2 * WHATIF_RUNS_LEAST)
		return 0;

	float *times = base_calloc(2 * count, sizeof(float)), cost = 0;

	for (size_t i = 0; i < job->n_attempts; i++) {
		float share = missed(job->attempts[i]);
		size_t side = share > mean / (double)count;

		if (job->attempts[i]->result != RESULT__SUCCESS || share < 0)
			continue;
		shares[side] += share;
		times[side * count + counts[side]++] = period_ran(job->attempts[i]);
	}
	if (counts[0] >= WHATIF_RUNS_LEAST && counts[1] >= WHATIF_RUNS_LEAST)
		cost = (float)((sample_quantile(times + count, counts[1], 0.5) -
				   sample_quantile(times, counts[0], 0.5)) /
		    (shares[1] / (double)counts[1] - shares[0] / (double)counts[0]));
	free(times);
	return GREATER(cost, 0);
}

/* Each of these edits one attempt, and returns the runner time that it saves. */

static double
halve(struct study *study, const struct period_attempt *attempt)
{
	/* A hang lasts until its timeout, however fast the job is. */
	float less = !attempt->hung ? period_ran(attempt) / 2 : 0;

	replay_shorten(&study->replay, attempt, 0, less);
	return attempt->trigger ? 0 : less;
}

static double
always_hit(struct study *study, const struct period_attempt *attempt)
{
	float cost = study->jobs[attempt->job->index].miss_cost,
	      less = cost > 0 ? LESSER(cost * missed(attempt), period_ran(attempt)) : 0;

	if (less > 0)
		replay_shorten(&study->replay, attempt, 0, less);
	return GREATER(less, 0);
}

static double
never_flake(struct study *study, const struct period_attempt *attempt)
{
	if (!attempt->flaked || attempt->next == PERIOD_NONE)
		return 0;
	replay_pass_at_once(&study->replay, attempt);
	return period_ran(attempt);
}

static struct uneven *
uneven_of(const struct study *study, const struct period_attempt *attempt)
{
	struct uneven *uneven = study->jobs[attempt->job->index].uneven;

	return attempt->result == RESULT__SUCCESS && uneven != NULL &&
		!is_gone(study, &uneven->presence)
	    ? uneven
	    : NULL;
}

static double
even_out(struct study *study, const struct period_attempt *attempt)
{
	const struct uneven *uneven = uneven_of(study, attempt);

	if (uneven != NULL)
		replay_shorten(&study->replay, attempt, 0,
		    (float)test_split_saving(&uneven->split, &study->record, attempt));
	return 0;
}

static double
never_queue(struct study *study, const struct period_attempt *attempt)
{
	const struct spent *spent = spent_of(study, attempt);

	if (spent == NULL || spent->queued > spent->lost)
		replay_shorten(&study->replay, attempt,
		    period_queued(attempt) *
			(spent != NULL ? (float)(1 - spent->lost / spent->queued) : 1),
		    0);
	return 0;
}

static void
try_target(struct study *study, struct whatif_target *target, const struct period_push *push)
{
	static double (*const actions[ACTIONS])(struct study *, const struct period_attempt *) = {
	    [WHAT_IF__ACTION__HALVE] = halve,
	    [WHAT_IF__ACTION__CACHE] = always_hit,
	    [WHAT_IF__ACTION__NO_FLAKES] = never_flake,
	    [WHAT_IF__ACTION__NO_QUEUE] = never_queue,
	    [WHAT_IF__ACTION__REBALANCE] = even_out};
	const struct member *members = study->members;
	bool awaited = false;

	for (size_t i = target->first_member; i != 0; i = members[i - 1].next)
		awaited |=
		    members[i - 1].attempt->awaited_queue + members[i - 1].attempt->awaited_run > 0;
	for (size_t action = 0; action < ACTIONS; action++) {
		struct sums *saved = &target->by_action[action];

		if (target->is_class != (action == WHAT_IF__ACTION__NO_QUEUE) ||
		    (action == WHAT_IF__ACTION__REBALANCE && target->shard == NULL))
			continue;
		for (size_t i = target->first_member; i != 0; i = members[i - 1].next) {
			double seconds = actions[action](study, members[i - 1].attempt);

			saved->runner += seconds;
			if (seconds != 0 && study->has_prices)
				bill_add(
				    &saved->bill, bill_of_part(members[i - 1].attempt, seconds));
		}
		/* Off the critical path there is no wait to save. */
		if (awaited && study->replay.n_edits > 0)
			saved->wait += replay_push_saving(&study->replay, push);
		study->replay.n_edits = 0;
	}
	target->first_member = 0;
}

static struct whatif_target *
target_of(struct whatif *whatif, struct table_key key)
{
	struct whatif_target *target = lookup_record(&whatif->lookup, key, sizeof(*target));

	target->is_class = key.number == CLASS;
	return target;
}

static struct whatif_target *
class_of(struct study *study, const struct period_attempt *attempt)
{
	struct job_study *job = &study->jobs[attempt->job->index];

	if (job->class_name != attempt->runner_class)
		job->class =
		    target_of(study->whatif, LOOKUP_KEY(CLASS, "", "", attempt->runner_class));
	job->class_name = attempt->runner_class;
	return job->class;
}

static void
add_member(struct study *study, struct whatif_target *target, const struct period_attempt *attempt)
{
	PUSH(study->members, study->n_members, study->capacity, ((struct member){target, attempt}));
	*(target->first_member != 0 ? &study->members[target->last_member - 1].next
				    : &target->first_member) = study->n_members;
	target->last_member = study->n_members;
}

static void
add_attempt(struct study *study, const struct period_attempt *attempt, const Inquiry *inquiry)
{
	struct whatif_target *family = study->jobs[attempt->job->index].family;
	struct uneven *uneven = uneven_of(study, attempt);

	if (family == NULL || is_gone(study, &family->presence))
		return;
	add_member(study, family, attempt);
	if (uneven != NULL)
		test_split_add(&uneven->split, &study->record, attempt);
	/* For an attempt that got no runner, the replay cannot know how long it would have run. */
	if (inquiry->n_jobs == 0 && outage_got_runner(attempt) && period_queued(attempt) > 0) {
		struct whatif_target *class = class_of(study, attempt);
		struct spent *spent = spent_of(study, attempt);

		if (!is_gone(study, &class->presence))
			add_member(study, class, attempt);
		if (spent != NULL)
			spent->queued += period_queued(attempt);
	}
}

static void
end_split(struct study *study, struct whatif_target *family, struct test_split *split)
{
	family->splits++;
	family->splits_by_times += test_split_is_timed(split);
	if (test_split_is_bound(split)) {
		family->splits_bound++;
		if (study->whatif->pieces == 0 || family->longest_test == NULL) {
			family->longest_test = test_record_name(&study->record,
			    &study->whatif->lookup.arena, split->longest->longest_id);
			family->longest_seconds = split->longest->longest;
		}
	}
	*split = (struct test_split){0};
}

static void
try_push(struct study *study, const struct period_push *push, const Inquiry *inquiry)
{
	study->n_members = 0;
	for (size_t i = 0; i < push->n_pipelines; i++) {
		const struct period_pipeline *pipeline = push->pipelines[i];
		RunKind kind = filter_kind_of(pipeline);

		if (!filter_passes_run(inquiry, &kind, pipeline->created))
			continue;
		for (uint32_t k = 0; k < pipeline->n_attempts; k++)
			add_attempt(study, &pipeline->attempts[k], inquiry);
	}
	for (size_t i = 0; i < study->n_members; i++)
		if (study->members[i].target->first_member != 0)
			try_target(study, study->members[i].target, push);
	for (size_t i = 0; i < study->n_members && study->has_uneven; i++) {
		struct uneven *uneven = uneven_of(study, study->members[i].attempt);

		if (uneven != NULL && uneven->split.count > 0)
			end_split(study, study->jobs[study->members[i].attempt->job->index].family,
			    &uneven->split);
	}
}

/* NaN if it has passed too seldom. */
static double
latest_median(const struct period_job *job)
{
	float times[WHATIF_SHARD_RUNS];
	size_t count = 0;

	for (size_t i = job->n_attempts; i-- > 0 && count < COUNT(times);)
		if (job->attempts[i]->result == RESULT__SUCCESS)
			times[count++] = period_ran(job->attempts[i]);
	return count >= WHATIF_RUNS_LEAST ? sample_quantile(times, count, 0.5) : NAN;
}

static struct uneven *
study_shards(struct study *study, struct shards shards)
{
	struct uneven uneven = {0};
	double sum = 0, most = 0;

	for (size_t i = 0; i < shards.n_jobs; i++) {
		double median = latest_median(shards.jobs[i]);

		sum += median;
		if (median > most) {
			most = median;
			uneven.slowest = shards.jobs[i];
		}
	}
	uneven.factor = most * (double)(shards.n_jobs - 1) / GREATER(sum - most, 1);
	return !isnan(sum) && uneven.factor >= WHATIF_UNEVEN_FACTOR
	    ? arena_copy(&study->arena, &uneven, sizeof(uneven))
	    : NULL;
}

static void
study_family(struct study *study, const struct period_family *family)
{
	struct whatif_target *target = target_of(study->whatif,
	    LOOKUP_KEY(FAMILY, family->series->workflow, family->place, family->name));
	struct shards *sets;
	size_t n_sets = shards_find(&study->arena, family, &sets);

	for (size_t i = 0; i < family->n_jobs; i++)
		study->jobs[family->jobs[i]->index] =
		    (struct job_study){miss_cost(family->jobs[i]), target};
	for (size_t i = 0; i < n_sets; i++) {
		struct uneven *uneven = study_shards(study, sets[i]);

		study->has_uneven |= uneven != NULL;
		for (size_t k = 0; k < sets[i].n_jobs; k++)
			study->jobs[sets[i].jobs[k]->index].uneven = uneven;
	}
}

/* An older branch keeps running what the default branch has dropped, so only its start counts. */
static bool
has_current_code(struct lookup *refs, const struct period_push *push)
{
	const struct period_pipeline *first = push->pipelines[0];
	size_t *pushes =
	    lookup_record(refs, LOOKUP_KEY(0, first->ref, first->merge_request), sizeof(*pushes));

	return (*pushes)++ == 0 || first->on_default;
}

static void
note_pipeline(struct study *study, const struct period_pipeline *pipeline)
{
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		const struct job_study *job = &study->jobs[attempt->job->index];

		if (job->family == NULL || attempt->result == RESULT__SKIP)
			continue;
		note_presence(&job->family->presence, study->whatif->current);
		if (job->uneven != NULL && job->uneven->slowest == attempt->job)
			note_presence(&job->uneven->presence, study->whatif->current);
		if (outage_got_runner(attempt))
			note_presence(&class_of(study, attempt)->presence, study->whatif->current);
	}
}

/* Finds what is still in use, and which shard is each family's slowest. */
static void
study_present(struct study *study, const struct period *period)
{
	struct lookup refs = {0};

	for (size_t i = 0; i < period->n_pushes; i++) {
		if (!has_current_code(&refs, period->pushes[i]))
			continue;
		study->whatif->current++;
		for (size_t k = 0; k < period->pushes[i]->n_pipelines; k++)
			note_pipeline(study, period->pushes[i]->pipelines[k]);
	}
	lookup_free(&refs);
	for (const struct job_study *job = study->jobs; job < study->jobs + period->n_jobs; job++)
		if (job->uneven != NULL && !is_gone(study, &job->uneven->presence) &&
		    job->uneven->factor > job->family->shard_factor) {
			job->family->shard_factor = job->uneven->factor;
			job->family->shard =
			    arena_strdup(&study->whatif->lookup.arena, job->uneven->slowest->name);
		}
}

/* More runners fix neither an outage nor a shortage that is over. */
static void
note_spent(struct study *study, const Finding *finding, int64_t project)
{
	if (finding->cause != CAUSE_RUNNERS || !finding->worse ||
	    (finding->ongoing && !finding->is_outage))
		return;
	for (size_t i = 0; i < finding->n_charges; i++) {
		const Charges *charges = finding->charges[i];

		for (size_t k = 0; charges->project == project && k < charges->n_created; k++)
			((struct spent *)lookup_record(&study->spent,
			     LOOKUP_KEY(charges->created[k], finding->part), sizeof(struct spent)))
			    ->lost += charges->lost[k];
	}
}

static void
note_muted(struct whatif *whatif, const Finding *finding, int64_t project, const Inquiry *inquiry)
{
	struct arena *arena = &whatif->lookup.arena;
	bool touches = false;

	if (!finding->worse || !settings_mutes(finding->id))
		return;
	for (size_t i = 0; i < finding->n_charges; i++)
		touches |= finding->charges[i]->project == project;

	Finding *share = touches ? share_of_finding(arena, finding, inquiry) : NULL;

	if (share != NULL && share->ongoing)
		ARENA_PUSH(arena, whatif->muted.items, whatif->muted.count, share);
}

void
whatif_count(struct whatif *whatif, const struct period *period, const Inquiry *inquiry)
{
	struct study study = {whatif, bill_has_prices()};

	study.jobs = ARENA_ARRAY(&study.arena, struct job_study, period->n_jobs + 1);
	for (size_t i = 0; i < whatif->findings.count; i++)
		note_spent(&study, whatif->findings.items[i], period->project.key);
	for (size_t i = 0; i < period->n_series; i++)
		for (size_t k = 0; k < period->series[i]->n_families; k++)
			if (period->series[i]->families[k]->selected)
				study_family(&study, period->series[i]->families[k]);
	for (size_t i = 0; whatif->pieces == 0 && i < whatif->findings.count; i++)
		note_muted(whatif, whatif->findings.items[i], period->project.key, inquiry);
	if (whatif->pieces == 0)
		study_present(&study, period);
	if (study.has_uneven)
		test_record_load(&study.record, whatif->query, period);
	for (size_t i = 0; i < period->n_pushes; i++)
		if (period->pushes[i]->selected != NULL)
			try_push(&study, period->pushes[i], inquiry);
	whatif->pieces++;
	replay_free(&study.replay);
	test_record_free(&study.record);
	lookup_free(&study.spent);
	free(study.members);
	arena_free(&study.arena);
}

static void
publish(struct arena *arena, Report *report, const Breakdown *project, WhatIf__Action action,
    const struct whatif_target *target, struct list muted)
{
	char *const *names = lookup_names(target);
	struct sums saved = target->by_action[action];
	WhatIf what_if = WHAT_IF__INIT;

	what_if.server = project->server;
	what_if.repo = project->repo;
	what_if.workflow = names[0];
	what_if.child = names[1];
	*(target->is_class ? &what_if.runner_class : &what_if.job) = names[2];
	if (action == WHAT_IF__ACTION__REBALANCE && target->shard != NULL) {
		what_if.shard = target->shard;
		what_if.shard_factor = target->shard_factor;
		what_if.by_test_times = 2 * target->splits_by_times > target->splits;
		if (2 * target->splits_bound > target->splits) {
			what_if.longest_test = target->longest_test;
			what_if.longest_test_seconds = target->longest_seconds;
		}
	}
	what_if.action = action;
	what_if.pushes = project->pushes;
	what_if.pipelines = project->pipelines;
	what_if.wait = project->wait;
	what_if.graph_inferred = project->graph_inferred;
	what_if.saves_total = saved.wait;
	what_if.saves = saved.wait / (double)project->pushes;
	what_if.runner_seconds = saved.runner / (double)project->pushes;
	what_if.cost = saved.bill.cost;
	what_if.unpriced_seconds = saved.bill.unpriced;
	for (size_t i = 0; i < muted.count; i++)
		what_if.muted |= agenda_repeats(&what_if, muted.items[i]);
	if (what_if.saves >= WHATIF_SAVING_LEAST)
		ARENA_PUSH(
		    arena, report->what_ifs, report->n_what_ifs, arena_clone(arena, &what_if));
}

void
whatif_finish(struct arena *arena, Report *report, struct whatif *whatif, const Breakdown *project)
{
	for (size_t i = 0; project != NULL && i < whatif->lookup.count; i++)
		for (size_t action = 0; action < ACTIONS; action++)
			publish(arena, report, project, action, whatif->lookup.records[i],
			    whatif->muted);
	lookup_free(&whatif->lookup);
	*whatif = (struct whatif){0};
}
