#include "common/view/tests_text.h"

#include "common/text.h"
#include "common/view/livetext.h"
#include "common/view/prose.h"
#include "common/view/words.h"

#define FIGURES "%8s %7s %7s  "

/* Three figures and the name, and beneath that where the test runs and when it changed. */
static void
show_test(struct buf *out, const struct tests_view *shown, const TestRow *test,
    const char *const figures[3], const Finding *change)
{
	struct arena *arena = shown->view.arena;

	buf_printf(out, FIGURES, figures[0], figures[1], figures[2]);
	livetext_last_cell(out, words_test(arena, test->suite, test->name));
	prose_paragraph(out, arena_printf(arena, FIGURES, "", "", ""),
	    arena_printf(arena, "in %s%s%s", tests_view_job(shown, test),
		change != NULL ? ", " : "", tests_view_since(shown, change)));
}

static void
left_out(struct buf *out, const struct view *view, int64_t count)
{
	if (count > 0)
		buf_printf(out, "... and %s more; see --limit\n", words_number(view, count));
}

static void
show_flakiest(struct buf *out, const struct tests_view *shown)
{
	const struct view *view = &shown->view;
	const Tests *tests = shown->tests;

	buf_puts(out, "\nFLAKIEST, by the wait that their flakes cost\n");
	if (tests->n_flakiest == 0)
		buf_puts(out, "No test failed and passed on the same code.\n");
	else
		buf_printf(out, FIGURES "test\n", "wait", "flakes", "runs");
	for (size_t i = 0; i < tests->n_flakiest; i++) {
		const TestRow *test = tests->tests[tests->flakiest[i]];

		show_test(out, shown, test,
		    (const char *[]){words_time(view, test->wait_seconds),
			words_number(view, test->flakes), words_number(view, test->runs)},
		    test->flaky_since);
	}
	left_out(out, view, tests->flakiest_left_out);
	prose_paragraph(out, "", tests_view_outages(shown));
}

static void
show_changed(struct buf *out, const struct tests_view *shown)
{
	const struct view *view = &shown->view;
	const Tests *tests = shown->tests;

	buf_puts(out, "\nCHANGED in duration\n");
	if (tests->n_changed == 0)
		buf_puts(out, "No test was found to have become slower or faster.\n");
	else
		buf_printf(out, FIGURES "test\n", "before", "after", "runs");
	for (size_t i = 0; i < tests->n_changed; i++) {
		const TestRow *test = tests->tests[tests->changed[i]];

		show_test(out, shown, test,
		    (const char *[]){words_time(view, test->time_change->before),
			words_time(view, test->time_change->after), words_number(view, test->runs)},
		    test->time_change);
	}
	left_out(out, view, tests->changed_left_out);
}

static void
show_slowest(struct buf *out, const struct tests_view *shown)
{
	const struct view *view = &shown->view;
	const Tests *tests = shown->tests;

	if (tests->n_slowest == 0)
		return;
	buf_printf(out, "\nSLOWEST\n" FIGURES "test\n", "median", "failed", "runs");
	for (size_t i = 0; i < tests->n_slowest; i++) {
		const TestRow *test = tests->tests[tests->slowest[i]];

		show_test(out, shown, test,
		    (const char *[]){words_time(view, test->median_seconds),
			words_number(view, test->failures), words_number(view, test->runs)},
		    NULL);
	}
	left_out(out, view, tests->slowest_left_out);
}

static void
show_history(struct buf *out, const struct tests_view *shown, const TestRow *test)
{
	const struct view *view = &shown->view;

	livetext_last_cell(out,
	    arena_printf(view->arena, "%s in %s", words_test(view->arena, test->suite, test->name),
		tests_view_job(shown, test)));
	prose_paragraph(out, "", tests_view_summary(shown, test));
	buf_printf(out, "\n%-10s " FIGURES "%6s\n", "day", "took", "runs", "failed", "flakes");
	for (size_t i = 0; i < test->n_days; i++) {
		const TestDay *day = test->days[i];

		buf_printf(out, "%-10s " FIGURES "%6s\n", words_date(view, day->day),
		    words_time(view, day->seconds), words_number(view, day->runs),
		    words_number(view, day->failures), words_number(view, day->flakes));
	}
	buf_puts(out, test->n_recent_failures > 0 ? "\nRECENT FAILURES\n" : "");
	for (size_t i = 0; i < test->n_recent_failures; i++) {
		const TestFailure *failure = test->recent_failures[i];

		livetext_last_cell(out,
		    arena_printf(view->arena, "%s  %.*s  %s on %s, in `%s` of pipeline %s",
			words_minute(view, failure->time), WORDS_SHA, failure->sha,
			tests_view_result(failure), failure->ref, failure->job,
			failure->pipeline_id));
	}
}

void
tests_text_write(struct buf *out, const struct tests_view *shown)
{
	const Tests *tests = shown->tests;

	text_load_widths();
	if (tests->reports == 0) {
		prose_paragraph(out, "", TESTS_VIEW_NO_REPORTS " " TESTS_VIEW_HOW);
		buf_puts(out, "\n" PROSE_INDENT TESTS_VIEW_CURL "\n\n");
		prose_paragraph(out, "", TESTS_VIEW_MANUAL);
	} else if (shown->asked->name[0] == '\0') {
		prose_paragraph(out, "", tests_view_scope(shown));
		show_flakiest(out, shown);
		show_changed(out, shown);
		show_slowest(out, shown);
	} else if (tests->n_tests == 0) {
		buf_puts(out, "No test of exactly that name ran. Check --suite and the filters.\n");
	} else {
		for (size_t i = 0; i < tests->n_tests; i++) {
			buf_puts(out, i > 0 ? "\n" : "");
			show_history(out, shown, tests->tests[i]);
		}
	}
}
