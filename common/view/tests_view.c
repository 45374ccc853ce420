#include "common/view/tests_view.h"

#include <math.h>

#include "common/model.h"
#include "common/text.h"
#include "common/view/csv.h"
#include "common/view/emit.h"
#include "common/view/words.h"

bool
tests_view_can_show(const Tests *tests)
{
	bool sound = true;

	for (size_t i = 0; i < tests->n_flakiest; i++)
		sound &= tests->flakiest[i] < tests->n_tests;
	for (size_t i = 0; i < tests->n_slowest; i++)
		sound &= tests->slowest[i] < tests->n_tests;
	for (size_t i = 0; i < tests->n_changed; i++)
		sound &= tests->changed[i] < tests->n_tests &&
		    tests->tests[tests->changed[i]]->time_change != NULL;
	return sound;
}

struct tests_view
tests_view_make(
    struct arena *arena, const struct site *site, const TestsInquiry *asked, const Tests *tests)
{
	Report *period = arena_message(arena, &report__descriptor);

	period->first = tests->first;
	period->last = tests->last;
	for (size_t i = 1; i < tests->n_tests; i++)
		period->several_servers |=
		    !model_same(tests->tests[i]->server, tests->tests[0]->server);
	return (struct tests_view){
	    {arena, asked->filters, period, asked->filters->limit, site}, asked, tests};
}

void
tests_view_json(struct buf *out, const struct tests_view *shown)
{
	emit_open(out, NULL, '{');
	emit_open(out, "tests", '[');
	for (size_t i = 0; i < shown->tests->n_tests; i++) {
		const TestRow *test = shown->tests->tests[i];

		emit_open(out, NULL, '{');
		emit_text(out, "repo", test->repo);
		emit_text(out, "job", test->job);
		emit_text(out, "suite", test->suite);
		emit_text(out, "name", test->name);
		emit_integer(out, "runs", test->runs);
		emit_integer(out, "failures", test->failures);
		emit_integer(out, "skipped", test->skipped);
		emit_integer(out, "flakes", test->flakes);
		emit_real(out, "median_seconds", round(1e4 * test->median_seconds) / 1e4);
		emit_real(out, "wait_seconds", round(1e3 * test->wait_seconds) / 1e3);
		emit_close(out, '}');
	}
	emit_close(out, ']');
	emit_close(out, '}');
	buf_puts(out, "\n");
}

/* Appends a test, or with `heading` the names of its columns. */
static void
put_line(struct buf *out, const TestRow *test, bool heading)
{
	const Finding *flaky = test->flaky_since, *time = test->time_change;
	const struct csv_cell cells[] = {{"server", test->server}, {"repo", test->repo},
	    {"workflow", test->workflow}, {"job", test->job}, {"suite", test->suite},
	    {"name", test->name}, {"runs", NULL, (double)test->runs},
	    {"failures", NULL, (double)test->failures}, {"skipped", NULL, (double)test->skipped},
	    {"flakes", NULL, (double)test->flakes}, {"median_seconds", NULL, test->median_seconds},
	    {"wait_seconds", NULL, test->wait_seconds},
	    {"flaky_since", flaky != NULL ? flaky->text : ""},
	    {"changed_since", time != NULL ? time->text : ""},
	    {"seconds_before", NULL, time != NULL ? time->before : NAN},
	    {"seconds_after", NULL, time != NULL ? time->after : NAN}};

	csv_line(out, cells, COUNT(cells), heading);
}

void
tests_view_csv(struct buf *out, const struct tests_view *shown)
{
	buf_puts(out, CSV_BEGIN);
	put_line(out, &(TestRow)TEST_ROW__INIT, true);
	for (size_t i = 0; i < shown->tests->n_tests; i++)
		put_line(out, shown->tests->tests[i], false);
}

const char *
tests_view_scope(const struct tests_view *shown)
{
	const struct view *view = &shown->view;
	const Tests *tests = shown->tests;

	return arena_printf(view->arena, "%s in the reports of %s, from %s to %s.",
	    words_count(view, tests->known, "test"),
	    words_count(view, tests->reports, "job attempt"), words_moment(view, tests->first),
	    words_moment(view, tests->last));
}

const char *
tests_view_job(const struct tests_view *shown, const TestRow *test)
{
	return arena_printf(shown->view.arena, "`%s` of %s", test->job,
	    words_project(&shown->view, test->server, test->repo, test->workflow));
}

const char *
tests_view_since(const struct tests_view *shown, const Finding *change)
{
	if (change == NULL)
		return "";
	return arena_printf(shown->view.arena, "since %s%s%s", change->text,
	    change->text[0] != '\0' ? " on " : "", words_date(&shown->view, change->time));
}

const char *
tests_view_summary(const struct tests_view *shown, const TestRow *test)
{
	const struct view *view = &shown->view;
	const Finding *time = test->time_change;
	const char *text = arena_printf(view->arena, "%s, %s, %s and %s skipped.",
	    words_count(view, test->runs, "run"), words_count(view, test->failures, "failure"),
	    words_count(view, test->flakes, "flake"), words_number(view, test->skipped));

	if (isfinite(test->median_seconds))
		text = arena_printf(view->arena, "%s It typically takes %s.", text,
		    words_time(view, test->median_seconds));
	if (test->flakes > 0)
		text = arena_printf(view->arena,
		    "%s Its flakes added %s of wait, and the last was on %s.", text,
		    words_time(view, test->wait_seconds), words_date(view, test->last_flake));
	if (test->flaky_since != NULL)
		text = arena_printf(view->arena, "%s It has flaked %s.", text,
		    tests_view_since(shown, test->flaky_since));
	if (time != NULL)
		text = arena_printf(view->arena, "%s It has taken %s instead of %s %s.", text,
		    words_time(view, time->after), words_time(view, time->before),
		    tests_view_since(shown, time));
	return text;
}

const char *
tests_view_result(const TestFailure *failure)
{
	return failure->in_outage ? "failed in an outage" : failure->flaked ? "flaked" : "failed";
}

const char *
tests_view_outages(const struct tests_view *shown)
{
	if (shown->tests->outages == 0)
		return "";
	return arena_printf(shown->view.arena,
	    "In %s, so many tests failed at once that none of them counts as a flake.",
	    words_count(&shown->view, shown->tests->outages, "job attempt"));
}
