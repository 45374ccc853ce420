#include "common/view/showtext.h"

#include <math.h>
#include <string.h>

#include "common/model.h"
#include "common/text.h"
#include "common/view/livetext.h"
#include "common/view/prose.h"
#include "common/view/words.h"

#define BAR 30
#define NAME 26

/* Each format takes the name of the default branch. */
static const char *const blames[] = {
    [SHOWN_FAILURE__BLAME__NEW] = "This failure is new.",
    [SHOWN_FAILURE__BLAME__DEFAULT_BRANCH] = "It already failed on `%s`.",
    [SHOWN_FAILURE__BLAME__FLAKY] = "It is a known flake.",
    [SHOWN_FAILURE__BLAME__INFRASTRUCTURE] = "The infrastructure failed it.",
};

/* Each takes a test's name, and then the default branch. */
static const char *const test_blames[] = {
    [FAILED_TESTS__BLAME__NEW] = "The failure of its test `%s` is new.",
    [FAILED_TESTS__BLAME__DEFAULT_BRANCH] = "Its test `%s` already failed on `%s`.",
    [FAILED_TESTS__BLAME__FLAKY] = "Its test `%s` is a known flake.",
};

static const char *
spaced(struct arena *arena, const char *name)
{
	char *words = arena_strdup(arena, name);

	for (char *gap = words; (gap = strchr(gap, '_')) != NULL;)
		*gap = ' ';
	return words;
}

/* "" for an empty text. */
static const char *
clause(struct arena *arena, const char *before, const char *text, const char *after)
{
	return text[0] != '\0' ? arena_printf(arena, "%s%s%s", before, text, after) : "";
}

const char *
showtext_result(const char *result)
{
	return model_same(result, "cancellation") ? "canceled" : result;
}

const char *
showtext_state(const ShownJob *job)
{
	return job->n_attempts > 0 ? showtext_result(job->attempts[job->n_attempts - 1]->result)
				   : "held";
}

bool
showtext_failed(const ShownJob *job)
{
	return job->n_attempts > 0 && job->attempts[job->n_attempts - 1]->failed;
}

bool
showtext_matters(const ShownJob *job)
{
	return job->critical || job->added_seconds > 0 || job->late || job->n_attempts == 0 ||
	    showtext_failed(job);
}

const char *
showtext_workflow(const Shown *shown, const ShownJob *job)
{
	return shown->n_pipelines > 1 ? shown->pipelines[job->pipeline]->workflow : "";
}

const char *
showtext_facts(struct arena *arena, const Shown *shown)
{
	return arena_printf(arena, "%s%s on %s%s, commit %.7s, created %s",
	    clause(arena, "", shown->n_pipelines > 1 ? "" : shown->workflow, ": "),
	    showtext_result(shown->result), shown->ref,
	    clause(arena, ", merge request ", shown->merge_request, ""), shown->sha,
	    text_time(shown->created).text);
}

const FailedTests *
showtext_tests(const ShownFailure *failure)
{
	static const FailedTests none = FAILED_TESTS__INIT;

	return failure->tests != NULL ? failure->tests : &none;
}

const char *
showtext_mark(struct arena *arena, const ShownFailure *failure, const FailedTests__Test *test)
{
	if (test->blame == FAILED_TESTS__BLAME__DEFAULT_BRANCH)
		return arena_printf(arena, "fails on %s too", failure->branch);
	return test->blame == FAILED_TESTS__BLAME__FLAKY ? "known flake" : "new";
}

/* The first test has the same blame as the failure itself. */
static const char *
verdict(struct arena *arena, const ShownFailure *failure)
{
	const FailedTests *tests = showtext_tests(failure);
	int64_t others = (int64_t)tests->n_tests - 1 + tests->left_out;

	if (failure->ignored)
		return "Nobody waits for this check.";
	if (tests->n_tests == 0)
		return arena_printf(arena, blames[failure->blame], failure->branch);

	const char *first = arena_printf(arena, test_blames[tests->tests[0]->blame],
	    words_test_briefly(arena, tests->tests[0]->name), failure->branch);

	return others == 0 ? first
			   : arena_printf(arena, "%s %lld other test%s failed with it.", first,
				 (long long)others, text_plural(others));
}

const char *
showtext_failure(struct arena *arena, const Shown *shown, const ShownFailure *failure)
{
	const ShownJob *job = shown->jobs[failure->job];
	const char *reason =
	    model_same(failure->reason, "failure") ? "" : spaced(arena, failure->reason);

	return arena_printf(arena, "`%s`%s failed%s%s%s. %s", job->job,
	    clause(arena, " of `", showtext_workflow(shown, job), "`"),
	    clause(arena, " in its step `", failure->step, "`"),
	    clause(arena, " on the runner `", failure->runner, "`"),
	    clause(arena, " (", reason, ")"), verdict(arena, failure));
}

const char *
showtext_note(struct arena *arena, const ShownJob *job)
{
	const char *state = showtext_state(job), *cause = spaced(arena, job->cause);

	if (job->n_attempts == 0)
		return arena_printf(arena, "held %s for %s",
		    livetext_time(arena, job->held_seconds), livetext_hold(job->held_by));
	if (model_same(state, "success"))
		return cause;
	return arena_printf(
	    arena, "%s%s%s", state, job->late ? ", late" : "", clause(arena, ", ", cause, ""));
}

const char *
showtext_step(struct arena *arena, const ShownStep *step)
{
	if (!step->cache)
		return "";
	return arena_printf(arena, "cache: %u hit%s, %u miss%s", step->hits,
	    text_plural(step->hits), step->misses, step->misses == 1 ? "" : "es");
}

double
showtext_span(const Shown *shown)
{
	double span = fmax(shown->usual_seconds, 1);

	for (size_t i = 0; i < shown->n_pipelines; i++)
		span = fmax(span, shown->pipelines[i]->offset + shown->pipelines[i]->wait_seconds);
	return span;
}

/* Each attempt's run takes one cell at the least. */
static void
bar(struct buf *out, const ShownJob *job, double offset, double span)
{
	for (int at = 0; at < BAR; at++) {
		const char *mark = " ";

		for (size_t i = 0; i < job->n_attempts; i++) {
			const ShownAttempt *attempt = job->attempts[i];
			double start =
			    fmin(round(BAR * (offset + attempt->started) / span), BAR - 1);

			if (attempt->finished > attempt->started && at >= start &&
			    at < fmax(round(BAR * (offset + attempt->finished) / span), start + 1))
				mark = attempt->failed ? "x" : "█";
			else if (at >= round(BAR * (offset + attempt->ready) / span) && at < start)
				mark = "·";
		}
		buf_puts(out, mark);
	}
}

static void
write_job(struct buf *out, struct arena *arena, const Shown *shown, const ShownJob *job)
{
	bool with_steps = shown->n_jobs <= SHOWTEXT_FEW_JOBS || showtext_matters(job);

	buf_puts(out, job->critical ? "* " : "  ");
	livetext_cell(out,
	    arena_printf(
		arena, "%s%s", clause(arena, "", showtext_workflow(shown, job), ": "), job->job),
	    NAME);
	bar(out, job, shown->pipelines[job->pipeline]->offset, showtext_span(shown));
	buf_printf(out, " %8s %8s %8s  ", livetext_time(arena, job->seconds),
	    livetext_time(arena, job->usual_seconds),
	    job->added_seconds > 0 ? livetext_time(arena, job->added_seconds) : "");
	livetext_last_cell(out, showtext_note(arena, job));
	for (size_t k = 0; with_steps && k < job->n_steps; k++) {
		const ShownStep *step = job->steps[k];

		buf_puts(out, "    ");
		livetext_cell(out, step->name, NAME + BAR - 1);
		buf_printf(out, "%8s %8s  ", livetext_time(arena, step->seconds),
		    livetext_time(arena, step->usual_seconds));
		livetext_last_cell(out, showtext_step(arena, step));
	}
}

static void
write_tests(struct buf *out, struct arena *arena, const ShownFailure *failure)
{
	const FailedTests *tests = showtext_tests(failure);
	int width = 0;

	for (size_t i = 0; i < tests->n_tests; i++)
		width = GREATER(width, text_width(showtext_mark(arena, failure, tests->tests[i])));
	for (size_t i = 0; i < tests->n_tests; i++) {
		buf_puts(out, "    ");
		text_column(
		    out, showtext_mark(arena, failure, tests->tests[i]), LESSER(width, NAME));
		buf_puts(out, "  ");
		livetext_last_cell(
		    out, words_test(arena, tests->tests[i]->suite, tests->tests[i]->name));
	}
	if (tests->left_out > 0)
		buf_printf(out, "    and %lld more\n", (long long)tests->left_out);
}

const char *
showtext_title(struct arena *arena, const Shown *shown)
{
	return shown->n_pipelines > 1 ? arena_printf(arena, "Push %.7s", shown->sha)
				      : arena_printf(arena, "Pipeline %s", shown->number);
}

void
showtext_write(struct buf *out, struct arena *arena, const Shown *shown)
{
	bool many = shown->n_jobs > SHOWTEXT_FEW_JOBS;

	livetext_last_cell(out,
	    arena_printf(arena, "%s %s  %s", shown->repo,
		text_lower((char *)showtext_title(arena, shown)), shown->title));
	livetext_last_cell(out, showtext_facts(arena, shown));
	buf_puts(out, "\n");
	prose_paragraph(out, "", shown->sentence);
	for (size_t i = 0; i < shown->n_failures; i++) {
		if (i > 0)
			prose_paragraph(
			    out, "", showtext_failure(arena, shown, shown->failures[i]));
		write_tests(out, arena, shown->failures[i]);
	}
	buf_printf(out, "\n  %-*s 0%*s %8s %8s %8s\n", NAME, "JOB", BAR - 1,
	    livetext_time(arena, showtext_span(shown)), "RAN", "USUAL", "ADDED");
	for (size_t i = 0; i < shown->n_jobs; i++)
		if (!many || showtext_matters(shown->jobs[i]))
			write_job(out, arena, shown, shown->jobs[i]);
	for (size_t i = 0; i < shown->n_jobs; i++)
		if (many && !showtext_matters(shown->jobs[i]))
			write_job(out, arena, shown, shown->jobs[i]);
	livetext_left_out(out, shown->jobs_left_out);
	buf_puts(out, "\n* critical path  · queued  █ running  x failed.");
	if (shown->compared > 0)
		buf_printf(out, " Usual is the median of %u pipeline%s.", shown->compared,
		    text_plural(shown->compared));
	buf_puts(out, "\n");
	if (shown->url[0] != '\0')
		livetext_last_cell(out, shown->url);
	if (shown->trace_id[0] != '\0')
		livetext_last_cell(out, arena_printf(arena, "trace %s", shown->trace_id));
}
