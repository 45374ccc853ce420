/* Compares the pushes after a point with those before it, over one project or several. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"
#include "daemon/analyst/stats/sample.h"
#include "proto/report.pb-c.h"

struct compare {
	struct query *query;
	Inquiry filter;
	bool lists_jobs;
	Comparison *result;
	struct samples waits[2];
	struct compare_project *projects;
	size_t n_projects;
};

/* Only the filter's selection of runs is used, and not its period. */
struct compare compare_begin(struct query *, const Inquiry *filter, int64_t at, int64_t window);
/* False, with nothing added, if the period was cut short of the windows. */
bool compare_add_period(struct compare *, const struct period *);
/* The same for a project of any size, which it loads. */
void compare_add_project(struct compare *, int64_t project);
Comparison *compare_finish(struct compare *);

/* The handlers of a struct question, for a CompareInquiry and a Comparison. */
bool compare_is_valid(const void *request);
void *compare_answer(struct query *, const void *request);
