#include "daemon/analyst/live/beside_usual.h"

#include <math.h>

#include "common/model.h"
#include "common/system.h"
#include "daemon/analyst/history/links.h"
#include "daemon/analyst/live/failures.h"
#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

struct usual_step {
	double seconds, missed;
};

static float
missed_share(const struct period_step *step)
{
	return (float)step->misses / (float)GREATER(step->hits + step->misses, 1);
}

static struct usual_step
usual_step_of(const struct usual_job *usual, const struct period_step *step)
{
	float seconds[USUAL_RUNS_MAX], missed[USUAL_RUNS_MAX];
	size_t timed = 0, count = 0;

	for (size_t i = 0; i < usual->n_passes; i++) {
		const struct period_attempt *pass = usual->passes[i];

		for (uint32_t k = 0; k < pass->n_steps; k++) {
			const struct period_step *same = &pass->steps[k];

			if (same->name != step->name || same->is_cache != step->is_cache)
				continue;
			if (same->seconds >= 0)
				seconds[timed++] = same->seconds;
			missed[count++] = missed_share(same);
			break;
		}
	}
	return (struct usual_step){
	    sample_quantile(seconds, timed, 0.5), sample_quantile(missed, count, 0.5)};
}

void
beside_usual_steps(struct arena *arena, struct delay *slower, const struct usual_job *usual_job)
{
	double most = BESIDE_USUAL_STEP_SHARE * slower->seconds;

	for (uint32_t i = 0; i < slower->last->n_steps; i++) {
		const struct period_step *step = &slower->last->steps[i];
		struct usual_step usual = usual_step_of(usual_job, step);
		ShownStep *shown = arena_message(arena, &shown_step__descriptor);

		shown->name = arena_strdup(arena, step->name);
		shown->cache = step->is_cache;
		shown->seconds = step->seconds >= 0 ? step->seconds : NAN;
		shown->usual_seconds = usual.seconds;
		shown->hits = step->hits;
		shown->misses = step->misses;
		ARENA_PUSH(arena, slower->job->steps, slower->job->n_steps, shown);

		double more = shown->seconds - fmax(usual.seconds, 0);

		if (step->is_cache &&
		    missed_share(step) > usual.missed + BESIDE_USUAL_MISSED_SHARE) {
			slower->cause = DELAY_CACHE_MISS;
			slower->detail = shown->name;
		} else if (!step->is_cache && more > most) {
			slower->step = shown->name;
			most = more;
		}
	}
	if (slower->cause != DELAY_CACHE_MISS && slower->step != NULL) {
		slower->cause = DELAY_SLOWER_STEP;
		slower->detail = slower->step;
	}
}

static void
list_attempts(struct arena *arena, ShownJob *job, const struct period_attempt *attempt)
{
	const struct period_series *series = attempt->pipeline->series;
	const char *url = links_to_pipeline(arena, attempt->pipeline);

	for (;; attempt = &attempt->pipeline->attempts[attempt->next]) {
		ShownAttempt *shown = arena_message(arena, &shown_attempt__descriptor);

		shown->ready = attempt->ready;
		shown->started = attempt->started;
		shown->finished = attempt->finished;
		shown->result = attempt->result != RESULT__NONE
		    ? (char *)model_result_name(attempt->result)
		    : attempt->ran ? "running"
				   : "queued";
		shown->failed = model_result_failed(attempt->result);
		shown->url = (char *)system_job_page(arena, series->project->system,
		    series->project->url, url, attempt->trigger ? "" : attempt->id);
		job->critical |= attempt->critical;
		ARENA_PUSH(arena, job->attempts, job->n_attempts, shown);
		if (attempt->next == PERIOD_NONE)
			return;
	}
}

static void
add_delay(struct arena *arena, struct delays *delays, struct delay delay)
{
	if (delay.seconds > 0)
		ARENA_PUSH(arena, delays->items, delays->count, delay);
}

/* From the end of what it waited for, until its job was first queued. */
static float
pause_before(const struct period_attempt *attempt)
{
	const struct period_attempt *first = period_first_try(attempt),
				    *blocker = period_blocker(first);

	return first->ready - (blocker != NULL ? blocker->finished : 0);
}

/* A gap that leaves the job on time may only be a job whose events are missing. NaN if unknown. */
static double
added_pause(const struct period_attempt *first, const struct usual_job *usual)
{
	float pauses[USUAL_RUNS_MAX];

	if (usual->n_passes == 0)
		return NAN;
	for (size_t i = 0; i < usual->n_passes; i++)
		pauses[i] = pause_before(usual->passes[i]);
	return fmin(pause_before(first) - sample_quantile(pauses, usual->n_passes, 0.5),
	    first->ready - (usual->started - fmax(usual->queue.median, 0)));
}

static void
add_job(struct failed_tests *tests, Shown *shown, struct delays *delays,
    const struct usual_basis *basis, const struct period_attempt *first)
{
	struct arena *arena = tests->query->arena;
	ShownJob *job = arena_message(arena, &shown_job__descriptor);
	const struct period_attempt *last = period_last_try(first);
	struct usual_job usual = usual_of(basis, first->job);

	job->job = arena_strdup(arena, period_label(arena, first->job->place, first->name));
	job->pipeline = (uint32_t)shown->n_pipelines - 1;
	job->id = arena_strdup(arena, last->id);
	job->child = arena_strdup(arena, first->job->place);
	job->name = arena_strdup(arena, first->name);
	job->family = arena_strdup(arena, first->job->family->name);
	job->seconds = period_ran(last);
	job->usual_seconds = usual.run.median;
	job->queued_seconds = last->queue_known ? period_queued(last) : NAN;
	job->usual_queued_seconds = usual.queue.median;
	job->usual_started = usual.started;
	list_attempts(arena, job, first);
	ARENA_PUSH(arena, shown->jobs, shown->n_jobs, job);
	failures_add(tests, shown, last);

	struct delay slower = {DELAY_SLOWER_JOB, job, last, job->seconds - job->usual_seconds};

	beside_usual_steps(arena, &slower, &usual);
	add_delay(arena, delays, slower);
	add_delay(
	    arena, delays, (struct delay){DELAY_PAUSE, job, last, added_pause(first, &usual)});
	add_delay(
	    arena, delays, (struct delay){DELAY_RETRY, job, last, last->ready - first->ready});
	add_delay(arena, delays,
	    (struct delay){
		DELAY_QUEUE, job, last, job->queued_seconds - fmax(usual.queue.median, 0)});
	if (usual.run.runs == 0 && usual.queue.runs == 0)
		add_delay(arena, delays, (struct delay){DELAY_NEW_JOB, job, last, job->seconds});
}

void
beside_usual_pipeline(struct failed_tests *tests, Shown *shown, struct delays *delays,
    const struct usual_basis *basis)
{
	const struct period_pipeline *pipeline = basis->pipeline;
	size_t first = delays->count;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++)
		if (pipeline->attempts[i].previous == PERIOD_NONE)
			add_job(tests, shown, delays, basis, &pipeline->attempts[i]);
	if (delays->count > first && usual_wait(basis).runs > 0)
		delays_weigh(pipeline, delays->items + first, delays->count - first);
}
