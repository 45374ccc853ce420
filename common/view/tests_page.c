#include "common/view/tests_page.h"

#include <math.h>

#include "common/model.h"
#include "common/system.h"
#include "common/view/chart.h"
#include "common/view/html.h"
#include "common/view/link.h"
#include "common/view/page.h"
#include "common/view/site.h"
#include "common/view/words.h"

#define PAGE_BYTES 460000 /* past this, lists are halved */
#define SLICES_MAX 120 /* of a chart; past this, each has several days */

/* Its links name the server, since one without tests may have the same projects and ids. */
static struct view
view_of(const struct tests_view *shown, const TestRow *test)
{
	struct view view = shown->view;
	struct site *site = arena_copy(view.arena, view.site, sizeof(*site));

	site->server = test->server;
	view.site = site;
	return view;
}

/* Opens a row with its first cell. */
static void
show_name(struct buf *out, const struct tests_view *shown, const TestRow *test)
{
	struct view view = view_of(shown, test);

	page_put(out, "<tr><td>");
	link_text(out,
	    link_test(&view, test->server, test->repo, test->workflow,
		&(TestName){.suite = test->suite, .name = test->name}),
	    test->name);
	if (test->suite[0] != '\0')
		page_put(out, "<small>%s</small>", test->suite);
	page_put(out, "<small>");
	page_sentence(out, tests_view_job(shown, test));
	page_put(out, "</small>");
}

static const char *
commit_url(const Finding *change)
{
	if (change->links == NULL)
		return "";
	return change->confidence >= MODEL_CONFIDENCE_SURE || change->links->compare[0] == '\0'
	    ? change->links->commit
	    : change->links->compare;
}

static void
show_since(struct buf *out, const struct view *view, const Finding *change)
{
	if (change == NULL) {
		page_put(out, "<td>-");
		return;
	}
	page_put(out, "<td>%s<small>", words_date(view, change->time));
	if (change->text[0] != '\0' && !page_link(out, commit_url(change), change->text))
		page_put(out, "%s", change->text);
	page_put(out, "</small>");
}

static void
show_flaky(struct buf *out, const struct view *view, const TestRow *test)
{
	page_put(out, "<td><b>%s</b><td>%s<td class=\"minor\">%s<td class=\"minor\">%s",
	    words_time(view, test->wait_seconds), words_number(view, test->flakes),
	    words_number(view, test->runs), words_date(view, test->last_flake));
	show_since(out, view, test->flaky_since);
}

static void
show_changed(struct buf *out, const struct view *view, const TestRow *test)
{
	const Finding *change = test->time_change;

	page_put(out, "<td>%s<td class=\"state %s\">%s", words_time(view, change->before),
	    change->after > change->before ? "worse" : "better", words_time(view, change->after));
	show_since(out, view, change);
}

static void
show_slow(struct buf *out, const struct view *view, const TestRow *test)
{
	page_put(out, "<td><b>%s</b><td>%s<td>%s<td class=\"minor\">%s",
	    words_time(view, test->median_seconds), words_number(view, test->runs),
	    words_number(view, test->failures), words_number(view, test->skipped));
}

struct list {
	const char *title, *beside, *if_empty;
	const char *columns; /* markup */
	void (*show_cells)(struct buf *, const struct view *, const TestRow *);
	const uint32_t *indexes;
	size_t count;
	int64_t left_out;
};

static void
show_list(struct buf *out, const struct tests_view *shown, const struct list *list)
{
	size_t count = LESSER(list->count, shown->view.limit);

	html_heading(out, list->title, list->beside);
	if (list->count == 0) {
		page_put(out, "<p class=\"card\">%s</p>\n", list->if_empty);
		return;
	}
	page_put(out, "<div class=\"card scroll\" tabindex=\"0\"><table class=\"tests\"><tr>");
	buf_puts(out, list->columns);
	page_put(out, "</tr>\n");
	for (size_t i = 0; i < count; i++) {
		const TestRow *test = shown->tests->tests[list->indexes[i]];

		show_name(out, shown, test);
		list->show_cells(out, &shown->view, test);
		page_put(out, "</tr>\n");
	}
	page_put(out, "</table></div>\n");
	html_left_out(out, &shown->view, list->left_out + (int64_t)(list->count - count), "test");
}

static void
show_lists(struct buf *out, const struct tests_view *shown)
{
	const Tests *tests = shown->tests;
	const struct list lists[] = {
	    {"Flakiest", "by the wait that their flakes cost",
		"No test failed and passed on the same code.",
		"<th>Test<th>Wait<th>Flakes<th class=\"minor\">Runs<th class=\"minor\">Last<th>Since",
		show_flaky, tests->flakiest, tests->n_flakiest, tests->flakiest_left_out},
	    {"Changed", "in duration", "No test was found to have become slower or faster.",
		"<th>Test<th>Before<th>After<th>Since", show_changed, tests->changed,
		tests->n_changed, tests->changed_left_out},
	    {"Slowest", "by a typical pass", "No test has a recorded time.",
		"<th>Test<th>Duration<th>Runs<th>Failures<th class=\"minor\">Skipped", show_slow,
		tests->slowest, tests->n_slowest, tests->slowest_left_out}};

	page_put(out, "<p class=\"dim\">%s %s</p>\n", tests_view_scope(shown),
	    tests_view_outages(shown));
	for (size_t i = 0; i < COUNT(lists); i++)
		show_list(out, shown, &lists[i]);
	html_download(out, &shown->view);
}

/* A test's duration and its failures, from its first day to its last. */
static void
show_charts(struct buf *out, const struct tests_view *shown, const TestRow *test)
{
	double seconds[SLICES_MAX] = {0}, passes[SLICES_MAX] = {0}, failures[SLICES_MAX] = {0};
	Report period = *shown->view.report;
	struct view view = shown->view;

	if (test->n_days == 0)
		return;
	period.first = test->days[0]->day;
	period.last = test->days[test->n_days - 1]->day + MS_PER_DAY - 1;
	view.report = &period;

	double length = fmax((double)period.last - (double)period.first + 1, MS_PER_DAY);
	size_t count = (size_t)fmin(length / MS_PER_DAY, SLICES_MAX);

	for (size_t i = 0; i < test->n_days; i++) {
		const TestDay *day = test->days[i];
		double middle = (double)day->day - (double)period.first + MS_PER_DAY / 2.0;
		size_t at =
		    (size_t)fmin(fmax((double)count * middle / length, 0), (double)count - 1);

		failures[at] += (double)day->failures;
		if (isfinite(day->seconds)) {
			seconds[at] += day->seconds;
			passes[at]++;
		}
	}
	for (size_t at = 0; at < count; at++)
		seconds[at] = passes[at] > 0 ? seconds[at] / passes[at] : NAN;
	page_put(out, "<div class=\"pair\"><div class=\"card\">");
	chart_series(out, &view, "Duration of its passes", seconds, count, EVIDENCE__UNIT__SECONDS);
	if (test->failures > 0) {
		page_put(out, "</div><div class=\"card\">");
		chart_series(out, &view, "Failures", failures, count, EVIDENCE__UNIT__COUNT);
	}
	page_put(out, "</div></div>\n");
}

static void
show_failures(struct buf *out, const struct view *view, const TestRow *test)
{
	if (test->n_recent_failures == 0)
		return;
	html_heading(out, "Recent failures", "");
	page_put(out,
	    "<div class=\"card scroll\" tabindex=\"0\"><table class=\"tests\"><tr><th>Pipeline"
	    "<th>Result<th class=\"minor\">Commit<th>When</tr>\n");
	for (size_t i = 0; i < LESSER(test->n_recent_failures, view->limit); i++) {
		const TestFailure *failure = test->recent_failures[i];

		page_put(out, "<tr><td>");
		link_text(out, link_pipeline(view, test->server, test->repo, failure->pipeline_id),
		    arena_printf(view->arena, "#%s on %s",
			system_pipeline_number(
			    view->arena, failure->pipeline_id, failure->pipeline_url),
			failure->ref));
		page_put(out,
		    "<small>%s</small><td class=\"state %s\">%s<td class=\"sha minor\">%.*s"
		    "<td>%s</tr>\n",
		    failure->job, failure->in_outage ? "level" : "worse",
		    tests_view_result(failure), WORDS_SHA, failure->sha,
		    words_minute(view, failure->time));
	}
	page_put(out, "</table></div>\n");
	html_left_out(
	    out, view, (int64_t)test->n_recent_failures - (int64_t)view->limit, "failure");
}

static void
show_history(struct buf *out, const struct tests_view *shown, const TestRow *test)
{
	struct view view = view_of(shown, test);

	page_put(out, "<section class=\"card\"><h3>");
	link_sentence(out,
	    link_job(&view,
		&(JobName){.server = test->server,
		    .repo = test->repo,
		    .workflow = test->workflow,
		    .child = "",
		    .name = test->job},
		""),
	    arena_printf(view.arena, "In %s", tests_view_job(shown, test)));
	page_put(out, "</h3><p class=\"dim\">%s</p><p>%s</p><p class=\"links\">", test->suite,
	    tests_view_summary(shown, test));
	if (test->flaky_since != NULL)
		page_link(out, commit_url(test->flaky_since), "Where its flakes began");
	if (test->time_change != NULL)
		page_link(out, commit_url(test->time_change), "Where its duration changed");
	page_put(out, "</p></section>\n");
	show_charts(out, shown, test);
	show_failures(out, &view, test);
}

/* Several jobs may run a test of one name. */
static void
show_histories(struct buf *out, const struct tests_view *shown)
{
	const Tests *tests = shown->tests;

	if (tests->n_tests == 0)
		page_put(out,
		    "<p class=\"card\">No test by that name ran in this period. Choose a longer "
		    "one, or another branch.</p>\n");
	for (size_t i = 0; i < LESSER(tests->n_tests, shown->view.limit); i++)
		show_history(out, shown, tests->tests[i]);
	html_left_out(
	    out, &shown->view, (int64_t)tests->n_tests - (int64_t)shown->view.limit, "job");
}

static void
show_how_to_send(struct buf *out)
{
	page_put(out,
	    "<section class=\"card\"><h3>%s</h3><p>%s</p><p><code class=\"id\">%s</code></p>"
	    "<p>%s</p></section>\n",
	    TESTS_VIEW_NO_REPORTS, TESTS_VIEW_HOW, TESTS_VIEW_CURL, TESTS_VIEW_MANUAL);
}

void
tests_page_write(struct buf *out, const struct tests_view *shown)
{
	const struct site *site = shown->view.site;
	const JobName *job = shown->asked->filters->job;
	const char *title = shown->asked->name;
	struct tests_view shorter = *shown;

	do {
		buf_free(out);
		if (shown->tests->reports == 0)
			show_how_to_send(out);
		else
			(title[0] != '\0' ? show_histories : show_lists)(out, &shorter);
	} while (out->length > PAGE_BYTES && (shorter.view.limit /= 2) > 0);
	page_put(out,
	    "<footer><small>A test flakes when it fails and passes on the same code, within one "
	    "report or across attempts. Dates are UTC.</small></footer>\n");
	if (title[0] == '\0')
		title = job == NULL ? "Tests"
				    : arena_printf(site->arena, "Tests of %s",
					  words_job(&shown->view, job->child, job->name));
	site_wrap(out, site, title);
}
