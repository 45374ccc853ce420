#include "common/view/html.h"

#include <math.h>

#include "common/text.h"
#include "common/view/agenda.h"
#include "common/view/bill_view.h"
#include "common/view/capacity_view.h"
#include "common/view/cards.h"
#include "common/view/chart.h"
#include "common/view/comparison.h"
#include "common/view/link.h"
#include "common/view/overview.h"
#include "common/view/page.h"
#include "common/view/parts.h"
#include "common/view/site.h"
#include "common/view/view.h"
#include "common/view/waste_view.h"
#include "common/view/words.h"

#define WHAT_IFS 8
#define BREAKDOWNS 5
#define NOTABLE 0.1 /* a trend has a colour from this change of a time, or half of it in a rate */
#define NOTABLE_SECONDS 5

void
html_heading(struct buf *out, const char *title, const char *beside)
{
	page_put(out, "<h2>%s <small>%s</small></h2>\n", title, beside);
}

void
html_note(struct buf *out, const char *text)
{
	if (text[0] != '\0')
		page_put(out, "<p><small>%s</small></p>\n", text);
}

void
html_left_out(struct buf *out, const struct view *view, int64_t count, const char *noun)
{
	if (count > 0)
		html_note(out,
		    arena_printf(view->arena, "Not shown: %s more %s%s.", words_number(view, count),
			noun, text_plural(count)));
}

void
html_download(struct buf *out, const struct view *view)
{
	if (view->site != NULL)
		page_put(out,
		    "<a class=\"download\" download href=\"%s\"><small>Download CSV</small></a>",
		    site_csv(view->site));
}

static const char *
tone_of(const struct overview_figure *figure)
{
	const Measure *course = figure->course;
	double change = isinf(course->trend) ? 0 : course->trend;
	double notable = figure->unit == EVIDENCE__UNIT__RATE
	    ? NOTABLE / 2
	    : fmax(NOTABLE, NOTABLE_SECONDS / course->early);

	if (!(fabs(change) > notable))
		return "level";
	return (change > 0) == figure->more_is_better ? "better" : "worse";
}

void
html_opening(struct buf *out, const struct view *view)
{
	const char *opening = comparison_opening(view);

	if (opening[0] == '\0')
		return;
	page_put(out, "<p>");
	page_sentence(out, opening);
	page_put(out, "</p>\n");
}

void
html_figures(struct buf *out, const struct view *view, size_t first)
{
	struct overview_figure figures[OVERVIEW_FIGURES];

	overview_make(view, figures);
	page_put(out, "<section class=\"card tiles\" aria-label=\"Overview\">\n");
	for (const struct overview_figure *f = figures + first; f < figures + COUNT(figures); f++) {
		page_put(out, "<div class=\"tile\"><h3>%s", f->title);
		if (f->course != NULL)
			page_put(out,
			    " <span class=\"trend %s\" title=\"The last third of the runs against "
			    "the first\">%s</span>",
			    tone_of(f), words_trend(view, f->course, f->unit));
		page_put(out, "</h3><span class=\"figure\">%s</span>", f->value);
		if (f->course != NULL)
			chart_spark(out, f->course, f->unit);
		page_put(out, "<small>%s%s</small></div>\n", f->beside,
		    f->course != NULL && f->course == view->report->push_wait
			? ", of those that passed"
			: "");
	}
	page_put(out, "</section>\n");
}

void
html_items(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	html_heading(out, "Do first", "");
	if (agenda->n_first == 0)
		page_put(out, "<p class=\"card\">Nothing stands out.</p>\n");
	for (size_t i = 0; i < agenda->n_first; i++)
		cards_item(out, view, agenda, i);
	if (agenda->n_items > agenda->n_first) {
		html_heading(out, "Other findings", "by the wait that each cost in all");
		page_put(out, "<div class=\"card list\">\n");
		for (size_t i = agenda->n_first; i < agenda->n_items; i++)
			cards_item(out, view, agenda, i);
		page_put(out, "</div>\n");
	}
	html_left_out(out, view, agenda->findings_left_out, "finding");
	html_note(out, view->report->n_findings == 0 ? words_verdict(view) : words_unjudged(view));
}

void
html_wait(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	html_heading(
	    out, "Where the wait goes", "over time, and along the chain of jobs that ends last");
	page_put(out, "<div class=\"card wide\">");
	chart_wait(out, view, agenda);
	page_put(out, "</div>\n");
	for (size_t i = 0; i < agenda->n_breakdowns; i++) {
		const Breakdown *each = view->report->breakdowns[i];

		page_put(out, "<section class=\"card\"><h3>");
		link_text(out, link_project(view, each->server, each->repo),
		    words_project(view, each->server, each->repo, ""));
		page_put(out, "</h3><small>%s on average, over %s, passed or not</small>",
		    words_time(view, each->wait), words_pushes(view, each->pushes));
		chart_breakdown(out, view, each);
		page_put(out, "</section>\n");
	}
	html_left_out(out, view, agenda->breakdowns_left_out, "breakdown");
	if (agenda->n_what_ifs > 0) {
		double most = 0;

		for (size_t i = 0; i < agenda->n_what_ifs; i++)
			most = fmax(most, agenda->what_ifs[i]->saves);
		html_heading(
		    out, "What if", "the wait that each push would save, found by replaying them");
		page_put(out, "<div class=\"card list\">\n");
		for (size_t i = 0; i < agenda->n_what_ifs; i++)
			cards_what_if_line(out, view, agenda->what_ifs[i], most);
		page_put(out, "</div>\n");
	}
	html_left_out(out, view, (int64_t)agenda->what_ifs_left_out, "what-if");
	html_note(out, words_inferred(view));
}

static void
show_time(struct buf *out, const struct view *view, const Measure *measure)
{
	const char *trend = words_trend(view, measure, EVIDENCE__UNIT__SECONDS);

	page_put(out, "<td>%s", words_time(view, measure->value));
	if (measure->count > 0) {
		chart_spark(out, measure, EVIDENCE__UNIT__SECONDS);
		page_put(out, "<small>p95 %s%s%s</small>", words_time(view, measure->p95),
		    trend[0] != '\0' ? ", " : "", trend);
	}
	page_put(out, "</td>");
}

/* A class that lacks runners for only a few hours a day has a median queue time of zero. */
static void
show_class_queue(struct buf *out, const struct view *view, const Measure *queue)
{
	page_put(out, "<td><b>%s</b> mean<small>typical %s</small><small>p95 %s</small></td>",
	    words_time(view, queue->mean), words_time(view, queue->value),
	    words_time(view, queue->p95));
}

static void
show_row(struct buf *out, const struct view *view, size_t index)
{
	const Row *row = view->report->rows[index];
	const double rates[] = {row->cache->value, row->retries->value, parts_flake_rate(row)};

	page_put(out, "<tr><td>");
	link_text(out,
	    index < view->weeks ? arena_printf(view->arena, "#week%zu", index)
				: link_row(view, row),
	    words_row(view, row));
	page_put(out, "<small>%s</small></td>", words_row_scope(view, row));
	page_put(out, "<td><b>%s</b></td><td class=\"minor\">%s</td>",
	    words_row_time(view, row, row->wait_seconds),
	    words_row_time(view, row, row->runner_seconds));
	if (view_has_prices(view))
		page_put(out, "<td>%s</td>", words_row_cost(view, row));
	if (view->inquiry->by == INQUIRY__BY__RUNNER_CLASS && row->queue->count > 0)
		show_class_queue(out, view, row->queue);
	else
		show_time(out, view, row->queue);
	show_time(out, view, parts_row_time(row));
	page_put(out, "<td title=\"Failed: %s\">%s</td>", words_failures(view, row->failures),
	    words_rate(view, parts_measure(row->success)->value));
	for (size_t i = 0; i < COUNT(rates); i++)
		page_put(out, "<td>%s</td>", words_rate(view, rates[i]));
	page_put(out, "</tr>\n");
}

void
html_rows(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	static const char *const groupings[] = {"Job", "Stage", "Step", "Runner class", "Project",
	    "Origin", "Workflow", "Runner", "Team"};
	static const char *const titles[] = {"Jobs", "Stages", "Steps and caches", "Runner classes",
	    "Projects by wait", "Origins", "Workflows", "Runners", "Teams"};

	html_heading(out, view->site != NULL ? titles[view->inquiry->by] : "In detail",
	    "wait and runner time in all, then a typical run");
	if (agenda->n_rows == 0) {
		html_note(out, words_no_rows(view));
		return;
	}
	page_put(out,
	    "<div class=\"card scroll\" tabindex=\"0\"><table>\n<tr><th>%s<th>Wait"
	    "<th class=\"minor\">Runner time",
	    groupings[view->inquiry->by]);
	if (view_has_prices(view))
		page_put(out, "<th>Cost");
	page_put(
	    out, "<th>Queue time<th>Duration<th>Success<th>Cache hits<th>Retries<th>Flakes</tr>\n");
	for (size_t i = 0; i < agenda->n_rows; i++)
		show_row(out, view, i);
	page_put(out, "</table></div>\n");
	html_download(out, view);
	html_left_out(out, view, agenda->rows_left_out, "row");
	html_note(out, words_failed_attempts(view));
}

void
html_footer(struct buf *out)
{
	page_put(out,
	    "<footer><small>A push's wait is the time in which any of its pipelines was unfinished, "
	    "less any wait for a person. A job's wait is its part in that. Typical is "
	    "the median, and 1 run in 20 takes longer than p95. A trend compares the last "
	    "third of the runs with the first, like with like. Dates are UTC.</small></footer>\n");
}

void
view_html(struct buf *out, const struct view *view)
{
	const Inquiry *inquiry = view->inquiry;
	const char *title = inquiry->n_repos == 1
	    ? arena_printf(view->arena, "CI report: %s", inquiry->repos[0])
	    : "CI report";

	if (view->opening != NULL)
		page_markup(out, view->opening);
	page_put(
	    out, view->opening != NULL ? "<h1 class=\"sequel\">%s</h1>\n" : "<h1>%s</h1>\n", title);
	page_put(out, "<p class=\"dim\">%s</p>\n", words_scope(view));
	if (view->report->pipelines > 0) {
		struct agenda agenda = agenda_make(view, WHAT_IFS, BREAKDOWNS);

		html_opening(out, view);
		html_figures(out, view, 0);
		html_items(out, view, &agenda);
		html_wait(out, view, &agenda);
		bill_view_html(out, view);
		waste_view_html(out, view);
		capacity_view_html(out, view);
		html_rows(out, view, &agenda);
		html_footer(out);
	}
	page_wrap(out, &(struct page_frame){.title = title, .class = "report"});
}
