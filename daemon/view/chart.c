/* Coordinates are percentages of the plot. */
#include "daemon/view/chart.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "daemon/view/page.h"
#include "daemon/view/view.h"
#include "daemon/view/words.h"
#include "proto/report.pb-c.h"

struct plot {
	struct buf *out;
	const double *points;
	size_t count;
	double top;
};

static struct plot
plot_of(struct buf *out, const double *points, size_t count, bool share, double at_least)
{
	static const double round_shares[] = {0.02, 0.05, 0.1, 0.2, 0.5, 1};
	struct plot plot = {out, points, count, at_least};
	size_t step = 0;

	for (size_t i = 0; i < count; i++)
		plot.top = fmax(plot.top, points[i]);
	while (step + 1 < COUNT(round_shares) && round_shares[step] < plot.top)
		step++;

	double unit = plot.top > 7200 ? 1800 : plot.top > 120 ? 60 : plot.top > 20 ? 10 : 2;

	plot.top = share ? round_shares[step] : unit * floor(plot.top * 1.05 / unit + 1);
	return plot;
}

static double
y_of(const struct plot *plot, double value)
{
	return 100 - 100 * value / plot->top;
}

static double
x_of(const struct view *view, int64_t time)
{
	return 100.0 * (double)(time - view->report->first) /
	    (double)GREATER(view->report->last - view->report->first, 1);
}

static void
open_svg(struct buf *out, const char *class)
{
	buf_printf(out,
	    "<svg class=\"%s\" viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" "
	    "aria-hidden=\"true\">",
	    class);
}

/* The line joins the slices that have runs. "h0" makes a dot of a lone point. */
static void
draw_course(const struct plot *plot)
{
	char verb = 'M';

	buf_puts(plot->out, "<path class=\"course\" d=\"");
	for (size_t i = 0; i < plot->count; i++) {
		if (isnan(plot->points[i]))
			continue;
		buf_printf(plot->out, "%c%.1f %.1f", verb,
		    100 * ((double)i + 0.5) / (double)plot->count, y_of(plot, plot->points[i]));
		verb = 'L';
	}
	buf_puts(plot->out, verb == 'L' ? "h0\"/>" : "\"/>");
}

static void
draw_line(struct buf *out, const char *class, double x1, double y1, double x2, double y2)
{
	buf_printf(out, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>", class, x1, y1, x2, y2);
}

static void
open_chart(const struct plot *plot, const struct view *view, bool share, const char *label)
{
	buf_printf(plot->out,
	    "<div class=\"chart\" role=\"img\" aria-label=\"%s over time\"><div "
	    "class=\"y\"><span>%s</span><span>0</span></div><div class=\"plot\">",
	    label, words_value(view, plot->top, share));
	open_svg(plot->out, "lines");
	for (int y = 0; y <= 100; y += 50)
		draw_line(plot->out, "grid", 0, y, 100, y);
	draw_course(plot);
}

static void
close_chart(struct buf *out, const struct view *view)
{
	buf_printf(out, "</div><div class=\"x\"><span>%s</span><span>%s</span></div></div>\n",
	    words_date(view, view->report->first), words_date(view, view->report->last));
}

static void
draw_mark(struct buf *out, const struct view *view, const Finding *finding, const char *label)
{
	double x = x_of(view, finding->time);

	buf_printf(out, "<span class=\"mark %s%s\" style=\"left:%.1f%%\"><b>",
	    words_is_worse(finding) ? "worse" : "better", x > 70 ? " late" : "", x);
	page_text(out, label);
	buf_puts(out, "</b></span>");
}

void
chart_finding(struct buf *out, const struct view *view, const Finding *finding)
{
	static const char *const labels[] = {
	    "Duration", "Queue time", "Cache hit rate", "Retry rate"};
	bool share = words_is_share(finding);
	struct plot plot = plot_of(
	    out, finding->points, finding->n_points, share, fmax(finding->before, finding->after));
	double start = x_of(view, finding->start), cut = x_of(view, finding->time),
	       end = x_of(view, finding->end);
	double before = y_of(&plot, finding->before), after = y_of(&plot, finding->after);

	open_chart(&plot, view, share, labels[finding->subject]);
	if (finding->kind == FINDING__KIND__CREEP) {
		draw_line(out, "fit", start, before, end, after);
	} else if (finding->kind == FINDING__KIND__SUDDEN) {
		draw_line(out, "fit", start, before, cut, before);
		draw_line(out, "fit", cut, after, end, after);
	}
	buf_puts(out, "</svg>");
	if (finding->kind == FINDING__KIND__SUDDEN)
		draw_mark(out, view, finding,
		    finding->subject == FINDING__SUBJECT__QUEUE
			? words_date(view, finding->time)
			: arena_printf(view->arena, "%.7s", finding->sha));
	close_chart(out, view);
}

void
chart_overall(
    struct buf *out, const struct view *view, const Measure *measure, bool share, unsigned subjects)
{
	struct plot plot = plot_of(out, measure->points, measure->n_points, share, 0);

	open_chart(&plot, view, share, share ? "Rate" : "Median");
	buf_puts(out, "</svg>");
	for (size_t i = 0; i < view->report->n_findings; i++) {
		const Finding *finding = view->report->findings[i];

		if (finding->kind == FINDING__KIND__SUDDEN && (subjects & 1U << finding->subject))
			draw_mark(out, view, finding, arena_printf(view->arena, "%zu", i + 1));
	}
	close_chart(out, view);
}

void
chart_spark(struct buf *out, const Measure *measure, bool share)
{
	struct plot plot = plot_of(out, measure->points, measure->n_points, share, 0);

	open_svg(out, "spark");
	draw_course(&plot);
	buf_puts(out, "</svg>");
}
