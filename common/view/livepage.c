#include "common/view/livepage.h"

#include <math.h>

#include "common/text.h"
#include "common/view/csv.h"
#include "common/view/html.h"
#include "common/view/livetext.h"
#include "common/view/page.h"
#include "common/view/words.h"

#define TABLE "<div class=\"card scroll\" tabindex=\"0\"><table><tr>"
#define TABLE_END "</table></div>\n"
#define LATE "state worse"
#define TABLE_BYTES 150000

static void
time_cell(struct buf *out, const struct site *site, double seconds)
{
	page_put(out, "<td>%s", livetext_time(site->arena, seconds));
}

static void
show_left_out(struct buf *out, size_t left_out)
{
	if (left_out > 0)
		page_put(out, "<p class=\"dim\">And %zu more.</p>\n", left_out);
}

static void
show_jobs(struct buf *out, const struct site *site, const Live *live)
{
	size_t shown = 0, limit = out->length + TABLE_BYTES;

	page_put(out, "<h2>Jobs ");
	site_link(out, site_csv(site), "CSV");
	page_put(out, "</h2>" TABLE "<th>Job<th>State<th>For<th>Usual<th>Runner class<th></tr>\n");
	for (; shown < live->n_jobs && out->length < limit; shown++) {
		const LiveJob *job = live->jobs[shown];

		page_put(out, "<tr><td>");
		site_link(out, site_pipeline(site, job->server, NULL, job->pipeline_id), job->job);
		page_put(out, "<small>%s on ", words_series(site->arena, job->repo, job->workflow));
		page_put(out, "%s</small>", job->ref);
		page_put(out, "<td class=\"%s\">%s%s", job->late ? LATE : "", livetext_state(job),
		    job->late ? ", late" : "");
		if (job->held_by[0] != '\0')
			page_put(out, "<small>for %s</small>", livetext_hold(job->held_by));
		time_cell(out, site, job->seconds);
		time_cell(out, site, job->usual_seconds);
		page_put(out, "<td>%s<td>", job->runner_class);
		page_link(out, job->url, "Log");
		page_put(out, "</tr>\n");
	}
	page_put(out, TABLE_END);
	show_left_out(out, live->n_jobs - shown + live->jobs_left_out);
}

static void
show_queues(struct buf *out, const struct site *site, const Live *live)
{
	size_t shown = 0, limit = out->length + TABLE_BYTES;

	html_heading(out, "Runners", "");
	page_put(out, TABLE "<th>Runner class<th>Running<th>Queued<th>Longest queued</tr>\n");
	for (; shown < live->n_queues && out->length < limit; shown++) {
		const LiveQueue *queue = live->queues[shown];

		page_put(out, "<tr><td>");
		site_link(out, site_page(site, "/runners"), livetext_class(queue));
		page_put(out, "<small>%s</small>", queue->server);
		page_put(out, "<td>%u<td>%u<td class=\"%s\">%s%s</tr>\n", queue->running,
		    queue->queued, queue->late > 0 ? LATE : "",
		    livetext_time(site->arena, queue->queued > 0 ? queue->longest_seconds : NAN),
		    queue->late > 0 ? ", late" : "");
	}
	page_put(out, TABLE_END);
	show_left_out(out, live->n_queues - shown);
}

static void
show_pipelines(struct buf *out, const struct site *site, const Live *live)
{
	size_t shown = 0, limit = out->length + TABLE_BYTES;

	html_heading(out, "Pipelines", "");
	page_put(out, TABLE "<th>Pipeline<th>Should end<th>For<th>Usual<th>Jobs ended</tr>\n");
	for (; shown < live->n_pipelines && out->length < limit; shown++) {
		const LivePipeline *pipeline = live->pipelines[shown];

		page_put(out, "<tr><td>");
		site_link(out, site_pipeline(site, pipeline->server, NULL, pipeline->id),
		    arena_printf(site->arena, "#%s on %s", pipeline->number, pipeline->ref));
		page_put(out, "<small>%s",
		    words_series(site->arena, pipeline->repo, pipeline->workflow));
		if (pipeline->parent_id[0] != '\0')
			page_put(out, ", child of #%s", pipeline->parent_id);
		page_put(out, "</small>");
		page_put(out, "<td class=\"%s\">%s", pipeline->late ? LATE : "",
		    livetext_end(site->arena, pipeline));
		time_cell(out, site, pipeline->seconds);
		time_cell(out, site, pipeline->usual_seconds);
		page_put(out, "<td>%u</tr>\n", pipeline->ended);
	}
	page_put(out, TABLE_END);
	show_left_out(out, live->n_pipelines - shown + live->pipelines_left_out);
}

static bool
is_given(const char *parameter)
{
	return parameter != NULL && parameter[0] != '\0';
}

/* The page has no filter form, but a filter chosen on another page applies here. */
static void
show_filter(struct buf *out, const struct site *site)
{
	struct site all = *site;

	if (!is_given(site->branch) && !is_given(site->repo))
		return;
	all.branch = all.repo = all.server = NULL;
	page_put(out, "<p class=\"dim\">Only ");
	if (is_given(site->branch))
		page_put(out, "the branch <b>%s</b>%s", site->branch,
		    is_given(site->repo) ? " of " : "");
	if (is_given(site->repo))
		page_put(out, "<b>%s</b>", site->repo);
	page_put(out, ". ");
	site_link(out, site_page(&all, "/live"), "Show all");
	page_put(out, "</p>\n");
}

void
livepage_live(struct buf *out, const struct site *site, const Live *live)
{
	show_filter(out, site);
	page_put(out, "<p>%s</p>\n", livetext_summary(site->arena, live));
	if (live->n_jobs > 0)
		show_jobs(out, site, live);
	if (live->n_queues > 0)
		show_queues(out, site, live);
	if (live->n_pipelines > 0)
		show_pipelines(out, site, live);
	else if (!is_given(site->branch) && !is_given(site->repo))
		page_put(out,
		    "<p class=\"dim\">If a running job is missing here, check that the webhook sends job events.</p>");
	site_wrap(out, site, "What runs now");
}

static void
put_cells(struct buf *out, const char *const *texts, size_t n_texts, const double *numbers,
    size_t n_numbers)
{
	for (size_t i = 0; i < n_texts + n_numbers; i++) {
		page_put(out, i > 0 ? "," : "");
		if (i < n_texts)
			csv_text(out, texts[i]);
		else
			csv_number(out, numbers[i - n_texts]);
	}
	page_put(out, "\r\n");
}

void
livepage_live_csv(struct buf *out, const Live *live)
{
	page_put(out,
	    CSV_BEGIN
	    "server,repo,ref,pipeline_id,job,runner_class,state,seconds,usual_seconds,late\r\n");
	for (size_t i = 0; i < live->n_jobs; i++) {
		const LiveJob *job = live->jobs[i];
		const char *texts[] = {job->server, job->repo, job->ref, job->pipeline_id, job->job,
		    job->runner_class, livetext_state(job)};
		const double numbers[] = {job->seconds, job->usual_seconds, job->late != 0};

		put_cells(out, texts, COUNT(texts), numbers, COUNT(numbers));
	}
}
