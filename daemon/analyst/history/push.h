/*
 * A push is one commit on one branch or merge request, with every pipeline that it started there.
 * Its wait is the time in which at least one of those was unfinished, less the time in which only a
 * person was waited for. Off a long-lived branch it ends early when a newer push replaces it.
 */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"

/* Whether people wait for what this origin starts. */
bool push_is_awaited(RunOrigin);

/* Whether two numbers may be of one merge request. A pipeline need not name its own. */
bool push_may_share_request(period_name, period_name);

/*
 * Reads what the loaded pipelines do not show: what has ever passed, and what still runs. The
 * ignored jobs must be marked.
 */
void push_read_context(struct period *, struct query *);
/* Makes the period's pushes. Its jobs must have their attempts. */
void push_gather(struct period *);
/* By each push's index, that of its merge request's first push; or, without one, its own. */
uint32_t *push_openers(struct arena *, const struct period *);

/* The times in which pipelines were unfinished. Zeroed, it is empty. Free `items` in the end. */
struct push_spans {
	struct push_span {
		double from, until; /* seconds after the push */
	} * items;
	size_t count, capacity;
};

/* A length that is negative or NaN counts as 0. */
void push_add_span(struct push_spans *, double from, double length);
/* `finished` gives other ends to the pipeline's attempts, on its own clock; or it is NULL. */
void push_add_spans(struct push_spans *, const struct period_pipeline *, const float *finished);
/* The wait that the spans of all its pipelines make. It sorts them, and sets `count` to 0. */
double push_wait(struct push_spans *, const struct period_push *);
