#include "daemon/analyst/report/report.h"

#include <string.h>

#include "common/cause.h"
#include "daemon/analyst/capacity/studies.h"
#include "daemon/analyst/findings/share.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/load.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/report/breakdown.h"
#include "daemon/analyst/report/compare.h"
#include "daemon/analyst/report/measure.h"
#include "daemon/analyst/report/merge_queue.h"
#include "daemon/analyst/report/rows.h"
#include "daemon/analyst/report/scan.h"
#include "daemon/analyst/report/waste.h"
#include "daemon/analyst/report/whatif.h"

#define OPENING_PARTS 10

struct making {
	struct query *query;
	const Inquiry *inquiry;
	struct report_observer *observer;
	Report *report;
	struct rows *rows;
	struct list findings;
	Capacities *capacity;
	struct compare compare;
	struct waste waste;
	struct merge_queue merge_queue;
};

bool
report_is_valid(const void *request)
{
	const Inquiry *inquiry = request;

	return inquiry != NULL && (unsigned)inquiry->by <= INQUIRY__BY__TEAM &&
	    inquiry->limit <= REPORT_LIMIT_MAX;
}

static void
count_runs(Report *report, const struct period *period)
{
	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		if (!pipeline->selected)
			continue;
		if (report->pipelines++ == 0 || pipeline->created < report->first)
			report->first = pipeline->created;
		report->last = GREATER(report->last, pipeline->created);
		report->pushes += pipeline->push != NULL && pipeline->push->selected == pipeline;
	}
}

static void
add_project(struct making *making, int64_t project)
{
	struct arena *arena = making->query->arena;
	Report *report = making->report;
	struct scan scan = {making->query, making->inquiry, project};
	struct breakdown breakdown = {0};
	struct whatif whatif = {making->findings, making->query};
	int64_t before = report->pipelines;
	bool advises = !making->observer->wants_no_advice, is_compared = false;

	for (bool is_first = true; scan_next(&scan); is_first = false) {
		count_runs(report, &scan.period);
		breakdown_count(&breakdown, &scan.period);
		if (advises) {
			is_compared |=
			    is_first && compare_add_period(&making->compare, &scan.period);
			whatif_count(&whatif, &scan.period, making->inquiry);
			waste_count(&making->waste, &scan.period);
			merge_queue_count(&making->merge_queue, &scan.period, making->inquiry);
		}
		studies_choose(arena, making->capacity, &scan.period);
		if (making->observer->see != NULL)
			making->observer->see(making->observer, &scan.period);
		if (!rows_count(making->rows, &scan.period))
			making->query->code = SQLITE_TOOBIG;
	}
	if (advises && !is_compared)
		compare_add_project(&making->compare, project);

	Breakdown *whole = breakdown_finish(arena, &breakdown);

	if (whole != NULL)
		ARENA_PUSH(arena, report->breakdowns, report->n_breakdowns, whole);
	whatif_finish(arena, report, &whatif, whole);
	report->projects += report->pipelines > before;
}

/* Compares the period's last window, or all of a short period, with the window before. */
static struct compare
begin_comparison(struct making *making, int64_t latest)
{
	const Inquiry *inquiry = making->inquiry;
	int64_t until = inquiry->until != 0 ? GREATER(inquiry->until, 0) : base_wall_ms(),
		halves = (until - LESSER(GREATER(inquiry->since, 0), until)) / (MS_PER_DAY / 2),
		window = LESSER(GREATER((halves + 1) / 2, 1), WIRE_WINDOW_DAYS) * MS_PER_DAY;

	return compare_begin(making->query, inquiry, LESSER(until, latest) + 1 - window, window);
}

static int64_t
latest_of_all(struct query *query)
{
	static const Inquiry everything = INQUIRY__INIT;
	struct filter_project *projects;
	int64_t latest = 0;

	for (size_t i = filter_projects(query, &everything, &projects); i-- > 0;) {
		int64_t own = load_latest(query, projects[i].key);

		latest = GREATER(latest, own);
	}
	return latest;
}

static void
add_projects(struct making *making)
{
	struct query *query = making->query;
	Report *report = making->report;
	struct filter_project *projects;
	size_t count = filter_projects(query, making->inquiry, &projects);
	int64_t *latest = ARENA_ARRAY(query->arena, int64_t, count);
	const char *server = NULL;

	for (size_t i = 0; i < count; i++) {
		latest[i] = load_latest(query, projects[i].key);
		report->latest = GREATER(report->latest, latest[i]);
	}
	making->observer->knows_project = report->latest != 0;
	making->compare = begin_comparison(making, report->latest);
	for (size_t i = 0; i < count; i++) {
		if (latest[i] == 0 || latest[i] < making->inquiry->since)
			continue;
		server = server != NULL ? server : projects[i].server;
		report->several_servers |= strcmp(server, projects[i].server) != 0;
		add_project(making, projects[i].key);
	}
	/* These have no run in the period, but may have one in the window before it. */
	for (size_t i = 0; i < count && server != NULL && !making->observer->wants_no_advice; i++)
		if (latest[i] != 0 && latest[i] < making->inquiry->since &&
		    latest[i] >= making->compare.filter.since)
			compare_add_project(&making->compare, projects[i].key);
	if (report->pipelines == 0)
		report->latest = latest_of_all(query);
	report->comparison = compare_finish(&making->compare);
	report->comparison->n_parts = LESSER(report->comparison->n_parts, OPENING_PARTS);
}

/* The finding is a filtered copy, which we may change. Its evidence still belongs to the list. */
static void
add_points(struct arena *arena, const Report *report, Finding *finding)
{
	Evidence **shown = ARENA_ARRAY(arena, Evidence *, finding->n_evidence);

	for (size_t i = 0; i < finding->n_evidence; i++) {
		shown[i] = measure_evidence(arena, report, finding->evidence[i]);
		if (finding->n_points == 0) {
			finding->points = shown[i]->points;
			finding->n_points = shown[i]->n_points;
		}
	}
	finding->evidence = shown;
}

static int
by_wait_in_all(const void *a, const void *b)
{
	const Breakdown *x = *(Breakdown *const *)a, *y = *(Breakdown *const *)b;

	return ORDER(y->wait * (double)y->pushes, x->wait * (double)x->pushes);
}

static int
by_saving(const void *a, const void *b)
{
	const WhatIf *x = *(WhatIf *const *)a, *y = *(WhatIf *const *)b;

	return x->saves_total != y->saves_total ? ORDER(y->saves_total, x->saves_total)
						: strcmp(x->job, y->job);
}

static void
add_lists(struct arena *arena, Report *report, struct list findings, size_t limit)
{
	report->findings = findings.items;
	report->n_findings = LESSER(findings.count, limit);
	report->findings_left_out = (int64_t)(findings.count - report->n_findings);
	for (size_t i = 0; i < report->n_findings; i++)
		add_points(arena, report, report->findings[i]);
	for (size_t i = 0; i < findings.count; i++) {
		const Finding *finding = findings.items[i];

		if (finding->worse && finding->cause == CAUSE_RUNNERS)
			report->changes_waiting += finding->lost;
		else if (finding->worse && finding->cause < CAUSE_RUNNERS)
			report->changes_running += finding->lost;
	}
	SORT(report->breakdowns, report->n_breakdowns, by_wait_in_all);
	SORT(report->what_ifs, report->n_what_ifs, by_saving);
	report->breakdowns_left_out = (int64_t)(GREATER(report->n_breakdowns, limit) - limit);
	report->n_breakdowns = LESSER(report->n_breakdowns, limit);
	report->n_what_ifs = LESSER(report->n_what_ifs, limit);
}

/* The search comes first, so that its memory is free again before the rows take theirs. */
Report *
report_make_observed(struct query *query, const Inquiry *inquiry, struct report_observer *observer)
{
	struct arena *arena = query->arena;
	struct list findings = list_refresh(query);
	Report *report = arena_message(arena, &report__descriptor);
	struct making making = {query, inquiry, observer, report, rows_new(inquiry), findings,
	    arena_message(arena, &capacities__descriptor)};

	observer->findings = findings;
	report->currency = (char *)settings_currency();
	add_projects(&making);
	if (query->code == SQLITE_OK && report->pipelines > 0) {
		rows_finish(arena, report, making.rows, findings);
		add_lists(arena, report, share_of_list(arena, findings, inquiry), inquiry->limit);
		report->waste = waste_finish(arena, &making.waste, inquiry->limit);
		report->merge_queue =
		    merge_queue_finish(arena, &making.merge_queue, inquiry->limit);
		report->capacity = making.capacity;
	}
	waste_free(&making.waste);
	lookup_free(&making.merge_queue.families);
	rows_free(making.rows);
	return report;
}

void *
report_answer(struct query *query, const void *request)
{
	return report_make_observed(query, request, &(struct report_observer){0});
}
