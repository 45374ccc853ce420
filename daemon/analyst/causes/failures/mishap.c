#include "daemon/analyst/causes/failures/mishap.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "common/model.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/stats/thresholds.h"

bool
mishap_is_fatal(const struct period_attempt *attempt)
{
	return attempt->next == PERIOD_NONE && !attempt->may_fail && !attempt->job->ignored &&
	    !attempt->echoes && (model_result_failed(attempt->result) || attempt->hung);
}

bool
mishap_is_blameless(const struct period_attempt *attempt)
{
	enum mishap_kind kind = mishap_kind_of(attempt);

	return kind != MISHAP_NONE && (kind != MISHAP_HANG || attempt->passed_later);
}

/* How many attempts failed a pipeline, if all of them were blameless; else 0. */
static size_t
count_spoilers(const struct period_pipeline *pipeline)
{
	size_t count = 0;

	for (size_t i = 0; pipeline->result != RESULT__SUCCESS && i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		if (mishap_is_fatal(attempt) && !mishap_is_blameless(attempt))
			return 0;
		count += mishap_is_fatal(attempt);
	}
	return count;
}

/* What a whole pipeline added to its push. */
static struct cost
cost_of_pipeline(const struct period_pipeline *pipeline)
{
	struct replay replay = {0};
	struct cost cost = {0};

	for (size_t i = 0; i < pipeline->n_attempts; i++) {
		replay_remove(&replay, &pipeline->attempts[i]);
		cost.runner += period_runner_seconds(&pipeline->attempts[i]);
		bill_add(&cost.bill, bill_of(&pipeline->attempts[i]));
	}
	cost.wait = replay_push_saving(&replay, pipeline->push);
	replay_free(&replay);
	return cost;
}

/* Edits the replay to remove an attempt's waste, and returns the runner time that this saves. */
static double
spare(struct replay *replay, const struct period_attempt *attempt, double usual)
{
	double seconds = period_ran(attempt);

	if (attempt->next != PERIOD_NONE) {
		replay_pass_at_once(replay, attempt);
	} else if (attempt->hung) {
		seconds = fmax(seconds - usual, 0);
		replay_shorten(replay, attempt, 0, (float)seconds);
	}
	return seconds;
}

/*
 * A pipeline that failed only through waste was wholly wasted. The attempts that failed it share
 * that cost.
 */
size_t
mishap_charge(struct search *search, const struct mishaps *waste)
{
	size_t spoiled = 0;

	for (size_t i = 0; i < waste->count;) {
		const struct period_pipeline *pipeline = waste->attempts[i]->pipeline;
		size_t spoilers = count_spoilers(pipeline), own = 0;
		struct cost whole = spoilers > 0 ? cost_of_pipeline(pipeline) : (struct cost){0};

		for (; i < waste->count && waste->attempts[i]->pipeline == pipeline; i++) {
			const struct period_attempt *attempt = waste->attempts[i];
			struct cost cost = {.lost = period_ran(attempt)};

			if (spoilers == 0) {
				cost.runner = spare(&search->replay, attempt, waste->usual);
				cost.bill = bill_of_part(attempt, cost.runner);
			} else if (mishap_is_fatal(attempt)) {
				cost.wait = whole.wait / (double)spoilers;
				cost.runner = whole.runner / (double)spoilers;
				cost.bill = bill_times(whole.bill, 1 / (double)spoilers);
				own++;
			}
			cost_add(search, pipeline, attempt->job, cost);
		}
		spoiled += own > 0;
	}
	return spoiled;
}

struct job_count {
	const struct period_job *job;
	size_t count;
};

static int
by_count(const void *a, const void *b)
{
	const struct job_count *x = a, *y = b;

	return x->count != y->count ? ORDER(y->count, x->count)
				    : ORDER(x->job->index, y->job->index);
}

const struct period_job *
mishap_name_jobs(struct search *search, Finding *finding, const struct mishaps *waste)
{
	struct job_count *jobs = base_calloc(waste->count + 1, sizeof(*jobs));
	size_t distinct = 0;

	for (size_t i = 0; i < waste->count; i++)
		jobs[i].job = waste->attempts[i]->job;
	SORT(jobs, waste->count, by_count);
	for (size_t i = 0; i < waste->count; i++) {
		if (distinct == 0 || jobs[distinct - 1].job != jobs[i].job)
			jobs[distinct++] = jobs[i];
		jobs[distinct - 1].count++;
	}
	SORT(jobs, distinct, by_count);
	for (size_t i = 0; finding != NULL && i < distinct; i++)
		finding_add_job(search, finding, jobs[i].job);

	const struct period_job *chief = jobs[0].job;

	free(jobs);
	return chief;
}

/* If enough waste remains after a fall to form a pattern, it has lessened but not ended. */
static bool
find_episode(struct mishap_family *own, mishap_pattern_fn *is_pattern)
{
	const struct samples *runs = &own->runs;
	const struct change *rise = &own->episode.rise;

	if (own->waste.count < 2)
		return false;
	own->episode = rate_latest_episode(runs, WASTE_FALSE_ALARM);

	struct samples rest = {runs->items + rise->end, runs->count - rise->end};

	if (is_pattern(rate_tally(&rest, 0, rest.count)) &&
	    rate_latest_episode(&rest, WASTE_FALSE_ALARM).ongoing) {
		own->episode.ongoing = true;
		own->episode.rise.end = runs->count;
		own->episode.rise.after = rate_of(rate_tally(runs, rise->at, runs->count));
	}
	return is_pattern(rate_tally(runs, 0, runs->count)) ||
	    (rise->at > 0 && is_pattern(rate_tally(runs, rise->at, rise->end)));
}

void
mishap_visit_families(struct search *search, enum mishap_kind kind, mishap_pattern_fn *is_pattern,
    void (*visit)(struct search *, struct mishap_family *))
{
	const struct period *period = search->period;
	struct arena arena = {0};
	struct mishap_family *all = ARENA_ARRAY(&arena, struct mishap_family, period->n_jobs);

	for (uint32_t i = 0; i < period->n_pipelines; i++)
		for (size_t k = 0; k < period->pipelines[i]->n_attempts; k++) {
			const struct period_attempt *attempt = &period->pipelines[i]->attempts[k];
			struct mishap_family *own = &all[attempt->job->family->jobs[0]->index];
			struct samples *runs = &own->runs;

			if (!attempt->ran)
				continue;
			own->family = attempt->job->family;
			if (runs->count == 0 || runs->items[runs->count - 1].at != i)
				sample_add(runs, (struct sample){i, 0, 1});
			if (mishap_kind_of(attempt) == kind) {
				runs->items[runs->count - 1].value = 1;
				ARENA_PUSH(&arena, own->waste.attempts, own->waste.count, attempt);
			}
		}
	for (struct mishap_family *own = all; own < all + period->n_jobs; own++) {
		if (find_episode(own, is_pattern))
			visit(search, own);
		sample_free(&own->runs);
	}
	arena_free(&arena);
}

const struct period_attempt *
mishap_name_step(struct search *search, Finding *finding, const struct mishaps *waste)
{
	const struct period_attempt *example = NULL;
	struct lookup steps = {0};

	for (size_t i = 0; i < waste->count; i++) {
		period_name step = waste->attempts[i]->failed_step;
		size_t *count = lookup_record(&steps, LOOKUP_KEY(0, step), sizeof(*count));

		if (2 * ++*count > waste->count)
			finding->failed_step = arena_strdup(search->arena, step);
		if (finding->failed_step[0] == '\0' || 2 * *count > waste->count)
			example = waste->attempts[i];
	}
	lookup_free(&steps);
	return example;
}

/*
 * No CI system reports a deleted workflow, so count the chances to run that it has missed. For a
 * schedule these are times. Otherwise they are the commits that the project's workflows ran for, so
 * that a quiet weekend does not count. Any branch but the default one may be deleted itself, so for
 * such a branch the commits of all long-lived branches count.
 */
static bool
has_ceased(const struct period *period, const struct period_pipeline *like)
{
	const struct period_pipeline *first = NULL, *last = like;
	period_name sha = NULL;
	bool is_default = like->series->branch == period->project.default_branch;
	double runs = 0, turns = 0, missed = 0;
	int64_t now = period->times[period->n_pipelines - 1];

	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *each = period->pipelines[i];

		if (each->origin != like->origin || each->on_default != like->on_default ||
		    (is_default && each->series->branch != like->series->branch))
			continue;
		missed += each->sha != sha;
		sha = each->sha;
		if (each->series != like->series)
			continue;
		turns += first != NULL ? missed : 1;
		missed = 0;
		runs++;
		first = first != NULL ? first : each;
		last = each;
	}
	if (first == NULL || runs < 2 || now - last->created < MS_PER_DAY)
		return false;
	return like->origin == RUN_ORIGIN__SCHEDULE
	    ? (double)(now - last->created) >
		WASTE_MISSED_SCHEDULES * (double)(last->created - first->created) / (runs - 1) +
		    MS_PER_DAY
	    : missed >= IDENTITY_GONE_GAPS * fmax(turns / runs, 1);
}

bool
mishap_is_gone(
    const struct period *period, const struct mishaps *waste, const struct period_pipeline *last)
{
	size_t gone = 0;

	while (gone < waste->count && identity_is_gone(waste->attempts[gone]->job))
		gone++;
	return (gone > 0 && gone == waste->count) || has_ceased(period, last);
}

/* "The rate was 0% before ...", from `before`, `after`, `time` and `ended`; or "". */
static char *
course_words(struct arena *arena, const Finding *finding)
{
	const char *end = finding_date(arena, finding->ended);

	if (isnan(finding->before))
		return finding->ongoing ? "" : arena_printf(arena, "It lasted until %s.", end);
	return arena_printf(arena, "The rate was %s before %s, and %s %s.",
	    mishap_percent(arena, finding->before), finding_date(arena, finding->time),
	    mishap_percent(arena, finding->after),
	    finding->ongoing ? "since" : arena_printf(arena, "from then until %s", end));
}

void
mishap_set_course(struct arena *arena, Finding *finding, const struct rate_episode *episode,
    const struct samples *runs, const int64_t *times, const char *label)
{
	const struct change *rise = &episode->rise;

	finding->ongoing = episode->ongoing;
	finding->before = rise->at > 0 ? rise->before : NAN;
	finding->after = rise->after;
	finding->start = times[runs->items[0].at];
	finding->time = times[runs->items[rise->at].at];
	finding->end = times[runs->items[runs->count - 1].at];
	finding->ended = finding->ongoing ? 0 : times[runs->items[rise->end - 1].at];
	finding->runs = (int64_t)rate_tally(runs, 0, runs->count).tries;
	finding->detail = finding_join(arena, course_words(arena, finding), finding->detail);
	finding_add_evidence(arena, finding, label, EVIDENCE__UNIT__RATE, finding->before,
	    finding->after, runs, times);
}

/*
 * The log likelihood ratio that a run came after the commit rather than before it. A later merge
 * request may still lack the commit, and an earlier one may fail through its own change.
 */
static double
gain_of(const struct change *rise, const struct sample *run, bool on_default)
{
	double before = fmax(rise->before, RATE_PRIOR_HITS / ((double)rise->at + RATE_PRIOR_TRIES)),
	       after = fmin(rise->after,
		   1 - RATE_PRIOR_HITS / ((double)(rise->end - rise->at) + RATE_PRIOR_TRIES));

	if (!on_default) {
		double rise_size = after - before;

		after -= MISHAP_STALE_SHARE * rise_size;
		before += MISHAP_OWN_SHARE * rise_size;
	}
	return run->value > 0 ? log(after / before) : log((1 - after) / (1 - before));
}

/*
 * Lists the default branch's runs, each with the negative log likelihood that it was the first to
 * have the later rate. Returns that value for the case that none of them was.
 */
static double
weigh_runs(const struct period *period, const struct mishap_family *own, struct samples *places)
{
	period_name last_hit = NULL;
	double loss = 0;

	for (size_t i = 0; i < own->episode.rise.end; i++) {
		const struct sample *run = &own->runs.items[i];
		const struct period_pipeline *pipeline = period->pipelines[run->at];

		if (pipeline->on_default)
			sample_add(places, (struct sample){run->at, (float)loss});
		else if (run->value > 0 && pipeline->ref == last_hit)
			continue; /* one merge request's failures may all have one reason */
		loss += gain_of(&own->episode.rise, run, pipeline->on_default);
		last_hit = run->value > 0 ? pipeline->ref : last_hit;
	}
	return loss;
}

void
mishap_blame(struct search *search, Finding *finding, const struct mishap_family *own)
{
	struct arena *arena = search->arena;
	struct samples places = {0};
	double never = own->episode.rise.at > 0 ? weigh_runs(search->period, own, &places) : 0;
	struct change change = {0};

	for (size_t i = 0; i < places.count; i++)
		if (places.items[i].value < places.items[change.at].value)
			change.at = i;

	/* The default branch must show both rates, unless the finding allows for an older cause. */
	if (change.at > 0 &&
	    (own->older > 0 ||
		fmin(never, places.items[0].value) >
		    places.items[change.at].value + CHANGE_DOUBT_LOSS)) {
		change.first_place = change.at - LESSER(CHANGE_REACH, change.at - 1);
		change.n_places =
		    LESSER(change.at + CHANGE_REACH + 1, places.count) - change.first_place;
		for (size_t i = 0; i < change.n_places; i++)
			change.losses[i] = places.items[change.first_place + i].value;
		change_bound(&change);
		change.chance *= 1 - own->older;
		finding_blame(
		    search, finding, finding_blame_of(search->period, places.items, &change));
		mishap_add_detail(arena, finding,
		    arena_printf(arena,
			own->older > 0
			    ? "It probably began at %s, though it is too rare to rule out an older cause."
			    : "It began at %s.",
			finding_commit_words(arena, finding)));
	}
	sample_free(&places);
}

Finding *
mishap_add_finding(
    struct search *search, uint32_t cause, struct mishap_family *own, const char *verb)
{
	struct arena *arena = search->arena;
	const struct period_family *family = own->family;
	const char *name = family->n_jobs == 1 ? family->jobs[0]->first_name : family->name;
	Finding *finding =
	    finding_add(search, cause, family->series, period_label(arena, family->place, name));
	size_t spoiled = mishap_charge(search, &own->waste);

	cost_attach(arena, finding, cost_settle(search));
	finding->job = arena_strdup(arena, family->name);
	mishap_name_jobs(search, finding, &own->waste);
	finding_show_in(search, finding, mishap_name_step(search, finding, &own->waste)->pipeline);
	own->episode.ongoing &= !mishap_is_gone(search->period, &own->waste,
	    family->series->pipelines[family->series->n_pipelines - 1]);
	mishap_set_course(arena, finding, &own->episode, &own->runs, search->period->times,
	    arena_printf(arena, "Pipelines in which `%s` %s",
		period_label(arena, family->place, family->name), verb));
	mishap_blame(search, finding, own);
	if (spoiled > 0)
		mishap_add_detail(arena, finding,
		    "A pipeline that failed through no fault of its commit counts in full.");
	if (family->n_jobs > 1)
		mishap_add_detail(arena, finding,
		    finding->n_jobs == 1
			? arena_printf(arena, "Only `%s` %s.", finding->jobs[0], verb)
			: arena_printf(arena, "%zu of its %zu jobs %s.", finding->n_jobs,
			      family->n_jobs, verb));
	return finding;
}

void
mishap_add_detail(struct arena *arena, Finding *finding, const char *sentence)
{
	finding->detail = finding_join(arena, finding->detail, sentence);
}

const char *
mishap_percent(struct arena *arena, double share)
{
	return arena_printf(arena, "%.*f%%", share > 0 && share < 0.0995, 100 * share);
}

const char *
mishap_count_words(struct arena *arena, const Finding *finding)
{
	return arena_printf(arena, "%" PRId64 " of %" PRId64 " pipelines on record (%s)",
	    finding->pipelines, finding->runs,
	    mishap_percent(arena, (double)finding->pipelines / (double)finding->runs));
}

const char *
mishap_log_words(struct arena *arena, const Finding *finding)
{
	return finding->failed_step[0] == '\0'
	    ? "the example's log"
	    : arena_printf(arena, "the log of step `%s` in the example", finding->failed_step);
}

char *
mishap_advice(struct arena *arena, const Finding *finding, const char *remedy)
{
	return finding->ongoing ? arena_strdup(arena, remedy)
				: arena_printf(arena, "It has stopped. If it returns: %c%s",
				      tolower((unsigned char)remedy[0]), remedy + 1);
}
