/* Checks that another process's answer is safe to show. */
#include "common/cause.h"
#include "common/view/bill_view.h"
#include "common/view/capacity_view.h"
#include "common/view/view.h"
#include "common/view/waste_view.h"

static bool
is_whole(const Row *row)
{
	return row != NULL && row->queue != NULL && row->duration != NULL && row->cache != NULL &&
	    row->retries != NULL;
}

bool
view_can_show_comparison(const Comparison *comparison)
{
	bool sound = comparison->before != NULL && comparison->after != NULL &&
	    (unsigned)comparison->verdict <= COMPARISON__VERDICT__WORSE;

	for (size_t i = 0; i < comparison->n_parts; i++)
		sound &= (unsigned)comparison->parts[i]->kind <= COMPARISON__KIND__OTHER;
	for (size_t i = 0; i < comparison->n_jobs; i++)
		sound &= (unsigned)comparison->jobs[i]->duration <= COMPARISON__VERDICT__WORSE &&
		    (unsigned)comparison->jobs[i]->flakes <= COMPARISON__VERDICT__WORSE;
	return sound;
}

bool
view_can_show(const Report *report)
{
	bool sound = report->pipelines == 0 ||
	    (is_whole(report->total) && report->pipeline_duration != NULL);

	for (size_t i = 0; i < report->n_rows; i++)
		sound &= is_whole(report->rows[i]);
	for (size_t i = 0; i < report->n_findings; i++) {
		const Finding *finding = report->findings[i];

		sound &= (unsigned)finding->kind <= FINDING__KIND__RECURRING &&
		    (unsigned)finding->subject <= FINDING__SUBJECT__RETRIES &&
		    (unsigned)finding->origin < COUNT(view_origins) && finding->cause < CAUSE_COUNT;
		for (size_t k = 0; k < finding->n_evidence; k++)
			sound &= (unsigned)finding->evidence[k]->unit <= EVIDENCE__UNIT__COUNT;
	}
	for (size_t i = 0; i < report->n_what_ifs; i++)
		sound &= (unsigned)report->what_ifs[i]->action <= WHAT_IF__ACTION__REBALANCE;
	return sound && report->pipelines >= 0 && bill_view_can_show(report) &&
	    waste_view_can_show(report) && capacity_view_can_show(report) &&
	    (report->comparison == NULL || view_can_show_comparison(report->comparison));
}
