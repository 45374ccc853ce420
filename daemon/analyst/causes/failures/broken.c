/* A workflow kept failing on the default branch. */
#include <math.h>

#include "common/base.h"
#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/stats/thresholds.h"

/* A workflow's runs on the default branch: those that pushes started, or those of schedules. */
struct branch {
	struct search *search;
	const struct period_series *series;
	RunOrigin origin;
	struct arena arena;
	struct samples verdicts; /* 1 for a failed (red) run, and 0 for a passed (green) one */
	struct rate_tally streaks; /* how often a red came after a green, or first */
	bool has_passed; /* on any branch */
};

/*
 * The verdicts from `start` to before `end`; the one at `end`, if any, is the green that ends the
 * streak.
 */
struct streak {
	size_t start, end;
};

static const struct period_pipeline *
pipeline_at(const struct branch *branch, size_t i)
{
	return branch->search->period->pipelines[branch->verdicts.items[i].at];
}

static bool
is_red(const struct branch *branch, size_t i)
{
	return branch->verdicts.items[i].value > 0;
}

static bool
is_culprit(const struct period_attempt *attempt)
{
	return mishap_is_fatal(attempt) && !mishap_is_blameless(attempt) &&
	    (attempt->ran || attempt->trigger) && attempt->result != RESULT__ERROR;
}

/* SUCCESS, FAILURE, or NONE for a pipeline that neither breaks nor fixes the branch. */
static Result
verdict_of(const struct period_pipeline *pipeline)
{
	bool failed = model_result_failed(pipeline->result), excused = false;

	if (!pipeline->ran || !(failed || period_passed(pipeline)))
		return RESULT__NONE;
	for (size_t i = 0; pipeline->result != RESULT__SUCCESS && i < pipeline->n_attempts; i++) {
		if (is_culprit(&pipeline->attempts[i]))
			return RESULT__FAILURE;
		excused |= mishap_is_fatal(&pipeline->attempts[i]) || pipeline->attempts[i].echoes;
	}
	return excused ? RESULT__NONE : failed ? RESULT__FAILURE : RESULT__SUCCESS;
}

static void
gather_verdicts(struct branch *branch)
{
	bool was_red = false;

	for (size_t i = 0; i < branch->series->n_pipelines; i++) {
		const struct period_pipeline *pipeline = branch->series->pipelines[i];
		Result verdict = pipeline->on_default && pipeline->origin == branch->origin
		    ? verdict_of(pipeline)
		    : RESULT__NONE;
		bool red = verdict == RESULT__FAILURE;

		branch->has_passed |= period_passed(pipeline);
		if (verdict == RESULT__NONE)
			continue;
		sample_add(&branch->verdicts, (struct sample){pipeline->index, red, 1});
		branch->streaks.tries += !red;
		branch->streaks.hits += red && !was_red;
		was_red = red;
	}
}

static void
add_culprits(struct branch *branch, struct mishaps *culprits, struct streak streak)
{
	for (size_t i = streak.start; i < streak.end; i++) {
		const struct period_pipeline *pipeline = pipeline_at(branch, i);

		for (size_t k = 0; k < pipeline->n_attempts; k++)
			if (is_culprit(&pipeline->attempts[k]))
				ARENA_PUSH(&branch->arena, culprits->attempts, culprits->count,
				    &pipeline->attempts[k]);
	}
}

/* Drops unrelated failures from the streak's start, so that they are not blamed for the break. */
static struct streak
without_strays(struct branch *branch, struct streak streak)
{
	struct mishaps culprits = {0};
	size_t first = 0;

	add_culprits(branch, &culprits, streak);

	const struct period_job *chief = mishap_name_jobs(branch->search, NULL, &culprits);

	if (culprits.count == 0)
		return streak;
	while (culprits.attempts[first]->job->family != chief->family)
		first++;
	for (size_t i = streak.start;
	     i <= streak.start + BROKEN_STRAYS_MOST && i + BROKEN_REDS_LEAST <= streak.end; i++)
		if (pipeline_at(branch, i) == culprits.attempts[first]->pipeline)
			return (struct streak){i, streak.end};
	return streak;
}

/* In seconds. A late retry or a manual job does not move it. */
static double
verdict_time(const struct branch *branch, size_t i)
{
	return (double)pipeline_at(branch, i)->created / 1000 + pipeline_at(branch, i)->wait;
}

static bool
holds_up(const struct branch *branch, const struct period_pipeline *red)
{
	bool of_ignored = false, of_others = false;

	for (size_t i = 0; i < red->n_attempts; i++)
		if (is_culprit(&red->attempts[i]))
			*(red->attempts[i].job->ignored ? &of_ignored : &of_others) = true;
	return branch->has_passed && !red->series->ignored && (of_others || !of_ignored);
}

/* Each red costs the time until the next verdict. */
static void
charge(const struct branch *branch, struct streak streak)
{
	size_t last = LESSER(streak.end, branch->verdicts.count - 1);
	double from = verdict_time(branch, streak.start);

	for (size_t i = streak.start; i < streak.end; i++) {
		double next =
		    fmin(verdict_time(branch, LESSER(i + 1, last)), verdict_time(branch, last));
		double red = fmax(next - from, 0);

		cost_add(branch->search, pipeline_at(branch, i), NULL,
		    (struct cost){
			.wait = holds_up(branch, pipeline_at(branch, i)) ? red : 0, .lost = red});
		from += red;
	}
}

/* A finding of one break or several, with all but its commit and its sentences. */
static Finding *
add_finding(struct branch *branch, const struct streak *breaks, size_t count, const char *subject)
{
	struct search *search = branch->search;
	struct arena *arena = search->arena;
	const struct period_pipeline *first = pipeline_at(branch, breaks->start);
	Finding *finding = finding_add(search, CAUSE_BROKEN, branch->series, subject);
	struct mishaps culprits = {0};
	size_t end = breaks[count - 1].end;

	for (size_t i = 0; i < count; i++) {
		add_culprits(branch, &culprits, breaks[i]);
		charge(branch, breaks[i]);
	}
	cost_attach(arena, finding, cost_settle(search));
	mishap_name_jobs(search, finding, &culprits);
	mishap_name_step(search, finding, &culprits);
	finding->subject = FINDING__SUBJECT__FAILURES;
	finding->runs = finding->pipelines;
	finding->start = pipeline_at(branch, 0)->created;
	finding->time = first->created;
	finding->end = pipeline_at(branch, end - 1)->created;
	finding->ongoing =
	    end == branch->verdicts.count && !mishap_is_gone(search->period, &culprits, first);
	finding->ended = finding->ongoing
	    ? 0
	    : pipeline_at(branch, LESSER(end, branch->verdicts.count - 1))->created;
	finding->before = rate_of(rate_tally(&branch->verdicts, 0, breaks->start));
	finding->after = 1;
	finding_show_in(search, finding, first);
	finding_add_evidence(arena, finding,
	    arena_printf(arena, "Pipelines of `%s` that failed", first->ref), EVIDENCE__UNIT__RATE,
	    finding->before, finding->after, &branch->verdicts, search->period->times);
	finding->detail = finding->n_jobs == 0
	    ? "No job failed, so the pipeline's own definition may be at fault."
	    : arena_printf(arena, "What failed: %s%s.",
		  finding_name_words(arena, finding->jobs, finding->n_jobs),
		  finding->failed_step[0] != '\0'
		      ? arena_printf(arena, ", at step `%s`", finding->failed_step)
		      : "");
	if (end == branch->verdicts.count && !finding->ongoing)
		mishap_add_detail(arena, finding, "It has not passed since, but no longer runs.");
	return finding;
}

/* "`main`", or "The scheduled run of `nightly.yml` on `main`". */
static const char *
branch_words(const struct branch *branch)
{
	struct arena *arena = branch->search->arena;
	const char *workflow = branch->series->workflow, *ref = pipeline_at(branch, 0)->ref;

	return arena_printf(arena, "%s%s`%s`",
	    branch->origin == RUN_ORIGIN__SCHEDULE ? "The scheduled run of " : "",
	    workflow[0] != '\0' ? arena_printf(arena, "`%s` on ", workflow) : "", ref);
}

static char *
advise(const struct branch *branch, const Finding *finding, bool has_green_before)
{
	struct arena *arena = branch->search->arena;

	if (!finding->ongoing)
		return "It is over. To shorten the next break, run what failed before each "
		       "merge, and revert first when the branch turns red.";

	const char *log = mishap_log_words(arena, finding);

	if (!has_green_before)
		return arena_printf(
		    arena, "No pass is on record, so the cause may be older. Start from %s.", log);
	if (finding->sha[0] == '\0')
		return arena_printf(arena,
		    "The same commit passed before, so look in %s for what changed outside it: an "
		    "image, a dependency, a secret or a service.",
		    log);
	if (!finding_is_sure(finding))
		return arena_printf(arena,
		    "Start from %s. Any commit since the last pass may be the "
		    "cause, or something outside the code.",
		    log);
	return arena_printf(arena, "Revert or fix %s. The first failure is in %s.",
	    finding_commit_words(arena, finding), log);
}

/* Where reds are common, the streak's first may be an unrelated failure, and the break the next. */
static struct blame
blame_of(
    const struct branch *branch, const struct streak *streak, const struct period_pipeline *good)
{
	double others = branch->streaks.hits - 1 + RATE_PRIOR_HITS;
	size_t outside = branch->verdicts.count - (streak->end - streak->start);
	double chance = 1 - others / ((double)outside + RATE_PRIOR_TRIES);
	size_t latest = chance < MODEL_CONFIDENCE_SURE ? streak->start + 1 : streak->start;

	return (struct blame){good, good, pipeline_at(branch, streak->start),
	    pipeline_at(branch, latest),
	    chance * (branch->origin == RUN_ORIGIN__SCHEDULE ? BROKEN_SCHEDULE_BY_CODE : 1)};
}

static void
report_break(struct branch *branch, const struct streak *streak)
{
	struct arena *arena = branch->search->arena;
	const struct period_pipeline *first = pipeline_at(branch, streak->start), *good = NULL;

	for (size_t i = streak->start; good == NULL && i-- > 0;)
		good = is_red(branch, i) ? NULL : pipeline_at(branch, i);

	Finding *finding = add_finding(branch, streak, 1,
	    good != NULL ? first->id : arena_printf(arena, "first of %d", branch->origin));
	const char *since = finding_date(arena, finding->time);

	if (good == NULL) {
		since = arena_printf(arena, "at least %s", since);
	} else if (good->sha != first->sha) {
		finding_blame(branch->search, finding, blame_of(branch, streak, good));
		since =
		    arena_printf(arena, "%s on %s", finding_commit_words(arena, finding), since);
	}
	finding->text = finding->ongoing
	    ? arena_printf(arena, "%s is broken since %s: its last %zu pipelines failed.",
		  branch_words(branch), since, streak->end - streak->start)
	    : arena_printf(arena, "%s was broken from %s until %s: %zu pipelines in a row failed.",
		  branch_words(branch), since, finding_date(arena, finding->ended),
		  streak->end - streak->start);
	finding->advice = advise(branch, finding, good != NULL);
}

static void
report_earlier_breaks(struct branch *branch, const struct streak *breaks, size_t count)
{
	struct arena *arena = branch->search->arena;
	Finding *finding = add_finding(
	    branch, breaks, count, arena_printf(arena, "earlier of %d", branch->origin));

	finding->kind = FINDING__KIND__RECURRING;
	finding->text = arena_printf(arena, "%s had %zu earlier breaks, from %s until %s.",
	    branch_words(branch), count, finding_date(arena, finding->time),
	    finding_date(arena, finding->ended));
	finding->advice = advise(branch, finding, true);
}

static void
examine(struct search *search, const struct period_series *series, RunOrigin origin)
{
	struct branch branch = {search, series, origin};
	struct streak *breaks = NULL;
	size_t count = 0;

	gather_verdicts(&branch);

	struct rate_tally others = {branch.streaks.hits - 1, branch.streaks.tries};

	for (size_t start = 0, end = 0; start < branch.verdicts.count; start = ++end) {
		while (end < branch.verdicts.count && is_red(&branch, end))
			end++;
		if (end - start >= BROKEN_REDS_LEAST &&
		    rate_is_streak(end - start, others, BROKEN_FALSE_ALARM))
			ARENA_PUSH(&branch.arena, breaks, count, ((struct streak){start, end}));
	}
	for (size_t i = 0; i < count; i++)
		breaks[i] = without_strays(&branch, breaks[i]);

	size_t earlier = count > BROKEN_FINDINGS_MOST ? count - BROKEN_FINDINGS_MOST + 1 : 0;

	if (earlier > 0)
		report_earlier_breaks(&branch, breaks, earlier);
	for (size_t i = earlier; i < count; i++)
		report_break(&branch, &breaks[i]);
	sample_free(&branch.verdicts);
	arena_free(&branch.arena);
}

/*
 * Schedules may run other jobs than pushes do, so a pass of one kind does not end a break of the
 * other.
 */
static void
find(struct search *search)
{
	for (size_t i = 0; i < search->period->n_series; i++) {
		examine(search, search->period->series[i], RUN_ORIGIN__BRANCH);
		examine(search, search->period->series[i], RUN_ORIGIN__SCHEDULE);
	}
}

static void
word(struct arena *arena, Finding *finding)
{
	finding->detail = arena_printf(arena, "It was red for %s of this period%s. %s",
	    text_duration(finding->lost).text,
	    finding->wait == 0 && finding->lost > 0 ? ", which held nobody up" : "",
	    finding->detail);
}

const struct cause broken_cause = {.search = find, .word = word};
