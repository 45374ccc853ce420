#include "daemon/analyst/serve/gauge.h"

#include <string.h>

#include "common/base.h"
#include "common/metric.h"
#include "common/view/words.h"
#include "daemon/analyst/history/lookup.h"

#define FINDINGS_MAX 500

static Series *
add_series(struct arena *arena, Tally *tally, enum metric_id family, char **labels)
{
	Series *series = arena_message(arena, &series__descriptor);

	series->family = family;
	series->n_labels = metric_n_labels(&metric_table[family]);
	series->labels = arena_copy(arena, labels, series->n_labels * sizeof(char *));
	ARENA_PUSH(arena, tally->series, tally->n_series, series);
	return series;
}

static void
add_jobs(struct arena *arena, Tally *tally, const Live *live)
{
	struct lookup groups = {0};

	for (size_t i = 0; i < live->n_jobs; i++) {
		const LiveJob *job = live->jobs[i];
		char *labels[] = {job->server, job->repo, job->runner_class,
		    job->running ? "running" : "queued", job->late ? "true" : "false"};

		if (job->held_by[0] != '\0')
			continue;
		Series **series = lookup_record(
		    &groups, (struct table_key){0, labels, COUNT(labels)}, sizeof(Series *));

		if (*series == NULL)
			*series = add_series(arena, tally, METRIC_JOBS_ACTIVE, labels);
		(*series)->value++;
	}
	lookup_free(&groups);
}

static int
by_wait(const void *a, const void *b)
{
	const Finding *x = *(Finding *const *)a, *y = *(Finding *const *)b;

	return x->wait != y->wait ? ORDER(y->wait, x->wait) : strcmp(x->id, y->id);
}

Tally *
gauge_make(struct query *query, const Live *live)
{
	struct arena *arena = query->arena;
	Tally *tally = arena_message(arena, &tally__descriptor);
	sqlite3_stmt *row =
	    query_start(query, "SELECT gauge FROM findings WHERE gauge NOTNULL", "");
	Finding **findings = NULL;
	size_t count = 0;

	add_jobs(arena, tally, live);
	while (query_row(query, row)) {
		Finding *finding = query_unpack(arena, row, 0, &finding__descriptor);

		if (finding != NULL)
			ARENA_PUSH(arena, findings, count, finding);
	}
	SORT(findings, count, by_wait);
	for (size_t i = 0; i < LESSER(count, FINDINGS_MAX); i++) {
		const Finding *finding = findings[i];
		char *labels[] = {finding->server, finding->repo, finding->job,
		    (char *)words_cause(finding), finding->id};

		add_series(arena, tally, METRIC_FINDING_WAIT, labels)->value = finding->wait;
		add_series(arena, tally, METRIC_FINDING_START, labels)->value =
		    (double)finding->time / 1000;
	}
	return tally;
}
