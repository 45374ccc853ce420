#include "daemon/analyst/history/push.h"

#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "common/model.h"
#include "common/system.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/stats/thresholds.h"

static const char RUNNING[] = "running";

bool
push_is_awaited(RunOrigin origin)
{
	return origin == RUN_ORIGIN__BRANCH || origin == RUN_ORIGIN__MERGE_REQUEST ||
	    origin == RUN_ORIGIN__MERGE_QUEUE;
}

#define OF_WORKFLOW \
	" FROM pipelines WHERE project = ?1 AND coalesce(workflow, '') = ?2 AND parent_id = 0 AND "

/* The whole history decides, so that the answer does not depend on which part is loaded. */
static bool
never_passes(const struct period_series *series, struct query *query)
{
	int64_t project = series->project->key;
	bool ran = false;

	for (size_t i = 0; i < series->n_pipelines; i++) {
		if (ignore_passed(series->pipelines[i]))
			return false;
		ran |= series->pipelines[i]->ran;
	}
	if (!ran ||
	    query_number(query,
		query_start(query,
		    "SELECT 1" OF_WORKFLOW "result IN (?3, ?4) ORDER BY created DESC LIMIT 1",
		    "isii", project, series->workflow, (int64_t)RESULT__SUCCESS,
		    (int64_t)RESULT__BLOCKED)))
		return false;

	sqlite3_stmt *failures = query_start(query,
	    "SELECT count(*) FROM (SELECT 1" OF_WORKFLOW
	    "result IN (?3, ?4, ?5) ORDER BY created DESC LIMIT ?6)",
	    "isiiii", project, series->workflow, (int64_t)RESULT__FAILURE, (int64_t)RESULT__ERROR,
	    (int64_t)RESULT__TIMEOUT, (int64_t)PUSH_NEVER_PASSES_RUNS);

	return query_number(query, failures) >= PUSH_NEVER_PASSES_RUNS;
}

static bool
is_awaited_workflow(const struct period *period, const char *workflow)
{
	for (size_t i = 0; i < period->n_series; i++)
		if (period->series[i]->never_passes &&
		    model_same(period->series[i]->workflow, workflow))
			return false;
	return !settings_ignores(period->project.server, period->project.repo, workflow, NULL, 0);
}

void
push_read_context(struct period *period, struct query *query)
{
	for (size_t i = 0; i < period->n_series; i++)
		period->series[i]->never_passes = never_passes(period->series[i], query);

	sqlite3_stmt *row = query_start(query,
	    "SELECT sha, ref, workflow FROM pipelines INDEXED BY pipelines_active WHERE active > 0"
	    " AND project = ? AND trace_id ISNULL AND origin IN (?, ?, ?)",
	    "iiii", period->project.key, (int64_t)RUN_ORIGIN__BRANCH,
	    (int64_t)RUN_ORIGIN__MERGE_REQUEST, (int64_t)RUN_ORIGIN__MERGE_QUEUE);

	while (query_row(query, row))
		if (is_awaited_workflow(period, query_peek(row, 2)))
			period_slot(period,
			    PERIOD_KEY(RUNNING, period_intern(period, query_peek(row, 0)),
				period_intern(period, query_peek(row, 1))));
}

bool
push_may_share_request(period_name a, period_name b)
{
	return a[0] == '\0' || b[0] == '\0' || a == b;
}

/*
 * A merge request's pipeline may test the merge with its target, which is another commit. One push
 * then starts the branch's pipeline, and this one right after it. Only a newer push cancels one.
 */
static bool
is_other_half(const struct period_push *push, const struct period_pipeline *pipeline)
{
	const struct period_pipeline *first = push->pipelines[0];

	return system_of(pipeline->series->project->system)->tests_merges &&
	    push->n_pipelines == 1 && first->origin == RUN_ORIGIN__BRANCH &&
	    first->result != RESULT__CANCELLATION &&
	    pipeline->origin == RUN_ORIGIN__MERGE_REQUEST &&
	    pipeline->created - push->created <= TWINS_TOGETHER_MS;
}

static struct period_push *
new_push(struct period *period, const struct period_pipeline *pipeline)
{
	struct period_push *push = ARENA_ARRAY(&period->arena, struct period_push, 1);

	*push = (struct period_push){(uint32_t)period->n_pushes, .created = pipeline->created,
	    .replaced = INT64_MAX, .merge_request = pipeline->merge_request};
	ARENA_PUSH(&period->arena, period->pushes, period->n_pushes, push);
	return push;
}

/* `line` holds the latest push of a branch or of a merge request. */
static void
replace_latest(void **line, struct period_push *push)
{
	struct period_push *former = *line;

	if (former != NULL && push_may_share_request(former->merge_request, push->merge_request))
		former->replaced = LESSER(former->replaced, push->created);
	*line = push;
}

/* Forks may have branches of one name, and one branch may have several merge requests. */
static struct period_push *
push_of(struct period *period, const struct period_pipeline *pipeline)
{
	period_name request = pipeline->merge_request;
	void **slot = period_slot(
	    period, PERIOD_KEY("push", pipeline->sha, pipeline->ref, pipeline->on_default));
	struct period_push *push = *slot;

	if (push != NULL && !pipeline->on_default &&
	    !push_may_share_request(push->merge_request, request))
		push =
		    *(slot = period_slot(period, PERIOD_KEY("push for", pipeline->sha, request)));
	if (push != NULL && pipeline->sha[0] != '\0' &&
	    pipeline->created - PUSH_START_MS <= push->replaced)
		return push;
	if (pipeline->on_default)
		return *slot = new_push(period, pipeline);

	void **line = period_slot(
	    period, PERIOD_KEY("latest push", pipeline->ref, .number = (uint64_t)pipeline->fork));

	if (*line != NULL && is_other_half(*line, pipeline))
		return *slot = *line;
	push = *slot = new_push(period, pipeline);
	replace_latest(line, push);
	return push;
}

/* Only a workflow's last run for the push counts. */
static bool
has_passed(struct period *period, const struct period_push *push)
{
	const struct period_pipeline *first = push->pipelines[0];

	for (size_t i = 0; i < push->n_pipelines; i++) {
		const struct period_pipeline *pipeline = push->pipelines[i];
		bool good = ignore_passed(pipeline);

		for (size_t k = i + 1; k < push->n_pipelines && !good; k++)
			good = push->pipelines[k]->series == pipeline->series &&
			    push->pipelines[k]->origin == pipeline->origin;
		if (!good)
			return false;
	}
	return period_find(period, PERIOD_KEY(RUNNING, first->sha, first->ref)) == NULL;
}

void
push_gather(struct period *period)
{
	struct push_spans spans = {0};

	for (size_t i = 0; i < period->n_pipelines; i++) {
		struct period_pipeline *pipeline = period->pipelines[i];

		if (!pipeline->ran || !push_is_awaited(pipeline->origin) ||
		    pipeline->series->never_passes || ignore_covers(pipeline))
			continue;

		struct period_push *push = pipeline->push = push_of(period, pipeline);

		if (!pipeline->on_default && pipeline->merge_request[0] != '\0' &&
		    (push->n_pipelines == 0 || push->merge_request[0] == '\0')) {
			push->merge_request = pipeline->merge_request;
			replace_latest(
			    period_slot(period,
				PERIOD_KEY("latest push for", pipeline->ref, push->merge_request)),
			    push);
		}
		ARENA_PUSH(&period->arena, push->pipelines, push->n_pipelines, pipeline);
	}
	for (size_t i = 0; i < period->n_pushes; i++) {
		struct period_push *push = period->pushes[i];

		for (size_t k = 0; k < push->n_pipelines; k++)
			push_add_spans(&spans, push->pipelines[k], NULL);
		push->wait = push_wait(&spans, push);
		push->passed = has_passed(period, push);
	}
	free(spans.items);
}

uint32_t *
push_openers(struct arena *arena, const struct period *period)
{
	uint32_t *openers = ARENA_ARRAY(arena, uint32_t, period->n_pushes);
	struct lookup requests = {0};

	for (uint32_t i = 0; i < period->n_pushes; i++) {
		const struct period_pipeline *first = period->pushes[i]->pipelines[0];

		openers[i] = i;
		if (first->origin != RUN_ORIGIN__MERGE_REQUEST)
			continue;
		const struct period_push **opener = lookup_record(&requests,
		    LOOKUP_KEY(0, first->ref, first->merge_request), sizeof(struct period_push *));

		*opener = *opener != NULL ? *opener : period->pushes[i];
		openers[i] = (*opener)->index;
	}
	lookup_free(&requests);
	return openers;
}

void
push_add_span(struct push_spans *spans, double from, double length)
{
	PUSH(spans->items, spans->count, spans->capacity,
	    ((struct push_span){from, from + fmax(length, 0)}));
}

/* Each attempt that a person started begins a span, at the time when they did. */
void
push_add_spans(
    struct push_spans *spans, const struct period_pipeline *pipeline, const float *finished)
{
	int64_t zero = pipeline->push->created;
	double from = (double)(pipeline->created - zero) / 1000;
	float begun = 0, reached = 0, awaited = pipeline->n_attempts > 0 ? 0 : pipeline->wait;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		float end = finished != NULL ? finished[i] : attempt->finished;

		if (attempt->by_hand) {
			push_add_span(spans, from, awaited - begun);
			from = (double)(period_ready_at(attempt) - zero) / 1000;
			begun = reached;
		}
		reached = GREATER(reached, end);
		awaited = attempt->job->ignored ? awaited : GREATER(awaited, end);
	}
	push_add_span(spans, from, awaited - begun);
}

static int
by_start(const void *a, const void *b)
{
	return ORDER(((const struct push_span *)a)->from, ((const struct push_span *)b)->from);
}

double
push_wait(struct push_spans *spans, const struct period_push *push)
{
	double end = ((double)push->replaced - (double)push->created) / 1000, reached = 0, wait = 0;

	SORT(spans->items, spans->count, by_start);
	for (size_t i = 0; i < spans->count; i++) {
		double until = fmin(spans->items[i].until, end);

		wait += fmax(until - fmax(spans->items[i].from, reached), 0);
		reached = fmax(reached, until);
	}
	spans->count = 0;
	return wait;
}
