#include <math.h>
#include <stdbool.h>

#include "common/buf.h"
#include "common/view/bill_view.h"
#include "common/view/capacity_view.h"
#include "common/view/comparison.h"
#include "common/view/emit.h"
#include "common/view/parts.h"
#include "common/view/view.h"
#include "common/view/waste_view.h"
#include "common/view/words.h"
#include "proto/report.pb-c.h"

static void
put_points(struct buf *out, const double *points, size_t count)
{
	emit_open(out, "points", '[');
	for (size_t i = 0; i < count; i++)
		emit_real(out, NULL, round(1000 * points[i]) / 1000);
	emit_close(out, ']');
}

/* Samples are single precision, and further digits would be its noise. */
static void
put_number(struct buf *out, const char *name, double value)
{
	emit_real(out, name,
	    round(value * (fabs(value) < 1 ? 1e5 : 1e3)) / (fabs(value) < 1 ? 1e5 : 1e3));
}

static void
put_measure(struct buf *out, const char *name, const Measure *measure, bool share)
{
	emit_open(out, name, '{');
	emit_integer(out, "count", measure->count);
	put_number(out, share ? "rate" : "median", measure->value);
	if (!share) {
		put_number(out, "mean", measure->mean);
		put_number(out, "p95", measure->p95);
	}
	put_number(out, "early", measure->early);
	put_number(out, "late", measure->late);
	put_number(out, "trend", measure->trend);
	put_points(out, measure->points, measure->n_points);
	emit_close(out, '}');
}

static void
put_numbers(struct buf *out, const Row *row)
{
	put_measure(out, "queue_seconds", row->queue, false);
	put_measure(out, "duration_seconds", row->duration, false);
	put_measure(out, "cache_hits", row->cache, true);
	put_measure(out, "retries", row->retries, true);
	emit_integer(out, "runs", row->runs);
	emit_integer(out, "flakes", row->flakes);
	put_number(out, "flake_rate", parts_flake_rate(row));
	emit_open(out, "lost_seconds", '{');
	put_number(out, "total", parts_lost(row));
	put_number(out, "waiting", parts_lost_waiting(row));
	put_number(out, "retrying", row->lost_retrying);
	put_number(out, "slowdowns", row->lost_slowing);
	emit_close(out, '}');
}

static void
put_if_any(struct buf *out, const char *name, const char *text)
{
	if (text[0] != '\0')
		emit_text(out, name, text);
}

static void
put_or_null(struct buf *out, const char *name, const char *text)
{
	if (text[0] != '\0')
		emit_text(out, name, text);
	else
		emit_real(out, name, NAN);
}

static void
put_list(struct buf *out, const char *name, char *const *texts, size_t count)
{
	emit_open(out, name, '[');
	for (size_t i = 0; i < count; i++)
		emit_text(out, NULL, texts[i]);
	emit_close(out, ']');
}

static void
put_outcomes(struct buf *out, const Measure *success, const Failures *failures)
{
	failures = parts_failures(failures);
	put_number(out, "success_rate", parts_measure(success)->value);
	emit_open(out, "failures", '{');
	emit_integer(out, "script", failures->script);
	emit_integer(out, "timeout", failures->timeout);
	emit_integer(out, "infrastructure", failures->infrastructure);
	emit_close(out, '}');
}

static void
put_row(struct buf *out, const struct view *view, const Row *row)
{
	emit_open(out, NULL, '{');
	put_if_any(out, "server", row->server);
	if (view->inquiry->by != INQUIRY__BY__REPO)
		put_if_any(out, "repo", row->repo);
	put_if_any(out, "workflow", row->workflow);
	put_if_any(out, "child", row->child);
	put_if_any(out, "branch", row->branch);
	put_if_any(out, "job", row->job);
	if (view->inquiry->by == INQUIRY__BY__TEAM)
		put_or_null(out, "team", row->name);
	else
		emit_text(
		    out, row->is_cache ? "cache" : view_groupings[view->inquiry->by], row->name);
	if (row->push_wait != NULL)
		put_measure(out, "push_wait_seconds", row->push_wait, false);
	if (row->pipeline_duration != NULL)
		put_measure(out, "pipeline_duration_seconds", row->pipeline_duration, false);
	put_numbers(out, row);
	put_outcomes(out, row->success, row->failures);
	put_number(out, "runner_seconds", row->runner_seconds);
	bill_view_json_cost(out, view, row->is_cache ? NAN : row->cost, row->unpriced_seconds);
	put_number(out, "wait_seconds", row->wait_seconds);
	emit_close(out, '}');
}

static void
put_blame(struct buf *out, const Finding *finding)
{
	const CommitRange *range = finding->commits;

	put_or_null(out, "commit", finding->sha);
	if (finding->sha[0] == '\0')
		emit_real(out, "commits", NAN);
	else if (range == NULL || range->n_seen == 0)
		put_list(out, "commits", &finding->sha, 1);
	else
		put_list(out, "commits", range->seen, range->n_seen);
	if (finding->sha[0] == '\0' || range == NULL) {
		emit_real(out, "commit_range", NAN);
	} else {
		emit_open(out, "commit_range", '{');
		put_or_null(out, "after", range->after);
		put_or_null(out, "until", range->until);
		emit_close(out, '}');
	}
	put_if_any(out, "title", finding->title);
	put_number(out, "confidence", finding->sha[0] != '\0' ? finding->confidence : NAN);
	put_if_any(out, "author", parts_author(finding));
}

static void
put_evidence(struct buf *out, const Finding *finding)
{
	static const char *const units[] = {"seconds", "rate", "count"};
	Links links = parts_links(finding);

	emit_open(out, "links", '{');
	put_or_null(out, "commit", links.commit);
	put_or_null(out, "compare", links.compare);
	put_or_null(out, "pipeline", links.pipeline);
	put_or_null(out, "trace", links.trace);
	emit_close(out, '}');
	emit_open(out, "evidence", '[');
	for (size_t i = 0; i < finding->n_evidence; i++) {
		const Evidence *evidence = finding->evidence[i];

		emit_open(out, NULL, '{');
		emit_text(out, "label", evidence->label);
		emit_text(out, "unit", units[evidence->unit]);
		put_number(out, "before", evidence->before);
		put_number(out, "after", evidence->after);
		put_points(out, evidence->points, evidence->n_points);
		emit_close(out, '}');
	}
	emit_close(out, ']');
}

/* The change in the one series that shows a finding best. */
static void
put_change(struct buf *out, const struct view *view, const Finding *finding)
{
	static const char *const kinds[] = {"sudden", "creep", "flaky", "recurring"};
	static const struct {
		const char *name, *part;
	} subjects[] = {{"duration", "step"}, {"queue", "runner_class"},
	    {"cache_hit_rate", "cache"}, {"flakes", "part"}, {"failures", "runner_class"},
	    {"frequency", "part"}, {"retries", "part"}};

	emit_text(out, "kind", kinds[finding->kind]);
	emit_text(out, "metric", subjects[finding->subject].name);
	if (finding->subject != FINDING__SUBJECT__DURATION)
		put_if_any(out, subjects[finding->subject].part, finding->part);
	put_or_null(out, "step",
	    finding->failed_step[0] != '\0' ? finding->failed_step
		: finding->subject == FINDING__SUBJECT__DURATION && finding->part[0] != '\0'
		? finding->part
		: finding->growing_step);
	put_if_any(out, "mostly_in_step", finding->growing_step);
	if (finding->kind == FINDING__KIND__FLAKY) {
		emit_integer(out, "flakes", finding->flakes);
	} else {
		put_number(out, "before", finding->before);
		put_number(out, "after", finding->after);
	}
	if (finding->kind == FINDING__KIND__CREEP)
		put_number(out, "percent_per_week", 100 * finding->weekly);
	if (finding->kind == FINDING__KIND__SUDDEN)
		emit_integer(out, "uncertainty_runs", finding->doubt);
	if (finding->subject == FINDING__SUBJECT__QUEUE)
		emit_integer(out, "other_jobs", finding->other_jobs);
	emit_time(out, "since", finding->time);
	emit_time(out, "until", finding->end);
	emit_integer(out, "runs", finding->runs);
	emit_id(out, "pipeline_id", finding->pipeline_id);
	put_if_any(out, "trace_id", words_trace(view, finding));
	emit_text(out, "time_went_into",
	    finding->subject == FINDING__SUBJECT__QUEUE ? "waiting" : "running");
	put_number(out, "lost_seconds", finding->lost);
	put_points(out, finding->points, finding->n_points);
}

static void
put_tests(struct buf *out, const Finding *finding)
{
	emit_open(out, "tests", '[');
	for (size_t i = 0; i < finding->n_tests; i++)
		emit_text(out, NULL, finding->tests[i]->name);
	emit_close(out, ']');
	emit_open(out, "test_suites", '[');
	for (size_t i = 0; i < finding->n_tests; i++)
		emit_text(out, NULL, finding->tests[i]->suite);
	emit_close(out, ']');
}

void
view_json_finding(
    struct buf *out, const char *name, const struct view *view, const Finding *finding)
{
	/* A notice has no report around its finding. */
	const struct view money = view_of_currency(view->arena, finding->currency);

	emit_open(out, name, '{');
	emit_text(out, "id", finding->id);
	emit_text(out, "cause", words_cause(finding));
	emit_text(out, "text", finding->text);
	emit_text(out, "detail", finding->detail);
	emit_text(out, "advice", finding->advice);
	emit_text(out, "server", finding->server);
	emit_text(out, "repo", finding->repo);
	put_list(out, "repos", finding->repos, finding->n_repos);
	put_or_null(out, "origin", view_origins[finding->origin]);
	put_if_any(out, "workflow", finding->workflow);
	emit_text(out, "branch", finding->branch);
	put_if_any(out, "child", finding->child);
	emit_text(out, "job", finding->job);
	put_list(out, "jobs", finding->jobs, finding->n_jobs);
	put_list(out, "runners", finding->runners, finding->n_runners);
	put_tests(out, finding);
	emit_flag(out, "worse", finding->worse);
	emit_flag(out, "ongoing", finding->ongoing);
	emit_flag(out, "muted", finding->muted);
	put_number(out, "wait_seconds", finding->wait);
	put_number(out, "runner_seconds", finding->runner_seconds);
	bill_view_json_cost(out, &money, finding->cost, finding->unpriced_seconds);
	put_if_any(out, "currency", finding->currency);
	emit_integer(out, "pipelines", finding->pipelines);
	put_blame(out, finding);
	put_change(out, view, finding);
	put_evidence(out, finding);
	emit_close(out, '}');
}

static void
put_what_if(struct buf *out, const struct view *view, const WhatIf *what_if)
{
	static const char *const actions[] = {
	    "halve", "cache", "no_flakes", "no_queue", "rebalance"};

	emit_open(out, NULL, '{');
	emit_text(out, "server", what_if->server);
	emit_text(out, "repo", what_if->repo);
	put_if_any(out, "workflow", what_if->workflow);
	emit_text(out, "action", actions[what_if->action]);
	put_if_any(out, "child", what_if->child);
	put_or_null(out, "job", what_if->job);
	put_or_null(out, "runner_class", what_if->runner_class);
	put_if_any(out, "shard", what_if->shard);
	if (what_if->action == WHAT_IF__ACTION__REBALANCE)
		emit_flag(out, "by_test_times", what_if->by_test_times);
	if (what_if->longest_test != NULL) {
		emit_text(out, "longest_test", what_if->longest_test->name);
		put_number(out, "longest_test_seconds", what_if->longest_test_seconds);
	}
	put_number(out, "saves_seconds", what_if->saves);
	put_number(out, "saves_total_seconds", what_if->saves_total);
	put_number(out, "saves_runner_seconds", what_if->runner_seconds);
	bill_view_json_cost(out, view, what_if->cost, what_if->unpriced_seconds);
	emit_flag(out, "muted", what_if->muted);
	put_number(out, "mean_wait_seconds", what_if->wait);
	emit_integer(out, "pushes", what_if->pushes);
	emit_integer(out, "pipelines", what_if->pipelines);
	emit_text(out, "graph", what_if->graph_inferred ? "inferred" : "known");
	emit_close(out, '}');
}

static void
put_breakdown(struct buf *out, const Breakdown *breakdown)
{
	emit_open(out, NULL, '{');
	emit_text(out, "server", breakdown->server);
	emit_text(out, "repo", breakdown->repo);
	put_if_any(out, "workflow", breakdown->workflow);
	emit_integer(out, "pushes", breakdown->pushes);
	emit_integer(out, "pipelines", breakdown->pipelines);
	put_number(out, "mean_wait_seconds", breakdown->wait);
	put_number(out, "queue_seconds", breakdown->queue_unknown ? NAN : breakdown->queue);
	put_number(out, "retry_seconds", breakdown->retries);
	put_number(out, "between_seconds", breakdown->between);
	emit_open(out, "jobs", '[');
	for (size_t i = 0; i < breakdown->n_jobs; i++) {
		emit_open(out, NULL, '{');
		put_if_any(out, "workflow", breakdown->jobs[i]->workflow);
		emit_text(out, "job", breakdown->jobs[i]->job);
		put_number(out, "seconds", breakdown->jobs[i]->seconds);
		put_number(out, "critical_rate", breakdown->jobs[i]->share);
		emit_close(out, '}');
	}
	emit_close(out, ']');
	put_number(out, "other_jobs_seconds", breakdown->other_jobs);
	emit_text(out, "graph", breakdown->graph_inferred ? "inferred" : "known");
	emit_close(out, '}');
}

void
view_json_report(struct buf *out, const char *name, const struct view *view)
{
	const Report *report = view->report;

	emit_open(out, name, '{');
	emit_text(out, "by", view_groupings[view->inquiry->by]);
	emit_time(out, "from", report->first);
	emit_time(out, "to", report->last);
	emit_integer(out, "pushes", report->pushes);
	emit_integer(out, "pipelines", report->pipelines);
	emit_integer(out, "projects", report->projects);
	emit_integer(out, "jobs", report->jobs);
	emit_integer(out, "jobs_with_too_little_data", report->jobs - report->jobs_judged);
	emit_text(out, "summary", report->pipelines > 0 ? words_verdict(view) : words_scope(view));
	put_or_null(out, "change", comparison_opening(view));
	emit_open(out, "findings", '[');
	for (size_t i = 0; i < report->n_findings; i++)
		view_json_finding(out, NULL, view, report->findings[i]);
	emit_close(out, ']');
	emit_integer(out, "findings_left_out", report->findings_left_out);
	emit_open(out, "what_if", '[');
	for (size_t i = 0; i < report->n_what_ifs; i++)
		put_what_if(out, view, report->what_ifs[i]);
	emit_close(out, ']');
	emit_open(out, "breakdown", '[');
	for (size_t i = 0; i < report->n_breakdowns; i++)
		put_breakdown(out, report->breakdowns[i]);
	emit_close(out, ']');
	bill_view_json(out, view);
	waste_view_json(out, view);
	capacity_view_json(out, view);
	if (report->pipelines > 0) {
		emit_open(out, "overall", '{');
		put_measure(out, "push_wait_seconds", parts_measure(report->push_wait), false);
		put_measure(out, "pipeline_duration_seconds", report->pipeline_duration, false);
		put_numbers(out, report->total);
		put_outcomes(out, report->success, report->failures);
		put_number(out, "runner_seconds", report->total->runner_seconds);
		bill_view_json_cost(
		    out, view, report->total->cost, report->total->unpriced_seconds);
		put_number(out, "wait_seconds", report->wait_seconds);
		emit_close(out, '}');
	}
	emit_open(out, "rows", '[');
	for (size_t i = 0; i < report->n_rows; i++)
		put_row(out, view, report->rows[i]);
	emit_close(out, ']');
	emit_integer(out, "rows_left_out", report->rows_left_out);
	emit_close(out, '}');
}

void
view_json(struct buf *out, const struct view *view)
{
	view_json_report(out, NULL, view);
	buf_puts(out, "\n");
}
