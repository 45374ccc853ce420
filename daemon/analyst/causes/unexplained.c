#include "daemon/analyst/causes/unexplained.h"

#include <math.h>

#include "common/model.h"
#include "common/text.h"
#include "common/wire.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/history/account.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/analyst/stats/verdict.h"

#define WINDOW (WIRE_WINDOW_DAYS * MS_PER_DAY)
#define CAUSE(name) (1U << CAUSE_##name)

static const struct kind {
	uint32_t cause;
	Finding__Subject subject;
	unsigned by_job, by_project; /* the causes that explain it, if they are found there */
	const char *what, *advice;
} kinds[] = {
    [COMPARISON__KIND__FREQUENCY] = {CAUSE_SHAPE, FINDING__SUBJECT__FREQUENCY, CAUSE(SHAPE), 0,
	"runs for more of the pushes",
	"Check the rules and path filters that decide when it runs."},
    [COMPARISON__KIND__DURATION] = {CAUSE_SLOWER, FINDING__SUBJECT__DURATION,
	CAUSE(SLOWER) | CAUSE(CACHE) | CAUSE(SHAPE), 0, "takes longer",
	"Set the log of a recent slow run beside an older one."},
    [COMPARISON__KIND__QUEUE] = {CAUSE_RUNNERS, FINDING__SUBJECT__QUEUE, 0, CAUSE(RUNNERS),
	"waits longer for a runner",
	"Check how many runners can take it, and what else keeps them busy."},
    [COMPARISON__KIND__RETRIES] = {CAUSE_FLAKY, FINDING__SUBJECT__RETRIES,
	CAUSE(FLAKY) | CAUSE(HANG), CAUSE(INFRASTRUCTURE), "is retried more often",
	"See in the logs of its first attempts why they were run again."},
    [COMPARISON__KIND__OTHER] = {CAUSE_SHAPE, FINDING__SUBJECT__DURATION, 0,
	CAUSE(SHAPE) | CAUSE(SLOWER) | CAUSE(CACHE) | CAUSE(RUNNERS),
	"jobs start later, for another reason than their queues, durations or retries",
	"Check which jobs wait for which, and any limit on runs at the same time."},
};

struct part {
	Comparison__Kind kind;
	const struct account_family *chief; /* NULL for `other` */
	double seconds;
};

/* Queues rise together in a project, and a workflow's jobs come and go together. */
static struct part
part_around(const struct account *account, const struct account_family *one, Comparison__Kind kind)
{
	struct part part = {kind, one};

	if (kind != COMPARISON__KIND__QUEUE && kind != COMPARISON__KIND__FREQUENCY)
		return (struct part){kind, one, account_part(account, one, kind)};
	for (size_t i = 0; i < account->families.count; i++) {
		const struct account_family *family = account->families.records[i];
		double seconds = account_part(account, family, kind);

		if (kind == COMPARISON__KIND__FREQUENCY &&
		    !model_same(family->workflow, one->workflow))
			continue;
		part.seconds += seconds;
		if (seconds > account_part(account, part.chief, kind))
			part.chief = family;
	}
	return part;
}

/* Gives the values before and after too. */
static bool
has_risen(const struct account *account, struct part part, double values[ACCOUNT_SIDES])
{
	const struct samples *times = part.chief == NULL ? account->waits
	    : part.kind == COMPARISON__KIND__QUEUE	 ? part.chief->queues
							 : part.chief->runs;
	bool is_retries = part.kind == COMPARISON__KIND__RETRIES,
	     is_rate = is_retries || part.kind == COMPARISON__KIND__FREQUENCY;
	struct rate_tally rates[ACCOUNT_SIDES];

	for (size_t side = 0; side < ACCOUNT_SIDES; side++) {
		rates[side] = is_retries ? part.chief->retried[side]
					 : (struct rate_tally){(double)times[side].count,
					       (double)account->waits[side].count};
		values[side] = is_rate ? rate_of(rates[side])
				       : sample_rate(times[side].items, times[side].count);
	}
	return (is_rate ? verdict_of_rates(rates, UNEXPLAINED_FALSE_ALARM)
			: verdict_of_times(times, UNEXPLAINED_FALSE_ALARM)) ==
	    COMPARISON__VERDICT__WORSE;
}

static bool
is_of(const struct period_job *job, const struct account_family *family)
{
	return family != NULL && model_same(job->family->name, family->name) &&
	    model_same(job->place, family->place) &&
	    model_same(job->family->series->workflow, family->workflow);
}

/* The push's first pipeline of the family's workflow, or else its very first. */
static const struct period_pipeline *
pipeline_for(const struct period_push *push, const struct account_family *family)
{
	for (size_t i = 0; family != NULL && i < push->n_pipelines; i++)
		if (model_same(push->pipelines[i]->series->workflow, family->workflow))
			return push->pipelines[i];
	return push->pipelines[0];
}

/* Each later push is charged the mean. Returns the pipeline with the longest wait. */
static const struct period_pipeline *
charge(struct search *search, const struct account *account, struct part part)
{
	const struct period_pipeline *example = NULL;

	for (size_t i = 0; i < search->period->n_pushes; i++) {
		const struct period_push *push = search->period->pushes[i];

		if (account_side_of(account, push) != ACCOUNT_AFTER)
			continue;

		const struct period_pipeline *pipeline = pipeline_for(push, part.chief);
		bool fits = part.chief == NULL ||
		    model_same(pipeline->series->workflow, part.chief->workflow);

		cost_add(search, pipeline, NULL, (struct cost){part.seconds, .lost = part.seconds});
		if (fits && (example == NULL || pipeline->wait > example->wait))
			example = pipeline;
	}
	return example;
}

static void
describe(struct search *search, Finding *finding, const struct account *account, struct part part)
{
	struct arena *arena = search->arena;
	const char *who = part.chief == NULL
	    ? ""
	    : arena_printf(
		  arena, "`%s` ", period_label(arena, part.chief->place, part.chief->name));

	finding->text = arena_printf(arena, "Since about %s, a push waits %s more because %s%s.",
	    finding_date(arena, account->at), text_duration(part.seconds).text, who,
	    kinds[part.kind].what);
	finding->detail = arena_printf(arena,
	    "The mean wait went from %s to %s between two periods of %d days. No single commit "
	    "stands out; \"pipetracectl compare\" shows every part.",
	    text_duration(account_mean(account, ACCOUNT_BEFORE)).text,
	    text_duration(account_mean(account, ACCOUNT_AFTER)).text, WIRE_WINDOW_DAYS);
	finding->advice = (char *)kinds[part.kind].advice;
	/* The join reads these two, in this order. */
	finding_add_evidence(arena, finding, "Mean wait of a push", EVIDENCE__UNIT__SECONDS,
	    account_mean(account, ACCOUNT_BEFORE), account_mean(account, ACCOUNT_AFTER), NULL,
	    NULL);
	finding_add_evidence(arena, finding, "Pushes that passed", EVIDENCE__UNIT__COUNT,
	    (double)account->waits[ACCOUNT_BEFORE].count,
	    (double)account->waits[ACCOUNT_AFTER].count, NULL, NULL);
}

static void
consider(struct search *search, const struct account *account, struct part part)
{
	double values[ACCOUNT_SIDES];

	if (part.seconds < fmax(UNEXPLAINED_SHARE_LEAST * account_mean(account, ACCOUNT_BEFORE),
			       UNEXPLAINED_SECONDS_LEAST) ||
	    !has_risen(account, part, values))
		return;

	const struct period_pipeline *example = charge(search, account, part);
	Finding *finding = finding_add(search, kinds[part.kind].cause, example->series,
	    arena_printf(search->arena, "part %d %s", (int)part.kind,
		part.chief != NULL
		    ? period_label(search->arena, part.chief->place, part.chief->name)
		    : ""));

	search->n_findings--;
	ARENA_PUSH(
	    search->arena, search->result->large_parts, search->result->n_large_parts, finding);
	finding->is_unexplained = finding->ongoing = true;
	finding->unexplained_kind = part.kind;
	finding->kind = FINDING__KIND__RECURRING;
	finding->subject = kinds[part.kind].subject;
	finding->before = values[ACCOUNT_BEFORE];
	finding->after = values[ACCOUNT_AFTER];
	finding->start = account->at - WINDOW;
	finding->time = account->at;
	finding->end = account->at + WINDOW - 1;
	finding->runs = (int64_t)account->waits[ACCOUNT_AFTER].count;
	if (part.chief != NULL)
		finding->job = arena_strdup(search->arena, part.chief->name);
	for (size_t i = 0; i < search->period->n_jobs; i++)
		if (is_of(search->period->jobs[i], part.chief))
			finding_add_job(search, finding, search->period->jobs[i]);
	finding_show_in(search, finding, example);
	cost_attach(search->arena, finding, cost_settle(search));
	describe(search, finding, account, part);
}

void
unexplained_find(struct search *search)
{
	static const Inquiry everything = INQUIRY__INIT;
	const struct period *period = search->period;
	struct account account = {
	    period->times[period->n_pipelines - 1] + 1 - WINDOW, WINDOW, &everything};

	account_count(&account, period);
	if (verdict_of_times(account.waits, UNEXPLAINED_FALSE_ALARM) ==
	    COMPARISON__VERDICT__WORSE) {
		account_replay(&account, period);
		for (size_t i = 0; i < account.families.count; i++) {
			for (Comparison__Kind kind = 0; kind < ACCOUNT_KINDS; kind++) {
				if (account_part(&account, account.families.records[i], kind) < 1)
					continue;

				struct part part =
				    part_around(&account, account.families.records[i], kind);

				if (part.chief == account.families.records[i])
					consider(search, &account, part);
			}
		}
		consider(search, &account,
		    (struct part){COMPARISON__KIND__OTHER, NULL, account_other(&account)});
	}
	account_free(&account);
}

static bool
names_job(const Finding *finding, const Charges *charges, const Finding *part)
{
	bool is_here =
	    finding->project != part->project || model_same(finding->workflow, part->workflow);

	/* A workflow that runs more often is one cause, whichever of its jobs is named. */
	if (is_here && part->unexplained_kind == COMPARISON__KIND__FREQUENCY)
		return true;
	for (size_t i = 0; i < part->n_jobs; i++) {
		for (size_t k = 0; is_here && k < finding->n_jobs; k++)
			if (model_same(finding->jobs[k], part->jobs[i]))
				return true;
		for (size_t k = 0; k < charges->n_jobs; k++)
			if (model_same(charges->jobs[k]->name, part->jobs[i]) &&
			    model_same(charges->jobs[k]->workflow, part->workflow))
				return true;
	}
	return false;
}

/* What charges add to the rise in the mean wait; NaN if none falls in either window. */
static double
rise_from(const Charges *charges, const Finding *part)
{
	const Evidence *pushes = part->evidence[1];
	double rise = 0;
	bool touches = false;

	for (size_t i = 0; i < charges->n_created; i++) {
		if (charges->created[i] < part->start)
			continue;
		touches = true;
		rise += charges->created[i] >= part->time ? charges->wait[i] / pushes->after
							  : -charges->wait[i] / pushes->before;
	}
	return touches ? rise : NAN;
}

/* Whether another finding is about the same thing, or all together explain more than half of it. */
static bool
is_explained(Finding *const *findings, size_t count, const Finding *part)
{
	const struct kind *kind = &kinds[part->unexplained_kind];
	double left = part->evidence[0]->after - part->evidence[0]->before;

	for (size_t i = 0; i < count; i++) {
		const Finding *finding = findings[i];
		unsigned cause = 1U << finding->cause;

		for (size_t k = 0; k < finding->n_charges; k++) {
			const Charges *charges = finding->charges[k];
			double rise =
			    charges->project == part->project ? rise_from(charges, part) : NAN;

			/* The time that a branch was red is no part of a push's wait. */
			if (isnan(rise) || cause == CAUSE(BROKEN))
				continue;
			if (finding->worse &&
			    ((cause & kind->by_project) ||
				((cause & kind->by_job) && names_job(finding, charges, part))))
				return true;
			left -= rise;
		}
	}
	return left < part->wait / part->evidence[1]->after / 2;
}

void
unexplained_join(struct joint *joint)
{
	size_t count = joint->n_findings;

	for (size_t i = 0; i < joint->n_results; i++)
		for (size_t k = 0; k < joint->results[i]->n_large_parts; k++)
			if (!is_explained(
				joint->findings, count, joint->results[i]->large_parts[k]))
				ARENA_PUSH(joint->arena, joint->findings, joint->n_findings,
				    arena_copy(joint->arena, joint->results[i]->large_parts[k],
					sizeof(Finding)));
}
