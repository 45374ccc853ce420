#include "daemon/analyst/report/recent_runs.h"

#include <math.h>

#include "common/model.h"
#include "common/system.h"
#include "daemon/analyst/history/links.h"

#define RECENT 15
#define SPREAD 150

static const char *
result_words(Result result)
{
	if (result == RESULT__CANCELLATION)
		return "canceled";
	if (result == RESULT__SKIP)
		return "skipped";
	return result == RESULT__NONE ? "" : model_result_name(result);
}

static PageRun *
run_of(struct arena *arena, const struct period_pipeline *pipeline, const char *name, Result result)
{
	PageRun *run = arena_message(arena, &page_run__descriptor);
	const struct period_series *series = pipeline->series;

	run->server = arena_strdup(arena, pipeline->series->project->server);
	run->repo = arena_strdup(arena, pipeline->series->project->repo);
	run->pipeline = arena_strdup(arena, pipeline->id);
	run->number = system_pipeline_number(arena, pipeline->id, pipeline->url);
	run->ref = arena_strdup(arena, pipeline->ref);
	run->sha = arena_strdup(arena, pipeline->sha);
	run->commit_url = links_to_commit(arena, pipeline);
	run->name = arena_printf(arena, "%s%s%s", series->workflow,
	    series->workflow[0] != '\0' && name[0] != '\0' ? ": " : "", name);
	run->result = (char *)result_words(result);
	run->failed = model_result_failed(result);
	run->created = pipeline->created;
	run->seconds = pipeline->ran ? pipeline->duration : NAN;
	run->queue = NAN;
	return run;
}

PageRun *
recent_runs_attempt(struct arena *arena, const struct period_attempt *attempt)
{
	PageRun *run = run_of(arena, attempt->pipeline, attempt->job->name, attempt->result);

	run->reason = arena_strdup(arena, attempt->failure_reason);
	run->seconds = attempt->ran ? period_ran(attempt) : NAN;
	run->queue = attempt->queue_known ? period_queued(attempt) : NAN;
	return run;
}

void
recent_runs_add_pipelines(struct arena *arena, PageData *data, const struct period *period)
{
	for (size_t i = period->n_pipelines; i-- > 0 && data->n_recent < RECENT;) {
		const struct period_pipeline *each = period->pipelines[i];

		if (each->selected)
			ARENA_PUSH(arena, data->recent, data->n_recent,
			    run_of(arena, each, each->title, each->result));
	}
}

void
recent_runs_add_attempts(struct arena *arena, PageData *data, const struct period *period)
{
	struct arena scratch = {0};
	const struct period_attempt **all = NULL;
	size_t count = 0, n_newer = data->n_spread;

	for (size_t i = period->n_pipelines; i-- > 0;) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		for (size_t k = pipeline->n_attempts; pipeline->selected && k-- > 0;)
			if (pipeline->attempts[k].job->selected)
				ARENA_PUSH(&scratch, all, count, &pipeline->attempts[k]);
	}
	for (size_t i = 0; i < count; i++) {
		if (data->n_recent < RECENT)
			ARENA_PUSH(arena, data->recent, data->n_recent,
			    recent_runs_attempt(arena, all[i]));
		if (model_result_failed(all[i]->result) && data->n_failures < RECENT)
			ARENA_PUSH(arena, data->failures, data->n_failures,
			    recent_runs_attempt(arena, all[i]));
		if (i * SPREAD / count >= data->n_spread - n_newer)
			ARENA_PUSH(arena, data->spread, data->n_spread,
			    recent_runs_attempt(arena, all[i]));
	}
	arena_free(&scratch);
}
