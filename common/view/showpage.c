#include "common/view/showpage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/model.h"
#include "common/text.h"
#include "common/view/csv.h"
#include "common/view/link.h"
#include "common/view/livetext.h"
#include "common/view/page.h"
#include "common/view/showtext.h"

#define FAILURES_MAX 5
#define TESTS_BYTES 100000 /* no further test is listed past this */
#define REFRESH_S 10
#define PAGE_BYTES 400000 /* no further step or folded row is begun past this */

void
showpage_csv(struct buf *out, const Shown *shown)
{
	buf_puts(out,
	    CSV_BEGIN
	    "job,cause,queued_seconds,seconds,usual_seconds,added_seconds,critical,workflow\r\n");
	for (size_t i = 0; i < shown->n_jobs; i++) {
		const ShownJob *job = shown->jobs[i];
		const double numbers[] = {job->queued_seconds, job->seconds, job->usual_seconds,
		    job->added_seconds, job->critical != 0};

		csv_text(out, job->job);
		buf_puts(out, ",");
		csv_text(out, job->cause);
		buf_puts(out, ",");
		for (size_t k = 0; k < COUNT(numbers); k++) {
			csv_number(out, numbers[k]);
			buf_puts(out, ",");
		}
		csv_text(out, shown->pipelines[job->pipeline]->workflow);
		buf_puts(out, "\r\n");
	}
}

/* The bar leads to `url`, if that may be a link. */
static void
show_bar(struct buf *out, const char *class, double from, double until, double span,
    const char *url, const char *label)
{
	if (!(until > from))
		return;
	double left = fmin(fmax(100 * from / span, 0), 99.5);

	page_put(out, "<i class=\"%s\" style=\"left:%.2f%%;width:%.2f%%\" title=\"%s\">", class,
	    left, fmin(100 * (until - from) / span, 100 - left), label);
	page_link(out, url, "Log");
	page_put(out, "</i>");
}

static void
show_lane(struct buf *out, const struct site *site, const Shown *shown, const ShownJob *job)
{
	double span = showtext_span(shown), offset = shown->pipelines[job->pipeline]->offset;

	page_put(out, "<span class=\"lane\">");
	show_bar(out, "usual", offset + job->usual_started,
	    offset + job->usual_started + job->usual_seconds, span, "", "usual");
	for (size_t i = 0; i < job->n_attempts; i++) {
		const ShownAttempt *attempt = job->attempts[i];

		show_bar(out, "queued", offset + attempt->ready, offset + attempt->started, span,
		    "",
		    arena_printf(site->arena, "queued for %s",
			livetext_time(site->arena, attempt->started - attempt->ready)));
		show_bar(out, attempt->failed ? "failed" : "ran", offset + attempt->started,
		    offset + attempt->finished, span, attempt->url,
		    arena_printf(site->arena, "%s %s", attempt->failed ? "failed after" : "ran for",
			livetext_time(site->arena, attempt->finished - attempt->started)));
	}
	page_put(out, "</span>");
}

static bool
is_unfinished(const char *result)
{
	return model_same(result, "running") || model_same(result, "blocked") ||
	    model_same(result, "unknown");
}

/* A server, a project or a job has no page until one of its pipelines has stopped. */
static bool
is_first(const Shown *shown, double usual_seconds)
{
	return isnan(usual_seconds) && is_unfinished(shown->result);
}

static void
show_steps(struct buf *out, const struct site *site, const ShownJob *job)
{
	if (job->n_steps == 0 || out->length >= PAGE_BYTES)
		return;
	page_put(out, "<li class=\"fold step\"><details%s><summary>%zu step%s</summary><ul>",
	    job->named ? " open" : "", job->n_steps, text_plural((int64_t)job->n_steps));
	for (size_t i = 0; i < job->n_steps && out->length < PAGE_BYTES; i++) {
		const ShownStep *step = job->steps[i];

		page_put(out, "<li class=\"step\"><span>%s</span>", step->name);
		page_put(out, "<span>%s</span><span>%s</span><span>%s</span>\n",
		    showtext_step(site->arena, step), livetext_time(site->arena, step->seconds),
		    livetext_time(site->arena, step->usual_seconds));
	}
	page_put(out, "</ul></details>\n");
}

static void
show_job(struct buf *out, const struct site *site, const Shown *shown, const ShownJob *job)
{
	const char *workflow = showtext_workflow(shown, job),
		   *note = showtext_note(site->arena, job);
	const ShownPipeline *pipeline = shown->pipelines[job->pipeline];
	bool has_page = job->n_attempts > 0 && !is_first(shown, job->usual_seconds);
	struct site own = *site;

	own.workflow = pipeline->workflow;
	page_put(out, "<li><span>");
	if (job->critical)
		page_put(out, "<b title=\"critical path\">*</b> ");
	link_text(out,
	    has_page ? site_child_job(&own, shown->server, shown->repo, job->child, job->name)
		     : NULL,
	    job->job);
	page_put(out, " <small>%s%s%s</small></span>", workflow,
	    workflow[0] != '\0' && note[0] != '\0' ? ", " : "", note);
	show_lane(out, site, shown, job);
	page_put(out, "<span>%s</span><span>%s</span><span class=\"state worse\">%s%s</span>\n",
	    livetext_time(site->arena, job->seconds),
	    livetext_time(site->arena, job->usual_seconds), job->added_seconds > 0 ? "+" : "",
	    job->added_seconds > 0 ? livetext_time(site->arena, job->added_seconds) : "");
	show_steps(out, site, job);
}

struct row {
	const ShownJob *job;
	size_t index;
	const char *fold; /* its child pipeline, or the job that it is a shard of; else "" */
};

static int
urgency(const ShownJob *job)
{
	if (job->named)
		return 3;
	if (showtext_failed(job) || job->late || job->n_attempts == 0)
		return 2;
	return job->critical;
}

static int
by_time(const void *a, const void *b)
{
	return ORDER(((const struct row *)a)->index, ((const struct row *)b)->index);
}

static int
by_urgency(const void *a, const void *b)
{
	const ShownJob *x = ((const struct row *)a)->job, *y = ((const struct row *)b)->job;

	if (urgency(x) != urgency(y))
		return ORDER(urgency(y), urgency(x));
	return x->added_seconds != y->added_seconds ? ORDER(y->added_seconds, x->added_seconds)
						    : by_time(a, b);
}

static int
compare_folds(const struct row *x, const struct row *y)
{
	return x->job->pipeline != y->job->pipeline ? ORDER(x->job->pipeline, y->job->pipeline)
						    : strcmp(y->fold, x->fold);
}

static int
by_fold(const void *a, const void *b)
{
	return compare_folds(a, b) != 0 ? compare_folds(a, b) : by_time(a, b);
}

/* Writes the rows that share the first one's fold. Returns how many it wrote. */
static size_t
show_fold(struct buf *out, const struct site *site, const Shown *shown, const struct row *rows,
    size_t count)
{
	const char *workflow = showtext_workflow(shown, rows->job);
	size_t size = 0, written = 0;
	double longest = NAN;

	for (; size < count && compare_folds(rows, &rows[size]) == 0; size++)
		longest = fmax(longest, rows[size].job->seconds);
	page_put(out,
	    "<li class=\"fold\"><details><summary><span>%s <small>%s%s%zu job%s, "
	    "up to %s</small></span></summary><ul>",
	    rows->fold[0] != '\0' ? rows->fold : "Other jobs", workflow,
	    workflow[0] != '\0' ? ", " : "", size, text_plural((int64_t)size),
	    livetext_time(site->arena, longest));
	for (; written < size && out->length < PAGE_BYTES; written++)
		show_job(out, site, shown, rows[written].job);
	page_put(out, "</ul></details>\n");
	return written;
}

/* Of many jobs, those that matter most come first, and the rest is folded. Returns how many fit. */
static size_t
show_jobs(struct buf *out, const struct site *site, const Shown *shown)
{
	struct row *rows = ARENA_ARRAY(site->arena, struct row, shown->n_jobs + 1);
	size_t count = shown->n_jobs, open = count, written = 0;

	for (size_t i = 0; i < count; i++) {
		const ShownJob *job = shown->jobs[i];
		const char *shards = model_same(job->family, job->name) ? "" : job->family;

		rows[i] = (struct row){job, i, job->child[0] != '\0' ? job->child : shards};
	}
	if (count > SHOWTEXT_FEW_JOBS) {
		qsort(rows, count, sizeof(*rows), by_urgency);
		open = 0;
		while (open < SHOWTEXT_FEW_JOBS && showtext_matters(rows[open].job))
			open++;
		qsort(rows, open, sizeof(*rows), by_time);
		qsort(rows + open, count - open, sizeof(*rows), by_fold);
	}
	for (; written < open; written++)
		show_job(out, site, shown, rows[written].job);
	while (written < count && out->length < PAGE_BYTES)
		written += show_fold(out, site, shown, rows + written, count - written);
	return written;
}

static void
show_waterfall(struct buf *out, const struct site *site, const Shown *shown)
{
	page_put(out, "<h2>Waterfall ");
	site_link(out, site_csv(site), "CSV");
	page_put(out,
	    "</h2><ul class=\"card fall\"><li class=\"dim\"><span>Job</span><span class=\"axis\">"
	    "<span>0s</span><span>%s</span><span>%s</span></span><span>Ran</span><span>Usual</span>"
	    "<span>Added</span>\n",
	    livetext_time(site->arena, showtext_span(shown) / 2),
	    livetext_time(site->arena, showtext_span(shown)));

	size_t left_out = shown->n_jobs + shown->jobs_left_out - show_jobs(out, site, shown);

	page_put(out,
	    "</ul><p class=\"dim\"><small>* is on the critical path. A thin bar is the queue, and "
	    "a striped one a failure.");
	if (shown->compared > 0)
		page_put(out, " The line below is what is usual: the median of %u pipeline%s.",
		    shown->compared, text_plural(shown->compared));
	if (left_out > 0)
		page_put(out, " %zu more jobs are left out.", left_out);
	page_put(out, "</small></p>\n");
}

static void
show_tests(
    struct buf *out, const struct site *site, const Shown *shown, const ShownFailure *failure)
{
	const FailedTests *tests = showtext_tests(failure);
	const ShownPipeline *pipeline = shown->pipelines[shown->jobs[failure->job]->pipeline];
	struct site own = *site;
	size_t count = 0;

	if (tests->n_tests == 0)
		return;
	own.workflow = link_literal(site->arena, pipeline->workflow);
	page_put(out, "<ul class=\"named\" aria-label=\"Failed tests\">");
	for (; count < tests->n_tests && out->length < TESTS_BYTES; count++) {
		const FailedTests__Test *test = tests->tests[count];
		bool is_new = test->blame == FAILED_TESTS__BLAME__NEW;
		/* A test has no page until a pipeline that ran it has stopped. */
		bool has_page = !is_new || !is_unfinished(pipeline->result);

		page_put(out, "<li><span class=\"tag %s\">%s</span> ", is_new ? "worse" : "level",
		    showtext_mark(site->arena, failure, test));
		link_text(out,
		    has_page ? site_test(&own, shown->server, shown->repo, test->suite, test->name)
			     : NULL,
		    test->name);
		page_put(out, " <small>%s</small></li>", test->suite);
	}

	long long more = tests->left_out + (long long)(tests->n_tests - count);

	if (more > 0)
		page_put(out, "<li class=\"dim\">and %lld more</li>", more);
	page_put(out, "</ul>\n");
}

/* The summary sentence describes the first failure. */
static void
show_failures(struct buf *out, const struct site *site, const Shown *shown)
{
	for (size_t i = 0; i < LESSER(shown->n_failures, FAILURES_MAX); i++) {
		if (i > 0) {
			page_put(out, "<p>");
			page_sentence(
			    out, showtext_failure(site->arena, shown, shown->failures[i]));
			page_put(out, "</p>\n");
		}
		show_tests(out, site, shown, shown->failures[i]);
	}
}

static void
show_links(struct buf *out, const struct site *site, const Shown *shown)
{
	page_put(out, "<p class=\"links\">");
	if (shown->n_failures > 0) {
		const ShownJob *job = shown->jobs[shown->failures[0]->job];

		page_link(out, job->attempts[job->n_attempts - 1]->url, "Log of the failure");
	}
	page_link(out, shown->url, "In the CI system");
	page_link(out, shown->commit_url, "Commit");
	page_link(out, site_trace(site, shown->trace_id), "Trace");
	page_put(out, "</p>");
}

static void
show_pipelines(struct buf *out, const struct site *site, const Shown *shown)
{
	page_put(out,
	    "<h2>Pipelines</h2><div class=\"card scroll\" tabindex=\"0\"><table>"
	    "<tr><th>Pipeline<th>Result<th>Took<th>Usual</tr>\n");
	for (size_t i = 0; i < shown->n_pipelines; i++) {
		const ShownPipeline *pipeline = shown->pipelines[i];

		page_put(out, "<tr><td>");
		site_link(out, site_pipeline(site, shown->server, NULL, pipeline->id),
		    arena_printf(site->arena, "%s #%s", pipeline->workflow, pipeline->number));
		page_put(out, "<td>%s%s<td>%s<td>%s</tr>\n", showtext_result(pipeline->result),
		    pipeline->repeated ? ", ran again" : "",
		    livetext_time(site->arena, pipeline->wait_seconds),
		    livetext_time(site->arena, pipeline->usual_seconds));
	}
	page_put(out, "</table></div>\n");
}

static void
show_candidates(struct buf *out, const struct site *site, const Shown *shown)
{

	page_put(out, "<ul>");
	for (size_t i = 0; i < shown->n_candidates; i++) {
		page_put(out, "<li>");
		site_link(out, site_pipeline(site, NULL, NULL, shown->candidates[i]),
		    shown->candidates[i]);
	}
	page_put(out, "</ul>");
	site_wrap(out, site, "Which pipeline?");
}

void
showpage_write(struct buf *out, const struct site *asked, const Shown *shown)
{
	struct site site = *asked;

	if (shown->outcome == SHOWN__OUTCOME__AMBIGUOUS) {
		show_candidates(out, asked, shown);
		return;
	}
	if (!is_first(shown, shown->usual_seconds)) {
		site.server = shown->server;
		site.repo = shown->repo;
		site.id = shown->push[0] != '\0' ? shown->push : shown->id;
	}
	site.refresh = model_same(shown->result, "running") ? REFRESH_S : 0;
	page_put(out, "<p class=\"dim\">");
	if (site.repo == NULL)
		page_put(out, "%s · ", shown->repo);
	if (shown->title[0] != '\0')
		page_put(out, "%s · ", shown->title);
	page_put(out, "%s</p>\n<div class=\"card\"><h3>", showtext_facts(site.arena, shown));
	page_sentence(out, shown->sentence);
	page_put(out, "</h3>");
	show_failures(out, &site, shown);
	show_links(out, &site, shown);
	page_put(out, "</div>\n");
	if (shown->n_pipelines > 1)
		show_pipelines(out, &site, shown);
	show_waterfall(out, &site, shown);
	site_wrap(out, &site, showtext_title(site.arena, shown));
}
