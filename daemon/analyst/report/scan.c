#include "daemon/analyst/report/scan.h"

#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/load.h"
#include "daemon/analyst/report/critical_path.h"

/* A piece reaches this far into its neighbours, so that no push is cut in two. */
#define OVERLAP_MS MS_PER_DAY

static const char **
latest_name(struct scan *scan, const struct period_job *job, const char *name)
{
	return lookup_record(&scan->renames,
	    LOOKUP_KEY(0, job->family->series->workflow, job->place, name), sizeof(char *));
}

/* A job is listed under the name that it has in the newest piece. */
static void
follow_renames(struct scan *scan)
{
	struct period *period = &scan->period;

	for (size_t i = 0; i < period->n_jobs; i++) {
		struct period_job *job = period->jobs[i];
		const char *latest = *latest_name(scan, job, job->name);

		if (latest == NULL)
			continue;
		job->name = period_intern(period, latest);
		if (job->family->n_jobs == 1)
			job->family->name = job->name;
	}
	for (size_t i = 0; i < period->n_jobs; i++) {
		const struct period_job *job = period->jobs[i];

		if (job->first_name != job->name)
			*latest_name(scan, job, job->first_name) =
			    arena_strdup(&scan->renames.arena, job->name);
	}
}

static void
select_runs(struct scan *scan, int64_t from)
{
	for (size_t i = 0; i < scan->period.n_jobs; i++) {
		struct period_job *job = scan->period.jobs[i];

		job->selected =
		    filter_passes_name(scan->inquiry, job->place, job->name, job->family->name);
		job->family->selected |= job->selected;
	}
	/* Going back in time, a push's first pipeline has the last say. */
	for (size_t i = scan->period.n_pipelines; i-- > 0;) {
		struct period_pipeline *pipeline = scan->period.pipelines[i];
		RunKind kind = filter_kind_of(pipeline);

		if (!filter_passes_run(scan->inquiry, &kind, pipeline->created))
			continue;
		pipeline->selected = pipeline->created >= from && pipeline->created <= scan->until;
		if (pipeline->push != NULL)
			pipeline->push->selected = pipeline->selected ? pipeline : NULL;
	}
}

bool
scan_next(struct scan *scan)
{
	struct period *period = &scan->period;
	int64_t from = scan->inquiry->since;

	period_free(period);
	if (scan->is_last || scan->query->code != SQLITE_OK) {
		lookup_free(&scan->renames);
		return false;
	}
	if (!scan->begun) {
		scan->until = scan->inquiry->until != 0 ? scan->inquiry->until : INT64_MAX;
		scan->overlap = LOAD_CONTEXT_MS;
		scan->begun = true;
	}
	load_project(period, scan->query, scan->project,
	    GREATER(from, LOAD_CONTEXT_MS) - LOAD_CONTEXT_MS,
	    LESSER(scan->until, INT64_MAX - scan->overlap) + scan->overlap);
	if (scan->query->code != SQLITE_OK) {
		period_free(period);
		lookup_free(&scan->renames);
		return false;
	}
	if (period->older != 0) {
		int64_t newest = LESSER(scan->until, period->times[period->n_pipelines - 1]);

		scan->overlap = LESSER(GREATER(newest - period->older, 0) / 8, OVERLAP_MS);
		from = GREATER(from, period->older + 1 + scan->overlap);
	}
	follow_renames(scan);
	select_runs(scan, from);
	critical_path_mark(period);
	scan->is_last = from == scan->inquiry->since;
	scan->until = LESSER(scan->until, from - !scan->is_last);
	return true;
}
