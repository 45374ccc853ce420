#include "daemon/analyst/capacity/workload.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "daemon/analyst/causes/runners/outage.h"
#include "daemon/analyst/history/load.h"

struct usual_job {
	period_name runner_class; /* on which it last ran */
	float seconds, passes; /* the mean duration of its passes, and their number */
};

/* The state for reading one project. */
struct reading {
	struct workload *workload;
	period_name runner_class;
	struct usual_job *jobs;
	uint32_t *pushes; /* one more than each one's index in the workload; 0 until it has one */
};

bool
workload_is_hosted(const char *runner)
{
	return text_after(runner, "GitHub Actions ") != NULL ||
	    strstr(runner, "runners-manager") != NULL;
}

static struct usual_job
usual_of_job(const struct period_job *job)
{
	struct usual_job usual = {0};

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];

		if (!outage_got_runner(attempt))
			continue;
		usual.runner_class = attempt->runner_class;
		if (attempt->result == RESULT__SUCCESS)
			usual.seconds += (period_ran(attempt) - usual.seconds) / ++usual.passes;
	}
	return usual;
}

/* An attempt that was canceled in the queue would have taken a runner, had there been more. */
static bool
is_in_pool(const struct reading *reading, const struct period_attempt *attempt)
{
	if (attempt->trigger)
		return false;
	if (outage_got_runner(attempt))
		return attempt->runner_class == reading->runner_class;
	return attempt->queue_known && attempt->result == RESULT__CANCELLATION &&
	    !outage_dropped(attempt) &&
	    reading->jobs[attempt->job->index].runner_class == reading->runner_class;
}

static uint32_t
push_index(struct reading *reading, const struct period_push *push)
{
	struct workload *workload = reading->workload;

	if (push == NULL)
		return PERIOD_NONE;
	if (reading->pushes[push->index] == 0) {
		ARENA_PUSH(&workload->arena, workload->pushes, workload->n_pushes,
		    ((struct workload_push){push->wait, 0, (double)push->replaced / 1000}));
		reading->pushes[push->index] = (uint32_t)workload->n_pushes;
	}
	return reading->pushes[push->index] - 1;
}

static struct task
task_of(struct reading *reading, const struct period_attempt *attempt)
{
	RunOrigin origin = attempt->pipeline->origin;
	double finished = (double)attempt->finished_at / 1000,
	       started = finished - fmaxf(period_ran(attempt), 0);
	struct task task = {started - fmaxf(period_queued(attempt), 0), started, finished, INFINITY,
	    .project = reading->workload->n_projects, .in_pool = is_in_pool(reading, attempt),
	    .automated = origin == RUN_ORIGIN__BOT || origin == RUN_ORIGIN__SCHEDULE};

	task.ran = task.in_pool && outage_got_runner(attempt);
	task.counts = task.in_pool && attempt->queue_known;
	task.seconds = (float)(finished - (task.in_pool ? started : task.ready));
	if (task.ran && attempt->runner[0] != '\0') {
		task.runner = lookup_record(&reading->workload->runners,
		    LOOKUP_KEY(0, attempt->runner), sizeof(*task.runner));
		reading->workload->hosted |= workload_is_hosted(attempt->runner);
	}
	if (task.in_pool && (attempt->superseded || !task.ran)) {
		task.deadline = finished;
		task.seconds = fmaxf(task.seconds, reading->jobs[attempt->job->index].seconds);
	}
	task.push = push_index(reading, attempt->job->ignored ? NULL : attempt->pipeline->push);
	return task;
}

static void
add_pipeline(struct reading *reading, const struct period_pipeline *pipeline)
{
	struct workload *workload = reading->workload;
	uint32_t first = (uint32_t)workload->n_tasks;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];
		struct task task = task_of(reading, attempt);
		double needs_ended = 0;

		for (uint32_t k = 0; k < attempt->n_waits_for; k++) {
			struct task *needed = &workload->tasks[first + attempt->waits_for[k]];

			needs_ended = fmax(needs_ended, needed->finished);
			ARENA_PUSH(
			    &workload->arena, needed->followers, needed->n_followers, first + i);
		}
		/*
		 * Otherwise its unknown queue time would count as a gap that more runners cannot
		 * shorten.
		 */
		if (task.ran && !attempt->queue_known && !attempt->by_hand)
			task.ready =
			    fmin(task.ready, fmax(needs_ended, (double)pipeline->created / 1000));
		task.n_needs = attempt->n_waits_for;
		task.gap = task.n_needs > 0 ? (float)fmax(task.ready - needs_ended, 0) : 0;
		if (task.push != PERIOD_NONE)
			workload->pushes[task.push].ended =
			    fmax(workload->pushes[task.push].ended, task.finished);
		ARENA_PUSH(&workload->arena, workload->tasks, workload->n_tasks, task);
	}
}

static bool
uses_pool(const struct reading *reading, const struct period_pipeline *pipeline)
{
	for (uint32_t i = 0; i < pipeline->n_attempts; i++)
		if (is_in_pool(reading, &pipeline->attempts[i]))
			return true;
	return false;
}

/* A push's other pipelines are added too, since one of them may be what its author waited for. */
static void
add_project(struct workload *workload, struct period *period)
{
	struct reading reading = {workload, period_intern(period, workload->runner_class),
	    ARENA_ARRAY(&period->arena, struct usual_job, period->n_jobs),
	    ARENA_ARRAY(&period->arena, uint32_t, period->n_pushes)};

	for (size_t i = 0; i < period->n_jobs; i++)
		reading.jobs[i] = usual_of_job(period->jobs[i]);
	for (size_t i = 0; i < period->n_pipelines; i++)
		if (uses_pool(&reading, period->pipelines[i]))
			push_index(&reading, period->pipelines[i]->push);
	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		if (pipeline->push != NULL ? reading.pushes[pipeline->push->index] != 0
					   : uses_pool(&reading, pipeline))
			add_pipeline(&reading, pipeline);
	}
	workload->n_projects++;
}

void
workload_add(struct workload *workload, struct query *query, int64_t project)
{
	struct period period;

	load_project(&period, query, project, workload->since, workload->until);
	if (query->code == SQLITE_OK && period.n_pipelines > 0)
		add_project(workload, &period);
	workload->since = GREATER(workload->since, period.older);
	period_free(&period);
}

void
workload_free(struct workload *workload)
{
	lookup_free(&workload->runners);
	arena_free(&workload->arena);
}
