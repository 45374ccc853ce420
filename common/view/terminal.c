/* The report as text. Only a link, which must stay whole, is ever wider than PROSE_WIDTH. */
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "common/view/agenda.h"
#include "common/view/bill_view.h"
#include "common/view/capacity_view.h"
#include "common/view/comparison.h"
#include "common/view/overview.h"
#include "common/view/parts.h"
#include "common/view/prose.h"
#include "common/view/view.h"
#include "common/view/waste_view.h"
#include "common/view/words.h"

#define SPARK_MAX 24
#define ROW_SPARK 8
#define ROW_NUMBERS 67 /* the columns of a row after its name, without the spark */
#define ROW_COST 6 /* with prices, this many more at the least */
#define OVERVIEW_LEFT 26 /* a title and its value */
#define BAR 40
#define WHAT_IFS 4
#define BREAKDOWNS 3

/* Bars start at zero, so that noise looks as small as it is. */
static void
spark(struct buf *out, const double *points, size_t count, size_t width)
{
	static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	double cells[SPARK_MAX], top = 0;

	for (size_t i = 0; i < width; i++) {
		double sum = 0, known = 0;

		for (size_t k = i * count / width; k < (i + 1) * count / width; k++) {
			sum += isfinite(points[k]) ? fmax(points[k], 0) : 0;
			known += isfinite(points[k]) != 0;
		}
		cells[i] = known > 0 && isfinite(sum) ? sum / known : NAN;
		top = fmax(top, cells[i]);
	}
	for (size_t i = 0; i < width; i++)
		buf_puts(
		    out, isnan(cells[i]) ? " " : bars[top > 0 ? lround(7 * (cells[i] / top)) : 0]);
}

static void
left_out(struct buf *out, const struct view *view, int64_t count, const char *noun, const char *see)
{
	if (count > 0)
		buf_printf(out, "... and %s more %s%s; see %s\n", words_number(view, count), noun,
		    text_plural(count), see);
}

static void
show_overview(struct buf *out, const struct view *view)
{
	struct overview_figure figures[OVERVIEW_FIGURES];

	overview_make(view, figures);
	buf_printf(out, "\n%-63s%-*s %s\n", "OVERVIEW", SPARK_MAX, "over the period", "trend");
	for (const struct overview_figure *f = figures; f < figures + COUNT(figures); f++) {
		buf_printf(out, "%s %*s  %-34s ", f->title,
		    OVERVIEW_LEFT - 1 - (int)strlen(f->title), f->value, f->beside);
		if (f->course != NULL) {
			spark(out, f->course->points, f->course->n_points, SPARK_MAX);
			buf_printf(out, " %s", words_trend(view, f->course, f->unit));
		}
		prose_end_line(out);
	}
}

/* Opens a sentence with its project, where there is more than one. */
static const char *
of_project(const struct view *view, const char *project, const char *text)
{
	return view->report->projects > 1 ? arena_printf(view->arena, "%s: %s", project, text)
					  : text;
}

static const char *
finding_text(const struct view *view, const Finding *finding)
{
	const char *first = words_project(
	    view, finding->server, finding->repo, finding->n_repos > 1 ? "" : finding->workflow);

	return of_project(view,
	    arena_printf(view->arena, "%s%s", first, words_others(view, finding)), finding->text);
}

static const char *
what_if_text(const struct view *view, const WhatIf *what_if)
{
	return of_project(view,
	    words_project(view, what_if->server, what_if->repo, what_if->workflow),
	    words_what_if(view, what_if));
}

static void
show_pressing(struct buf *out, const struct view *view, const char *number, const Finding *finding)
{
	Links links = parts_links(finding);
	const char *trace = words_trace(view, finding), *opening = PROSE_INDENT "See:  ";
	bool ranged = finding->commits != NULL && finding->commits->n_seen > 1;
	const char *const sights[] = {
	    ranged && links.compare[0] != '\0' ? links.compare : links.commit, links.pipeline,
	    links.trace[0] != '\0' || trace[0] == '\0'
		? links.trace
		: arena_printf(view->arena, "trace %s", trace)};

	prose_paragraph(out, number, finding_text(view, finding));
	prose_paragraph(out, PROSE_INDENT "Cost: ", finding->detail);
	prose_paragraph(out, PROSE_INDENT "Do:   ", finding->advice);
	prose_paragraph(out, PROSE_INDENT "Who:  ", words_commit(view, finding));
	prose_paragraph(out, PROSE_INDENT "Id:   ", finding->id);
	for (size_t i = 0; i < COUNT(sights); i++) {
		if (sights[i][0] == '\0')
			continue;
		buf_puts(out, opening);
		text_visible(out, sights[i]);
		buf_puts(out, "\n");
		opening = PROSE_INDENT "      ";
	}
}

static void
show_first(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	buf_puts(out, "\nDO FIRST\n");
	if (agenda->n_first == 0)
		buf_puts(out, "Nothing stands out.\n");
	for (size_t i = 0; i < agenda->n_first; i++) {
		const char *number = arena_printf(view->arena, "%2zu. ", i + 1);
		const WhatIf *what_if = agenda->items[i].what_if;

		buf_puts(out, i > 0 ? "\n" : "");
		if (what_if == NULL) {
			show_pressing(out, view, number, agenda->items[i].finding);
			continue;
		}

		const char *advice = capacity_view_advice(view, what_if);

		prose_paragraph(
		    out, number, arena_printf(view->arena, "%s.", what_if_text(view, what_if)));
		prose_paragraph(out, PROSE_INDENT "Gain: ", words_saving(view, what_if));
		prose_paragraph(out,
		    PROSE_INDENT "Do:   ", advice != NULL ? advice : words_what_if_advice(what_if));
	}
}

static void
show_findings(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	if (agenda->n_items == agenda->n_first) {
		const char *note =
		    view->report->n_findings == 0 ? words_verdict(view) : words_unjudged(view);

		buf_puts(out, note[0] != '\0' ? "\n" : "");
		prose_paragraph(out, "", note);
		return;
	}
	buf_puts(out, "\nOTHER FINDINGS, with the wait that each cost in all\n");
	for (size_t i = agenda->n_first; i < agenda->n_items; i++) {
		const Finding *finding = agenda->items[i].finding;
		const char *wait = arena_printf(view->arena, "%s%s", finding->wait < 0 ? "-" : "",
		    words_time(view, fabs(finding->wait)));
		const char *money = words_finding_cost(view, finding);

		prose_paragraph(out,
		    arena_printf(
			view->arena, "%2zu. %-8s %9s  ", i + 1, words_state(finding), wait),
		    arena_printf(view->arena, "%s [%s%s%s]", finding_text(view, finding), money,
			money[0] != '\0' ? ", id:" : "id:", finding->id));
	}
	left_out(out, view, agenda->findings_left_out, "finding", "--limit");
	prose_paragraph(out, "", words_unjudged(view));
}

static void
show_breakdown(struct buf *out, const struct view *view, const Breakdown *breakdown)
{
	struct parts_share shares[PARTS_SHARES_MAX];
	size_t count = parts_shares(breakdown, shares);

	prose_paragraph(out, "",
	    arena_printf(view->arena, "%s: %s on average, over %s",
		words_project(view, breakdown->server, breakdown->repo, ""),
		words_time(view, breakdown->wait), words_pushes(view, breakdown->pushes)));
	for (const struct parts_share *share = shares; share < shares + count; share++) {
		buf_puts(out, PROSE_INDENT);
		text_column(out,
		    share->kind == PARTS_JOB ? share->name
					     : arena_printf(view->arena, "(%s)", share->name),
		    36);
		buf_printf(out, " %8s %5s ", words_time(view, share->seconds),
		    words_rate(view, share->fraction));
		buf_repeat(out, share->kind <= PARTS_OTHER_JOBS ? "█" : "░",
		    (int)lround(BAR * share->fraction));
		prose_end_line(out);
	}
}

static void
show_replays(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	if (agenda->n_breakdowns > 0) {
		buf_puts(out, "\nWHERE THE WAIT GOES, along the chain of jobs that ends last\n");
		for (size_t i = 0; i < agenda->n_breakdowns; i++)
			show_breakdown(out, view, view->report->breakdowns[i]);
		left_out(
		    out, view, agenda->breakdowns_left_out, "breakdown", "--by repo and --repo");
	}
	if (agenda->n_what_ifs > 0)
		buf_puts(out,
		    "\nWHAT IF: the wait that each push would save, found by replaying them\n");
	for (size_t i = 0; i < agenda->n_what_ifs; i++) {
		const WhatIf *what_if = agenda->what_ifs[i];
		const char *text = what_if_text(view, what_if),
			   *aside = words_what_if_aside(view, what_if);

		prose_paragraph(out,
		    arena_printf(view->arena, PROSE_INDENT "%8s %5s  ",
			words_time(view, what_if->saves),
			words_rate(view, what_if->saves / what_if->wait)),
		    aside[0] != '\0' ? arena_printf(view->arena, "%s (%s)", text, aside) : text);
	}
	left_out(out, view, (int64_t)agenda->what_ifs_left_out, "what-if", "--json");
	prose_paragraph(out, "", words_inferred(view));
}

/* Of the rows' columns. Without prices, that of the cost is 0. */
struct widths {
	int name, cost, spark;
};

/* A name too long for its column takes a line of its own. */
static void
show_row(struct buf *out, const struct view *view, const Row *row, struct widths widths)
{
	const char *name = words_row(view, row);
	const Measure *time = parts_row_time(row);

	if (text_width(name) > widths.name) {
		prose_paragraph(out, "", name);
		name = "";
	}
	text_column(out, name, widths.name);
	buf_printf(out, " %8s %8s%*s %7s %7s %7s ", words_row_time(view, row, row->wait_seconds),
	    words_row_time(view, row, row->runner_seconds), widths.cost,
	    widths.cost > 0 ? words_row_cost(view, row) : "", words_time(view, row->queue->value),
	    words_time(view, time->value), words_time(view, time->p95));
	spark(out, time->points, time->n_points, (size_t)widths.spark);
	buf_printf(out, "%6s %5s %5s %5s\n", words_trend(view, time, EVIDENCE__UNIT__SECONDS),
	    words_rate(view, parts_measure(row->success)->value),
	    words_rate(view, row->cache->value), words_rate(view, parts_flake_rate(row)));
}

/* Rows of one project and branch stand together, under a heading. */
static void
show_rows(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	Row *const *rows = view->report->rows;
	const char *grouping = view_groupings[view->inquiry->by];
	const char **scopes = ARENA_ARRAY(view->arena, const char *, agenda->n_rows);
	struct widths widths = {(int)strlen(grouping), view_has_prices(view) ? ROW_COST : 0};

	for (size_t i = 0; i < agenda->n_rows; i++) {
		widths.name = GREATER(widths.name, text_width(words_row(view, rows[i])));
		if (view_has_prices(view))
			widths.cost =
			    GREATER(widths.cost, 1 + text_width(words_row_cost(view, rows[i])));
		scopes[i] = words_row_scope(view, rows[i]);
	}

	int room = PROSE_WIDTH - ROW_NUMBERS - widths.cost;

	widths.name = LESSER(widths.name, room);
	widths.spark = widths.name + ROW_SPARK <= room ? ROW_SPARK : 0;

	buf_puts(out, "\nIN DETAIL: wait and runner time in all, then a typical run\n");
	text_column(out, grouping, widths.name);
	buf_printf(out, " %8s %8s%*s %7s %7s %7s %*s %5s %5s %5s\n", "wait", "runner", widths.cost,
	    widths.cost > 0 ? "cost" : "", "queue", "took", "p95", widths.spark + 6, "trend",
	    "pass", "cache", "flake");
	for (size_t i = 0; i < agenda->n_rows; i++) {
		const char *scope = scopes[i];

		if (scope != NULL)
			prose_paragraph(out, "-- ", scope);
		for (size_t k = i; scope != NULL && k < agenda->n_rows; k++) {
			if (scopes[k] != NULL && strcmp(scopes[k], scope) == 0) {
				show_row(out, view, rows[k], widths);
				scopes[k] = NULL;
			}
		}
	}
	left_out(out, view, agenda->rows_left_out, "row", "--limit");
	prose_paragraph(out, "", words_failed_attempts(view));
}

void
view_text(struct buf *out, const struct view *view)
{
	text_load_widths();
	prose_paragraph(out, "", words_scope(view));
	if (view->report->pipelines == 0)
		return;

	struct agenda agenda = agenda_make(view, WHAT_IFS, BREAKDOWNS);

	prose_paragraph(out, "", comparison_opening(view));
	show_overview(out, view);
	show_first(out, view, &agenda);
	show_findings(out, view, &agenda);
	show_replays(out, view, &agenda);
	bill_view_text(out, view);
	waste_view_text(out, view);
	capacity_view_text(out, view);
	if (agenda.n_rows > 0)
		show_rows(out, view, &agenda);
	else
		buf_printf(out, "\n%s\n", words_no_rows(view));
}
