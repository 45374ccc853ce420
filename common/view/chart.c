/* Coordinates are percentages of the plot. */
#include "common/view/chart.h"

#include <math.h>

#include "common/view/link.h"
#include "common/view/page.h"
#include "common/view/parts.h"
#include "common/view/site.h"
#include "common/view/words.h"

/* Marks in one lane are this far apart, which is more than one's width on the narrowest phone. */
#define MARK_GAP 10
#define LANES 2
#define MARKS_MAX 10
#define DOTS_PER_ROW 4 /* a page that must shorten its lists thins its dots too */

struct plot {
	struct buf *out;
	const double *points;
	size_t count;
	Evidence__Unit unit;
	double top;
};

/* The top of an axis, whose half is as easy to read. */
static double
round_up(double value, Evidence__Unit unit)
{
	static const double rates[] = {0.02, 0.04, 0.1, 0.2, 0.5, 1};
	static const double steps[] = {2, 10, 20, 60, 120, 600, 1200, 3600, 7200, 43200};
	size_t i = 0;

	if (unit == EVIDENCE__UNIT__RATE) {
		while (i + 1 < COUNT(rates) && rates[i] < value)
			i++;
		return rates[i];
	}
	while (i + 1 < COUNT(steps) && value > 8 * steps[i])
		i++;
	return steps[i] * floor(value * 1.02 / steps[i] + 1);
}

static struct plot
plot_of(struct buf *out, const double *points, size_t count, Evidence__Unit unit, double at_least)
{
	double top = fmax(at_least, 0);

	for (size_t i = 0; i < count; i++)
		top = fmax(top, points[i]);
	return (struct plot){out, points, count, unit, round_up(top, unit)};
}

static double
y_of(const struct plot *plot, double value)
{
	return 100 - 100 * fmax(value, 0) / plot->top;
}

static double
x_of(const struct view *view, int64_t time)
{
	double first = (double)view->report->first;

	return fmin(
	    fmax(100 * ((double)time - first) / fmax((double)view->report->last - first, 1), 0),
	    100);
}

static bool
has_moment(const struct view *view, const Finding *finding)
{
	return finding != NULL && finding->kind == FINDING__KIND__SUDDEN &&
	    finding->time >= view->report->first && finding->time <= view->report->last;
}

static void
put_svg(struct buf *out, const char *class, struct buf *drawing)
{
	page_put(out,
	    "<svg class=\"%s\" viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" "
	    "aria-hidden=\"true\">",
	    class);
	page_markup(out, drawing);
	page_put(out, "</svg>");
}

static bool
has_point(const struct plot *plot, size_t slice)
{
	return slice < plot->count && isfinite(plot->points[slice]);
}

static void
draw_path(struct buf *out, const char *class, struct buf *path)
{
	if (path->length > 0)
		page_put(out, "<path class=\"%s\" d=\"%s\"/>", class, path->data);
	buf_free(path);
}

/* The line breaks at each slice without runs. "h0" makes a dot of a point with no neighbour. */
static void
draw_course(const struct plot *plot)
{
	struct buf area = {0}, line = {0}, lone = {0};

	for (size_t i = 0; i < plot->count; i++) {
		if (!has_point(plot, i))
			continue;
		double x = 100 * ((double)i + 0.5) / (double)plot->count,
		       y = y_of(plot, plot->points[i]);
		bool begins = i == 0 || !has_point(plot, i - 1), ends = !has_point(plot, i + 1);

		if (begins && ends) {
			buf_printf(&lone, "M%.1f %.1fh0", x, y);
			continue;
		}
		if (begins)
			buf_printf(&area, "M%.1f 100", x);
		buf_printf(&area, "L%.1f %.1f%s", x, y, ends ? "V100" : "");
		buf_printf(&line, "%c%.1f %.1f", begins ? 'M' : 'L', x, y);
	}
	draw_path(plot->out, "area", &area);
	draw_path(plot->out, "course", &line);
	draw_path(plot->out, "lone", &lone);
}

static void
draw_bars(const struct plot *plot)
{
	double width = 100 / (double)plot->count;

	page_put(plot->out, "<path class=\"bars\" d=\"");
	for (size_t i = 0; i < plot->count; i++)
		if (plot->points[i] > 0)
			page_put(plot->out, "M%.2f 100V%.1fh%.2fV100", width * ((double)i + 0.12),
			    y_of(plot, plot->points[i]), 0.76 * width);
	page_put(plot->out, "\"/>");
}

/* A column for each slice, which shows its date and value on hover. */
static void
draw_tips(const struct plot *plot, const struct view *view)
{
	double first = (double)view->report->first, count = (double)plot->count;
	double slice = ((double)view->report->last - first) / count;

	for (size_t i = 0; i < plot->count; i++)
		if (isfinite(plot->points[i]))
			page_put(plot->out,
			    "<path class=\"tip\" d=\"M%.2f 0v100h%.2fV0\"><title>%s: "
			    "%s</title></path>",
			    100 * (double)i / count, 100 / count,
			    words_moment(view, llround(first + slice * ((double)i + 0.5))),
			    words_value(view, plot->points[i], plot->unit));
}

static void
draw_line(struct buf *out, const char *class, double x1, double y1, double x2, double y2)
{
	page_put(out, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>", class, x1, y1, x2, y2);
}

/*
 * Puts axes and a caption around what was drawn in the plot, with `marks` over it. Frees both.
 * `ticks` stand at the left, in the middle and at the right.
 */
static void
put_figure(struct buf *out, const struct plot *plot, const struct view *view, const char *label,
    struct buf *marks, const char *const ticks[3])
{
	struct buf drawing = {0};

	for (int y = 0; y <= 100; y += 50)
		draw_line(&drawing, "grid", 0, y, 100, y);
	page_markup(&drawing, plot->out);
	page_put(out, "<figure class=\"chart\"><figcaption>");
	page_sentence(out, label);
	page_put(out,
	    "</figcaption><div class=\"y\"><span>%s</span><span>%s</span><span>0</span></div>"
	    "<div class=\"plot\">",
	    words_value(view, plot->top, plot->unit), words_value(view, plot->top / 2, plot->unit));
	put_svg(out, "lines", &drawing);
	page_markup(out, marks);
	page_put(out, "</div><div class=\"x\">");
	for (int i = 0; i < 3; i++)
		page_put(out, "<span>%s</span>", ticks[i]);
	page_put(out, "</div></figure>\n");
}

/* The same over the report's period. */
static void
put_chart(struct buf *out, const struct plot *plot, const struct view *view, const char *label,
    struct buf *marks)
{
	double first = (double)view->report->first, length = (double)view->report->last - first;
	struct buf drawing = {0};
	struct plot whole = *plot;
	const char *ticks[3];

	whole.out = &drawing;
	draw_tips(&whole, view);
	page_markup(&drawing, plot->out);
	for (int half = 0; half <= 2; half++)
		ticks[half] = words_tick(view, llround(first + half * length / 2));
	put_figure(out, &whole, view, label, marks, ticks);
}

void
chart_finding(struct buf *out, const struct view *view, const Finding *finding)
{
	const Evidence *shown = parts_charted(finding);

	if (shown == NULL)
		return;

	struct buf drawing = {0}, marks = {0};
	struct plot plot = plot_of(&drawing, shown->points, shown->n_points, shown->unit,
	    fmax(shown->before, shown->after));
	double cut = x_of(view, finding->time);

	if (finding->kind == FINDING__KIND__SUDDEN || finding->kind == FINDING__KIND__CREEP)
		draw_course(&plot);
	else
		draw_bars(&plot);
	if (has_moment(view, finding) && isfinite(shown->before) && isfinite(shown->after)) {
		double before = y_of(&plot, shown->before), after = y_of(&plot, shown->after);

		draw_line(&drawing, "fit", x_of(view, finding->start), before, cut, before);
		draw_line(&drawing, "fit", cut, after, fmax(x_of(view, finding->end), cut), after);
	}
	if (has_moment(view, finding))
		page_put(&marks, "<span class=\"mark%s\" style=\"left:%.1f%%\"><b>%s</b></span>",
		    cut > 60 ? " late" : "", cut,
		    finding->sha[0] != '\0'
			? arena_printf(view->arena, "%.*s", WORDS_SHA, finding->sha)
			: words_tick(view, finding->time));
	put_chart(out, &plot, view, shown->label, &marks);
}

void
chart_wait(struct buf *out, const struct view *view, const struct agenda *agenda)
{
	const Measure *wait = parts_headline(view->report);
	struct buf drawing = {0}, pins = {0};
	struct plot plot =
	    plot_of(&drawing, wait->points, wait->n_points, EVIDENCE__UNIT__SECONDS, 0);
	struct {
		double x;
		int lane;
	} marks[MARKS_MAX];
	size_t count = 0;
	bool marked = false;

	for (size_t i = 0; i < agenda->n_items; i++)
		marked |= has_moment(view, agenda->items[i].finding);
	draw_course(&plot);
	for (size_t i = 0; i < agenda->n_items && count < MARKS_MAX; i++) {
		const Finding *finding = agenda->items[i].finding;
		unsigned taken = 0;
		int lane = 0;

		if (!has_moment(view, finding))
			continue;
		marks[count].x = x_of(view, finding->time);
		for (size_t k = 0; k < count; k++)
			if (fabs(marks[k].x - marks[count].x) < MARK_GAP)
				taken |= 1U << marks[k].lane;
		while (taken & 1U << lane)
			lane++;
		if (lane == LANES)
			continue;
		page_put(&pins,
		    "<span class=\"pin lane%d %s\" style=\"left:%.1f%%\">"
		    "<a class=\"number\" href=\"#item%zu\">%zu</a></span>",
		    lane, words_state(finding), marks[count].x, i + 1, i + 1);
		marks[count++].lane = lane;
	}
	put_chart(out, &plot, view,
	    marked ? "Typical wait. A number marks where that finding began." : "Typical wait",
	    &pins);
}

void
chart_series(struct buf *out, const struct view *view, const char *label, const double *points,
    size_t count, Evidence__Unit unit)
{
	struct buf drawing = {0}, marks = {0};
	struct plot plot = plot_of(&drawing, points, count, unit, 0);

	(unit == EVIDENCE__UNIT__SECONDS ? draw_course : draw_bars)(&plot);
	put_chart(out, &plot, view, label, &marks);
}

void
chart_spark(struct buf *out, const Measure *measure, Evidence__Unit unit)
{
	struct buf drawing = {0};
	struct plot plot = plot_of(&drawing, measure->points, measure->n_points, unit, 0);

	draw_course(&plot);
	put_svg(out, "spark", &drawing);
}

static const char *
link_share(const struct view *view, const Breakdown *breakdown, const struct parts_share *share)
{
	if (share->kind == PARTS_QUEUE)
		return link_runners(view, breakdown->server, breakdown->repo);
	if (share->kind != PARTS_JOB)
		return NULL;
	return link_job(view,
	    &(JobName){.server = breakdown->server,
		.repo = breakdown->repo,
		.workflow = share->job->workflow,
		.child = share->job->child,
		.name = share->job->name},
	    "");
}

void
chart_breakdown(struct buf *out, const struct view *view, const Breakdown *breakdown)
{
	static const char *const kinds[] = {[PARTS_OTHER_JOBS] = "others",
	    [PARTS_QUEUE] = "queue",
	    [PARTS_RETRIES] = "retries",
	    [PARTS_BETWEEN] = "between"};
	struct parts_share shares[PARTS_SHARES_MAX];
	size_t count = parts_shares(breakdown, shares);
	struct buf legend = {0};

	page_put(out, "<div class=\"stack\" aria-hidden=\"true\">");
	for (size_t i = 0; i < count; i++) {
		bool job = shares[i].kind == PARTS_JOB;
		const char *class =
		    job ? arena_printf(view->arena, "job%zu", i) : kinds[shares[i].kind];
		const char *address = link_share(view, breakdown, &shares[i]);

		page_put(
		    out, "<a class=\"%s\" style=\"flex:%.1f\"", class, 1000 * shares[i].fraction);
		if (address != NULL)
			page_put(out, " tabindex=\"-1\" href=\"%s\"", address);
		page_put(out, "></a>");
		page_put(&legend, "<li><i class=\"%s\"></i>", class);
		page_put(&legend, job ? "<span><code>" : "<span>");
		link_text(&legend, address, shares[i].name);
		page_put(&legend, job ? "</code></span>" : "</span>");
		page_put(&legend, "<b>%s</b><small>%s</small></li>",
		    words_time(view, shares[i].seconds), words_rate(view, shares[i].fraction));
	}
	page_put(out, "</div><ul class=\"legend\">");
	page_markup(out, &legend);
	page_put(out, "</ul>\n");
}

static void
mark_changes(struct buf *out, const struct view *view, Finding__Subject subject)
{
	for (size_t i = 0, count = 0; i < view->report->n_findings && count < MARKS_MAX; i++) {
		const Finding *finding = view->report->findings[i];

		if (!has_moment(view, finding) ||
		    (finding->subject == FINDING__SUBJECT__QUEUE) !=
			(subject == FINDING__SUBJECT__QUEUE))
			continue;
		page_put(out, "<span class=\"pin lane%zu %s\" style=\"left:%.1f%%\">",
		    count++ % LANES, words_state(finding), x_of(view, finding->time));
		page_put(out, "<a class=\"number\" href=\"%s\">", link_finding(view, finding));
		page_put(out, "%zu</a></span>", i + 1);
	}
}

void
chart_runs(struct buf *out, const struct view *view, const PageData *data, Finding__Subject subject)
{
	bool queue = subject == FINDING__SUBJECT__QUEUE;
	const Measure *course = queue ? view->report->total->queue : view->report->total->duration;
	struct buf drawing = {0}, marks = {0};
	double longest = 0;

	for (size_t i = 0; i < data->n_spread; i++)
		longest = fmax(longest, queue ? data->spread[i]->queue : data->spread[i]->seconds);
	/* One hang must not flatten the rest, so it is drawn at the top. */
	struct plot plot = plot_of(&drawing, course->points, course->n_points,
	    EVIDENCE__UNIT__SECONDS, fmin(longest, 2 * course->p95));

	draw_course(&plot);
	mark_changes(&marks, view, subject);
	for (size_t i = 0; i < data->n_spread;
	     i += 1 + data->n_spread / (DOTS_PER_ROW * view->limit)) {
		const PageRun *run = data->spread[i];
		double value = queue ? run->queue : run->seconds;

		if (!isfinite(value) || run->pipeline[0] == '\0')
			continue;
		page_put(&marks,
		    "<a class=\"dot%s\" tabindex=\"-1\" style=\"left:%.1f%%;top:%.1f%%\" "
		    "title=\"%s: %s\"",
		    run->failed ? " failed" : "", x_of(view, run->created),
		    fmax(y_of(&plot, value), 0), words_minute(view, run->created),
		    words_time(view, value));
		page_put(&marks, " href=\"%s\"></a>",
		    link_pipeline(view, run->server, run->repo, run->pipeline));
	}
	page_put(out, "<div class=\"card wide\">");
	put_chart(out, &plot, view,
	    queue ? "Queue time. A run that is off the scale is drawn at its top."
		  : "Duration. The line is the typical run, dots are a sample of runs, diamonds "
		    "failed, and a number marks where that finding began.",
	    &marks);
	page_put(out, "</div>\n");
}

void
chart_capacity(struct buf *out, const struct view *view, const Capacity *class)
{
	struct buf drawing = {0}, line = {0}, marks = {0};
	size_t first = 0;
	double highest = 60;

	/*
	 * Far too few runners would flatten the rest, so the chart begins just below the sizes in
	 * question.
	 */
	while (first + 1 < class->n_curve &&
	    class->curve[first + 1]->runners < LESSER(class->runners, class->advised))
		first++;
	for (size_t i = first; i < class->n_curve; i++)
		highest = fmax(highest, class->curve[i]->queue_p95);

	struct plot plot = plot_of(&drawing, NULL, 0, EVIDENCE__UNIT__SECONDS, highest);
	uint32_t least = class->curve[first]->runners,
		 most = class->curve[class->n_curve - 1]->runners;

	/* An even span has a whole number in its middle. */
	most += (most - least) % 2;
	for (size_t i = first; i < class->n_curve; i++) {
		const Capacity__Point *point = class->curve[i];
		double x = 100.0 * (point->runners - least) / fmax(most - least, 1),
		       y = y_of(&plot, point->queue_p95);

		buf_printf(&line, "%c%.1f %.1f", i == first ? 'M' : 'L', x, y);
		page_put(&marks,
		    "<span class=\"dot\" style=\"left:%.1f%%;top:%.1f%%\" title=\"%u: %s\"></span>",
		    x, y, point->runners, words_time(view, point->queue_p95));
		if (point->runners != class->runners && point->runners != class->advised)
			continue;
		draw_line(&drawing, "fit", x, 0, x, 100);
		page_put(&marks, "<span class=\"mark%s\" style=\"left:%.1f%%\"><b>%s</b></span>",
		    x > 60 ? " late" : "", x, point->runners == class->runners ? "now" : "advised");
	}
	draw_path(&drawing, "course", &line);
	put_figure(out, &plot, view, "p95 queue by the number of runners", &marks,
	    (const char *[]){words_number(view, least),
		words_number(view, least + (most - least) / 2), words_number(view, most)});
}
