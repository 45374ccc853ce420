#include "common/view/history_pages.h"

#include <math.h>
#include <string.h>

#include "common/cause.h"
#include "common/text.h"
#include "common/view/bill_view.h"
#include "common/view/capacity_view.h"
#include "common/view/cards.h"
#include "common/view/chart.h"
#include "common/view/html.h"
#include "common/view/link.h"
#include "common/view/page.h"
#include "common/view/parts.h"
#include "common/view/waste_view.h"
#include "common/view/words.h"

#define SHOWN 50 /* rows, and findings */
#define ALL 10000
#define WHAT_IFS 8
#define BREAKDOWNS 3
#define JOB_FIGURES 4 /* where they begin among the overview's */
#define WEEK_HOURS 168
#define WEEKS_BYTES 200000 /* no further week is begun past this */
#define PAGE_BYTES 460000 /* past this, lists are halved */

static void
show_findings(struct buf *out, const struct view *view, const char *title, bool of_runners)
{
	struct agenda agenda = {
	    .items = ARENA_ARRAY(view->arena, struct agenda_item, view->report->n_findings)};

	for (size_t i = 0; i < view->report->n_findings; i++) {
		const Finding *finding = view->report->findings[i];

		if (!of_runners || finding->cause == CAUSE_RUNNERS ||
		    finding->cause == CAUSE_INFRASTRUCTURE)
			agenda.items[agenda.n_items++].finding = finding;
	}
	if (agenda.n_items == 0)
		return;
	html_heading(out, title, "");
	page_put(out, "<div class=\"card list\">");
	for (size_t i = 0; i < LESSER(agenda.n_items, view->limit); i++)
		cards_item(out, view, &agenda, i);
	page_put(out, "</div>\n");
	html_left_out(out, view, (int64_t)agenda.n_items - (int64_t)view->limit, "finding");
}

static void
show_runs(
    struct buf *out, const struct view *view, const char *title, PageRun *const *runs, size_t count)
{
	bool of_job = view->inquiry->job != NULL;

	if (count == 0)
		return;
	html_heading(out, title, "");
	page_put(out,
	    "<div class=\"card scroll\" tabindex=\"0\"><table class=\"runs\"><tr><th>Pipeline"
	    "<th>Result<th>Duration");
	if (of_job)
		page_put(out, "<th>Queue time");
	page_put(out, "<th class=\"minor\">Commit<th>Created</tr>\n");
	for (size_t i = 0; i < count; i++) {
		const PageRun *run = runs[i];
		const char *sha = arena_printf(view->arena, "%.*s", WORDS_SHA, run->sha);

		page_put(out, "<tr><td>");
		link_text(out, link_pipeline(view, run->server, run->repo, run->pipeline),
		    arena_printf(view->arena, "#%s on %s", run->number, run->ref));
		page_put(out, "<small>%s</small>", run->name);
		page_put(out, run->failed ? "<td class=\"state worse\">%s" : "<td>%s", run->result);
		if (strcmp(run->reason, run->result) != 0)
			page_put(out, "<small>%s</small>", run->reason);
		page_put(out, "<td>%s", words_time(view, run->seconds));
		if (of_job)
			page_put(out, "<td>%s", words_time(view, run->queue));
		page_put(out, "<td class=\"sha minor\">");
		if (!page_link(out, run->commit_url, sha))
			page_put(out, "%s", sha);
		page_put(out, "<td>%s</tr>\n", words_minute(view, run->created));
	}
	page_put(out, "</table></div>\n");
}

/* Of a project, or of one job of it. */
static void
offer_tests(struct buf *out, const struct view *view, const JobName *job)
{
	const char *address = link_tests(view, job);

	if (address != NULL)
		page_put(out,
		    "<p class=\"links\"><a href=\"%s\">Flaky and slow tests of this %s</a></p>\n",
		    address, job->name[0] != '\0' ? "job" : "project");
}

static void
show_summary(struct buf *out, const struct view *view, const PageData *data)
{
	struct agenda agenda = agenda_make(view, WHAT_IFS, BREAKDOWNS);

	html_figures(out, view, 0);
	offer_tests(out, view,
	    &(JobName){.server = (char *)view->site->server,
		.repo = (char *)view->site->repo,
		.workflow = "",
		.child = "",
		.name = ""});
	html_items(out, view, &agenda);
	html_wait(out, view, &agenda);
	bill_view_html(out, view);
	waste_view_html(out, view);
	html_rows(out, view, &agenda);
	show_runs(out, view, "Recent pipelines", data->recent, data->n_recent);
}

static void
show_jobs(struct buf *out, const struct view *view, const char *title, const PageData *data)
{
	if (data->n_jobs == 0)
		return;
	html_heading(out, title, "");
	page_put(out, "<div class=\"card list jobs\">");
	for (size_t i = 0; i < LESSER(data->n_jobs, view->limit); i++) {
		const JobName *job = data->jobs[i];

		page_put(out, "<div class=\"option\"><span class=\"what\">");
		link_text(out, link_job(view, job, ""), words_job(view, job->child, job->name));
		page_put(out, "<small>%s</small></span></div>\n",
		    words_project(view, job->server, job->repo, job->workflow));
	}
	page_put(out, "</div>\n");
	html_left_out(out, view, (int64_t)data->n_jobs - (int64_t)view->limit, "job");
}

static void
show_job(struct buf *out, const struct view *view, const PageData *data)
{
	struct agenda agenda = agenda_make(view, 0, 0);

	if (data->n_jobs > 1) {
		show_jobs(out, view, "Several jobs have this name", data);
		return;
	}
	page_put(out,
	    "<p>In all it took <b>%s</b> of people's wait and <b>%s</b> of runner time.</p>\n",
	    words_time(view, view->report->total->wait_seconds),
	    words_time(view, view->report->total->runner_seconds));
	html_figures(out, view, JOB_FIGURES);
	offer_tests(out, view, data->jobs[0]);
	chart_runs(out, view, data, FINDING__SUBJECT__DURATION);
	if (isfinite(parts_measure(view->report->total->queue)->value))
		chart_runs(out, view, data, FINDING__SUBJECT__QUEUE);
	show_findings(out, view, "Findings", false);
	html_rows(out, view, &agenda);
	show_runs(out, view, "Recent failures", data->failures, data->n_failures);
	show_runs(out, view, "Recent runs", data->recent, data->n_recent);
}

static void
show_finding(struct buf *out, const struct view *view, const PageData *data)
{
	const Finding *finding = view->report->findings[0];

	cards_finding(out, view, finding);
	html_download(out, view);
	if (finding->n_tests > 0)
		offer_tests(out, view,
		    &(JobName){.server = finding->server,
			.repo = finding->repo,
			.workflow = finding->workflow,
			.child = "",
			.name = ""});
	show_jobs(out, view, "Jobs that it touched", data);
}

/* In three characters or so. */
static const char *
cell_time(const struct view *view, double seconds)
{
	if (seconds < 99.5)
		return arena_printf(view->arena, "%.0fs", seconds);
	return seconds < 99.5 * 60 ? arena_printf(view->arena, "%.0fm", seconds / 60)
				   : arena_printf(view->arena, "%.0fh", seconds / 3600);
}

static void
show_week(struct buf *out, const struct view *view, const PageWeek *week, size_t row)
{
	static const char *const days[] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
	double longest = 600; /* so that a queue of seconds stays pale */

	for (size_t i = 0; i < WEEK_HOURS; i++)
		longest = fmax(longest, week->hours[i]->queue);
	page_put(out, "<section id=\"week%zu\" class=\"card\">", row);
	page_put(out,
	    "<h3>%s</h3><div class=\"scroll\" tabindex=\"0\"><table class=\"week\"><tr><th>UTC",
	    week->runner_class[0] != '\0' ? week->runner_class : "No class");
	for (int hour = 0; hour < 24; hour++)
		page_put(out, "<th>%02d", hour);
	for (size_t i = 0; i < WEEK_HOURS; i++) {
		const PageHour *hour = week->hours[i];
		const PageRun *worst = hour->worst;

		if (i % 24 == 0)
			page_put(out, "\n<tr><th>%s", days[i / 24]);
		page_put(
		    out, "<td style=\"--heat:%.0f%%\">", 60 * sqrt(fmax(hour->queue / longest, 0)));
		if (worst != NULL)
			link_text(out,
			    link_pipeline(view, worst->server, worst->repo, worst->pipeline),
			    cell_time(view, hour->queue));
		if (hour->at_once > 0)
			page_put(out, "<small>×%u</small>", hour->at_once);
	}
	page_put(out, "</table></div></section>\n");
}

static void
show_runners(struct buf *out, const struct view *view, const PageData *data)
{
	struct agenda agenda = agenda_make(view, 0, 0);
	struct view table = *view;
	struct buf weeks = {0};

	for (; table.weeks < data->n_weeks && weeks.length < WEEKS_BYTES; table.weeks++)
		show_week(&weeks, view, data->weeks[table.weeks], table.weeks);
	show_findings(out, view, "Findings", true);
	capacity_view_html(out, view);
	html_rows(out, &table, &agenda);
	html_heading(out, "By hour of the week",
	    "mean queue time, over the most jobs at once (×); each leads to its longest wait");
	page_markup(out, &weeks);
	if (table.weeks < view->report->n_rows)
		html_note(out, "Only the classes that queue the most are shown by the hour.");
}

static const struct {
	const char *title; /* NULL for the name of its job or project */
	Inquiry__By by;
	void (*show)(struct buf *, const struct view *, const PageData *);
} pages[] = {
    [PAGE_INQUIRY__PAGE__OVERVIEW] = {"Overview", INQUIRY__BY__REPO, show_summary},
    [PAGE_INQUIRY__PAGE__PROJECT] = {NULL, INQUIRY__BY__JOB, show_summary},
    [PAGE_INQUIRY__PAGE__JOB] = {NULL, INQUIRY__BY__STEP, show_job},
    [PAGE_INQUIRY__PAGE__FINDING] = {"Finding", INQUIRY__BY__REPO, show_finding},
    [PAGE_INQUIRY__PAGE__RUNNERS] = {"Runners", INQUIRY__BY__RUNNER_CLASS, show_runners},
};

PageInquiry *
history_pages_ask(const struct site *site, PageInquiry__Page page, const Inquiry *period, bool csv)
{
	struct arena *arena = site->arena;
	PageInquiry *asked = arena_message(arena, &page_inquiry__descriptor);
	Inquiry *inquiry = asked->inquiry = arena_message(arena, &inquiry__descriptor);
	bool of_repo = site->repo != NULL && site->repo[0] != '\0';

	asked->page = page;
	inquiry->since = period->since;
	inquiry->until = period->until;
	inquiry->branch = period->branch;
	inquiry->workflows = period->workflows;
	inquiry->n_workflows = period->n_workflows;
	inquiry->origins = period->origins;
	inquiry->n_origins = period->n_origins;
	inquiry->by = site->by != NULL && site->by[0] != '\0' ? period->by : pages[page].by;
	inquiry->by_wait = true;
	inquiry->limit = csv || page == PAGE_INQUIRY__PAGE__FINDING ? ALL : SHOWN;
	if (site->server != NULL && site->server[0] != '\0')
		ARENA_PUSH(arena, inquiry->repos, inquiry->n_repos,
		    arena_printf(arena, "%s/%s", site->server,
			of_repo ? link_literal(arena, site->repo) : "*"));
	else if (of_repo)
		ARENA_PUSH(
		    arena, inquiry->repos, inquiry->n_repos, link_literal(arena, site->repo));
	if (page == PAGE_INQUIRY__PAGE__FINDING)
		asked->finding = arena_strdup(arena, site->id);
	if (page == PAGE_INQUIRY__PAGE__JOB) {
		inquiry->job = arena_message(arena, &job_name__descriptor);
		inquiry->job->child = arena_strdup(arena, site->child);
		inquiry->job->name = arena_strdup(arena, site->job);
	}
	return asked;
}

bool
history_pages_can_show(const PageData *data)
{
	for (size_t i = 0; i < data->n_weeks; i++)
		if (data->weeks[i]->n_hours != WEEK_HOURS)
			return false;
	return data->report != NULL && view_can_show(data->report);
}

bool
history_pages_found(const PageInquiry *asked, const PageData *data)
{
	if (asked->page == PAGE_INQUIRY__PAGE__FINDING)
		return data->report->pipelines > 0 && data->report->n_findings > 0;
	if (asked->page == PAGE_INQUIRY__PAGE__JOB && data->report->pipelines > 0)
		return data->job_known;
	return asked->inquiry->n_repos == 0 || data->known;
}

static void
show_next_steps(struct buf *out)
{
	page_put(out,
	    "<section class=\"card\"><h3>No pipeline has ended yet. What to do next</h3><ol>"
	    "<li>Point your CI system's webhook at pipetrace's receiver, and run a pipeline. It "
	    "shows under <a href=\"/live\">Live</a> at once, and here when it ends."
	    "<li>To see findings today, read past pipelines with <code>pipetracectl "
	    "backfill</code>."
	    "<li>If nothing arrives, <code>pipetracectl status</code> tells what was received and "
	    "refused.</ol></section>\n");
}

static void
show_contents(struct buf *out, struct view view, PageInquiry__Page page, const PageData *data)
{
	struct buf contents = {0};

	if (page == PAGE_INQUIRY__PAGE__OVERVIEW || page == PAGE_INQUIRY__PAGE__PROJECT)
		html_opening(out, &view);
	do {
		buf_free(&contents);
		pages[page].show(&contents, &view, data);
	} while (out->length + contents.length > PAGE_BYTES && (view.limit /= 2) > 0);
	page_markup(out, &contents);
	html_footer(out);
}

void
history_pages_html(
    struct buf *out, const struct site *site, const PageInquiry *asked, const PageData *data)
{
	const struct view view = {site->arena, asked->inquiry, data->report, SHOWN, site};
	const JobName *job =
	    asked->inquiry->job != NULL && data->n_jobs == 1 ? data->jobs[0] : asked->inquiry->job;
	const char *name = job != NULL ? words_job(&view, job->child, job->name) : site->repo;
	bool ran = data->report->pipelines > 0 && (job == NULL || data->n_jobs > 0);
	Inquiry plain = *asked->inquiry;
	struct view scope = view;

	/* The heading shows the names, since the inquiry has only patterns. */
	plain.n_repos = 0;
	scope.inquiry = &plain;
	if (ran && (job == NULL || data->n_jobs == 1))
		page_put(out, "<p class=\"dim\">%s</p>\n", words_scope(&scope));
	if (ran && history_pages_found(asked, data))
		show_contents(out, view, asked->page, data);
	else if (data->report->latest == 0)
		show_next_steps(out);
	else
		page_put(out,
		    "<p class=\"card\">%s in this period. Choose a longer one, or another branch. "
		    "The latest pipeline of any project is from %s.</p>\n",
		    history_pages_found(asked, data) ? "Nothing ran" : "Nothing by that name is",
		    words_date(&view, data->report->latest));
	site_wrap(out, site, pages[asked->page].title != NULL ? pages[asked->page].title : name);
}

void
history_pages_csv(
    struct buf *out, const struct site *site, const PageInquiry *asked, const PageData *data)
{
	if (asked->page == PAGE_INQUIRY__PAGE__FINDING)
		view_csv_evidence(out, data->report->findings[0]);
	else
		view_csv(out, &(struct view){site->arena, asked->inquiry, data->report, ALL});
}
