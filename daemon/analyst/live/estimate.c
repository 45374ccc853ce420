#include "daemon/analyst/live/estimate.h"

#include <math.h>
#include <string.h>

#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/history/usual.h"
#include "daemon/analyst/stats/thresholds.h"

static bool
runs_late(struct usual usual, double seconds)
{
	bool beyond_noise = seconds > LATE_RUN_FACTOR * usual.median + LATE_RUN_MARGIN_SECONDS &&
	    seconds > LATE_RUN_P90_FACTOR * usual.p90;
	bool extreme =
	    seconds > LATE_EXTREME_FACTOR * usual.median && seconds > LATE_EXTREME_LEAST_SECONDS;

	return usual.runs >= USUAL_RUNS_LEAST && (beyond_noise || extreme);
}

static bool
queues_late(struct usual usual, double seconds)
{
	return seconds > USUAL_LONG_QUEUE_SECONDS &&
	    (usual.runs == 0 || seconds > LATE_QUEUE_P90_FACTOR * usual.p90);
}

/* The class that took most of the job's passes, if one took more than half; else a recent one. */
static const char *
usual_class(const struct usual_job *usual)
{
	period_name leader = NULL;
	size_t lead = 0;

	for (size_t i = usual->n_passes; i-- > 0;) {
		if (lead == 0)
			leader = usual->passes[i]->runner_class;
		lead = usual->passes[i]->runner_class == leader ? lead + 1 : lead - 1;
	}
	return leader;
}

/* `tail` is what usually follows the job. */
static void
estimate_job(LivePipeline *pipeline, LiveJob *job, const struct usual_job *usual, double tail)
{
	struct usual state = job->running ? usual->run : usual->queue;
	double left = fmax(state.median - job->seconds, 0) + (job->running ? 0 : usual->run.median);

	job->usual_seconds = state.median;
	job->shortest_seconds = state.shortest;
	job->longest_seconds = state.longest;
	job->late =
	    job->running ? runs_late(state, job->seconds) : queues_late(state, job->seconds);
	pipeline->late |= job->late;
	pipeline->remaining_seconds = fmax(pipeline->remaining_seconds, left + tail);
}

/* `attempts` has those of its root, by their ids. */
static void
estimate_pipeline(struct arena *arena, const struct estimate_pipeline *open,
    const struct usual_basis *basis, const struct lookup *attempts)
{
	LivePipeline *shown = open->shown;
	bool is_child = open->root != open->key;
	double started = NAN, finished = NAN; /* of a child */

	for (size_t i = 0; i < open->n_jobs; i++) {
		LiveJob *job = open->jobs[i];
		const struct period_attempt **found = lookup_find(attempts, LOOKUP_KEY(0, job->id));

		if (found == NULL)
			continue;
		const struct period_attempt *attempt = *found;
		struct usual_job usual = usual_of(basis, attempt->job);

		/*
		 * As in the usual times, waiting for another job does not count as waiting for a
		 * runner.
		 */
		if (!job->running && attempt->hidden_need)
			job->seconds = period_queued(attempt);
		/* GitLab names no runner until one has taken the job. */
		if (!job->running && usual.n_passes > 0 && strcmp(job->runner_class, "none") == 0)
			job->runner_class = arena_strdup(arena, usual_class(&usual));
		/* Children whose triggers are unknown differ only in their jobs. */
		if (is_child && !open->trigger_known) {
			started = fmin(started, usual.started);
			finished = fmax(finished, usual.finished);
		} else if (is_child && i == 0) {
			usual_child(basis, attempt->job->place, &started, &finished);
		}
		estimate_job(shown, job, &usual, is_child ? finished - usual.finished : usual.tail);
	}
	shown->usual_seconds = is_child ? finished - started : usual_wait(basis).median;
	if (shown->late || shown->held > 0)
		shown->remaining_seconds = NAN;
	else if (isnan(shown->remaining_seconds) && shown->usual_seconds > shown->seconds)
		shown->remaining_seconds = shown->usual_seconds - shown->seconds;
}

/* They are in the order of their roots. */
static void
estimate_workflow(struct query *outer, const struct estimate_pipeline *open, size_t count,
    int64_t now, int64_t timeout)
{
	struct arena arena = {0};
	struct query query = {&arena, outer->db, outer->code};
	struct choices choices = {&query, .times_only = true};
	struct period period;
	struct usual_history history = {0};

	for (size_t i = 0; i < count; i++)
		choose_subject(&choices, open[i].root, now, timeout);
	choose_load(&choices, &period);
	outer->code = query.code;
	if (period.n_series > 0)
		history = usual_history(&arena, period.series[0]);
	for (size_t p = 0; query.code == SQLITE_OK && p < period.n_pipelines; p++) {
		const struct period_pipeline *root = period.pipelines[p];
		struct lookup attempts = {0};
		size_t at;

		BISECT(at, count, open[at].root >= root->key);
		if (at == count || open[at].root != root->key)
			continue;
		struct usual_basis basis = usual_basis(&history, root);

		for (uint32_t i = 0; i < root->n_attempts; i++)
			*(void **)lookup_record(&attempts, LOOKUP_KEY(0, root->attempts[i].id),
			    sizeof(void *)) = &root->attempts[i];
		for (; at < count && open[at].root == root->key; at++)
			estimate_pipeline(outer->arena, &open[at], &basis, &attempts);
		lookup_free(&attempts);
	}
	period_free(&period);
	arena_free(&arena);
}

static int
workflow_order(const struct estimate_pipeline *a, const struct estimate_pipeline *b)
{
	return a->project != b->project ? ORDER(a->project, b->project)
					: strcmp(a->workflow, b->workflow);
}

static int
by_workflow_and_root(const void *a, const void *b)
{
	const struct estimate_pipeline *x = a, *y = b;
	int order = workflow_order(x, y);

	return order != 0 ? order : ORDER(x->root, y->root);
}

void
estimate_all(
    struct query *query, struct estimate_pipeline *open, size_t count, int64_t now, int64_t timeout)
{
	SORT(open, count, by_workflow_and_root);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && workflow_order(&open[first], &open[end]) == 0)
			end++;
		estimate_workflow(query, open + first, end - first, now, timeout);
	}
}
