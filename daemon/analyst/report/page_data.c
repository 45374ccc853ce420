#include "daemon/analyst/report/page_data.h"

#include <string.h>

#include "daemon/analyst/findings/share.h"
#include "daemon/analyst/report/hour_grid.h"
#include "daemon/analyst/report/namesakes.h"
#include "daemon/analyst/report/recent_runs.h"
#include "daemon/analyst/report/report.h"

#define WEEKS 8

struct gathering {
	struct report_observer observer; /* must be first: its pointer is cast to this */
	struct arena *arena;
	const PageInquiry *asked;
	PageData *data;
	struct hour_grid grid;
	struct namesakes namesakes;
};

bool
page_data_is_valid(const void *request)
{
	const PageInquiry *asked = request;

	return (unsigned)asked->page <= PAGE_INQUIRY__PAGE__RUNNERS &&
	    report_is_valid(asked->inquiry) &&
	    (asked->page != PAGE_INQUIRY__PAGE__JOB || asked->inquiry->job != NULL);
}

static void
keep_finding(Report *report, const char *id)
{
	size_t count = 0;

	for (size_t i = 0; i < report->n_findings && count == 0; i++)
		if (strcmp(report->findings[i]->id, id) == 0)
			report->findings[count++] = report->findings[i];
	report->n_findings = count;
	report->n_rows = report->n_what_ifs = report->n_breakdowns = 0;
}

static void
list_touched(struct gathering *page)
{
	struct list findings = page->observer.findings;

	for (size_t i = 0; i < findings.count; i++) {
		if (strcmp(findings.items[i]->id, page->asked->finding) != 0)
			continue;
		struct share_jobs jobs =
		    share_list_jobs(page->arena, findings.items[i], page->asked->inquiry);

		page->data->jobs = jobs.items;
		page->data->n_jobs = jobs.count;
	}
}

static void
gather(struct report_observer *observer, const struct period *period)
{
	struct gathering *page = (struct gathering *)observer;

	if (page->asked->page == PAGE_INQUIRY__PAGE__JOB)
		namesakes_add(page->arena, &page->namesakes, period, page->asked->inquiry->job);

	if (page->asked->page == PAGE_INQUIRY__PAGE__PROJECT)
		recent_runs_add_pipelines(page->arena, page->data, period);
	else if (page->asked->page == PAGE_INQUIRY__PAGE__JOB)
		recent_runs_add_attempts(page->arena, page->data, period);
	else if (page->asked->page == PAGE_INQUIRY__PAGE__RUNNERS)
		hour_grid_count(&page->grid, period);
}

static PageData *
make(struct query *query, const PageInquiry *asked)
{
	struct arena *arena = query->arena;
	PageData *data = arena_message(arena, &page_data__descriptor);
	struct gathering page = {{gather,
				     asked->page == PAGE_INQUIRY__PAGE__FINDING ||
					 asked->page == PAGE_INQUIRY__PAGE__RUNNERS},
	    arena, asked, data};
	Report *report = report_make_observed(query, asked->inquiry, &page.observer);

	data->report = report;
	data->known = page.observer.knows_project;
	data->jobs = page.namesakes.jobs;
	data->n_jobs = page.namesakes.count;
	data->job_known = page.namesakes.is_known;
	if (asked->page == PAGE_INQUIRY__PAGE__FINDING) {
		keep_finding(report, asked->finding);
		list_touched(&page);
	}
	if (asked->page == PAGE_INQUIRY__PAGE__RUNNERS)
		for (size_t i = 0; i < LESSER(report->n_rows, WEEKS); i++)
			ARENA_PUSH(arena, data->weeks, data->n_weeks,
			    hour_grid_week(arena, &page.grid, report->rows[i]->name));
	hour_grid_free(&page.grid);
	lookup_free(&page.namesakes.lookup);
	return data;
}

void *
page_data_answer(struct query *query, const void *request)
{
	PageInquiry asked = *(const PageInquiry *)request;
	Inquiry inquiry = *asked.inquiry;
	PageData *data = make(query, &asked);

	/* The one job that is meant now has another name. */
	if (asked.page == PAGE_INQUIRY__PAGE__JOB && data->n_jobs == 1 && data->n_recent == 0) {
		inquiry.job = data->jobs[0];
		asked.inquiry = &inquiry;
		data = make(query, &asked);
	}
	return data;
}
