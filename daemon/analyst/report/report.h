/* The report, from the ledger's history and the list of findings. */
#pragma once

#include "common/wire.h"
#include "daemon/analyst/findings/list.h"
#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"
#include "proto/report.pb-c.h"

#define REPORT_LIMIT_MAX WIRE_ROWS_MAX

/* Sees each piece of history that the report is made from. */
struct report_observer {
	void (*see)(struct report_observer *, const struct period *);
	bool wants_no_advice; /* so no comparison, what-if, waste or merge queue */
	bool knows_project; /* one that was asked for has pipelines, if only outside the period */
	struct list findings; /* unfiltered, unlike the report's */
};

/*
 * The report lives in the query's arena, and until the list of findings is next refreshed. The
 * query fails with SQLITE_TOOBIG if it would cover too many runs.
 */
Report *report_make_observed(struct query *, const Inquiry *, struct report_observer *);

/* The handlers of a struct question, for an Inquiry and a Report. */
bool report_is_valid(const void *request);
void *report_answer(struct query *, const void *request);
