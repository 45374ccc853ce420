#include "daemon/analyst/live/estimate.h"

#include <math.h>
#include <string.h>

#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/history/usual.h"
#include "daemon/analyst/stats/thresholds.h"

/* An unfinished attempt of the period, by its root and its id. */
struct known_attempt {
	struct table_entry entry;
	const struct period_attempt *attempt;
	const struct usual_basis *basis;
};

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

static void
estimate_pipeline(
    struct arena *arena, const struct estimate_pipeline *open, const struct table *known)
{
	LivePipeline *shown = open->shown;
	const struct known_attempt *root =
	    table_find(known, (struct table_key){(uint64_t)open->root});
	double started = NAN, finished = NAN; /* of a child */

	for (size_t i = 0; i < open->n_jobs; i++) {
		const struct known_attempt *found = table_find(
		    known, (struct table_key){(uint64_t)open->root, &open->jobs[i]->id, 1});

		if (found == NULL)
			continue;
		struct usual_job usual = usual_of(found->basis, found->attempt->job);

		/* GitLab names no runner until one has taken the job. */
		if (!open->jobs[i]->running && usual.n_passes > 0 &&
		    strcmp(open->jobs[i]->runner_class, "none") == 0)
			open->jobs[i]->runner_class = arena_strdup(arena, usual_class(&usual));
		/* Children whose triggers are unknown are told apart only by their jobs. */
		if (open->child && !open->trigger_known) {
			started = fmin(started, usual.started);
			finished = fmax(finished, usual.finished);
		} else if (open->child && i == 0) {
			usual_child(found->basis, found->attempt->job->place, &started, &finished);
		}
		estimate_job(shown, open->jobs[i], &usual,
		    open->child ? finished - usual.finished : usual.tail);
	}
	if (open->child)
		shown->usual_seconds = finished - started;
	else if (root != NULL)
		shown->usual_seconds = usual_wait(root->basis).median;
	if (shown->late || shown->held > 0)
		shown->remaining_seconds = NAN;
	else if (isnan(shown->remaining_seconds) && shown->usual_seconds > shown->seconds)
		shown->remaining_seconds = shown->usual_seconds - shown->seconds;
}

/* The pipeline itself goes under its key alone. */
static void
index_root(struct arena *arena, struct table *known, const struct usual_basis *basis)
{
	const struct period_pipeline *pipeline = basis->pipeline;
	struct known_attempt *all =
	    ARENA_ARRAY(arena, struct known_attempt, pipeline->n_attempts + 1);

	for (uint32_t i = 0; i <= pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = i > 0 ? &pipeline->attempts[i - 1] : NULL;
		struct table_key key = {
		    (uint64_t)pipeline->key, i > 0 ? (char *const *)&attempt->id : NULL, i > 0};

		all[i] = (struct known_attempt){{.key = key}, attempt, basis};
		if (table_find(known, key) == NULL)
			table_add(known, &all[i].entry);
	}
}

/* They are in the order of their roots. */
static void
estimate_workflow(struct query *outer, const struct estimate_pipeline *open, size_t count,
    int64_t now, int64_t timeout)
{
	struct arena arena = {0};
	struct query query = {&arena, outer->db, outer->code};
	struct choices choices = {&query, .times_only = true};
	struct table known = {0};
	struct period period;
	struct usual_history history = {0};

	for (size_t i = 0; i < count; i++)
		choose_subject(&choices, open[i].root, now, timeout);
	choose_load(&choices, &period);
	outer->code = query.code;
	if (period.n_series > 0)
		history = usual_history(&arena, period.series[0]);
	for (size_t p = 0; query.code == SQLITE_OK && p < period.n_pipelines; p++) {
		size_t at;

		BISECT(at, count, open[at].root >= period.pipelines[p]->key);
		if (at == count || open[at].root != period.pipelines[p]->key)
			continue;
		struct usual_basis basis = usual_basis(&history, period.pipelines[p]);

		index_root(&arena, &known, arena_copy(&arena, &basis, sizeof(basis)));
	}
	for (size_t i = 0; i < count; i++)
		estimate_pipeline(outer->arena, &open[i], &known);
	table_free(&known);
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
	for (size_t i = 0; i < count; i++) {
		open[i].root = open[i].child ? choose_root(query, open[i].key) : open[i].key;
		open[i].workflow = choose_workflow(query, open[i].root);
		/* One whose parent is unknown counts as a root. */
		open[i].child = open[i].root != open[i].key;
	}
	SORT(open, count, by_workflow_and_root);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && workflow_order(&open[first], &open[end]) == 0)
			end++;
		estimate_workflow(query, open + first, end - first, now, timeout);
	}
}
