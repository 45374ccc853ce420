#include "daemon/analyst/history/usual.h"

#include <math.h>
#include <string.h>

#include "daemon/analyst/history/fold.h"
#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

/* A job's runs, or its waits in the queue, newest first. */
struct spans {
	struct span {
		double end; /* Unix seconds */
		float seconds;
		int incident; /* its number, or 0 */
	} items[USUAL_RUNS_MAX];
	size_t count, recent; /* the others are used only to replace an incident */
};

struct medians {
	float values[USUAL_RUNS_MAX];
	size_t count;
};

enum usual_kind
usual_kind(RunOrigin origin, bool on_default_ref)
{
	if (origin == RUN_ORIGIN__SCHEDULE)
		return USUAL_SCHEDULE;
	if (origin == RUN_ORIGIN__OTHER)
		return USUAL_OTHER;
	return on_default_ref ? USUAL_DEFAULT_BRANCH : USUAL_MERGE_REQUEST;
}

static enum usual_kind
kind_of(const struct period_pipeline *pipeline)
{
	return usual_kind(pipeline->origin,
	    pipeline->ref == pipeline->series->project->default_branch &&
		pipeline->branch == pipeline->ref);
}

bool
usual_count_add(struct usual_count *count, int64_t created, int64_t long_queue_end)
{
	if (++count->all <= USUAL_PIPELINES)
		count->recent_since = created;
	count->in_outage += long_queue_end != 0 && long_queue_end >= count->recent_since;
	return count->all < USUAL_PIPELINES ||
	    (count->all - count->in_outage < USUAL_CALM_PIPELINES && count->all < USUAL_RUNS_MAX);
}

struct usual_history
usual_history(struct arena *arena, const struct period_series *series)
{
	struct usual_history history = {0};

	for (size_t i = 0; i < series->n_pipelines; i++) {
		const struct period_pipeline *pipeline = series->pipelines[i];
		struct usual_pipelines *list = &history.of_kind[kind_of(pipeline)];

		if (((const struct fold_part *)pipeline)->as_of == 0 &&
		    pipeline->result != RESULT__SKIP)
			ARENA_PUSH(arena, list->items, list->count, pipeline);
	}
	return history;
}

static int64_t
long_queue_end(const struct period_pipeline *pipeline)
{
	int64_t end = 0;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		if (attempt->ran && period_queued(attempt) > USUAL_LONG_QUEUE_SECONDS &&
		    attempt->job->place[0] == '\0')
			end = GREATER(
			    end, attempt->finished_at - lroundf(1000 * period_ran(attempt)));
	}
	return end;
}

/* The last pipelines before a time. At the start of the history, later ones are used too. */
static struct usual_pipelines
last_before(struct usual_pipelines all, int64_t time)
{
	struct usual_count count = {0};
	size_t end, first;

	BISECT(end, all.count, all.items[end]->created >= time);
	if (end == 0)
		return (struct usual_pipelines){all.items, LESSER(all.count, USUAL_PIPELINES)};
	for (first = end - 1; first > 0; first--)
		if (!usual_count_add(
			&count, all.items[first]->created, long_queue_end(all.items[first])))
			break;
	return (struct usual_pipelines){all.items + first, end - first};
}

struct usual_basis
usual_basis(const struct usual_history *history, const struct period_pipeline *pipeline)
{
	struct usual_basis basis = {pipeline, kind_of(pipeline)};

	basis.own_kind = last_before(history->of_kind[basis.kind], pipeline->created);
	if (basis.kind == USUAL_MERGE_REQUEST)
		basis.fallback =
		    last_before(history->of_kind[USUAL_DEFAULT_BRANCH], pipeline->created);
	return basis;
}

static bool
has_a_say(const struct usual_basis *basis, const struct period_pipeline *other)
{
	const char *own = basis->pipeline->merge_request;

	return other != basis->pipeline &&
	    (basis->kind != USUAL_MERGE_REQUEST || own[0] == '\0' || basis->own_counts ||
		strcmp(own, other->merge_request) != 0);
}

static void
add_value(struct medians *medians, float value)
{
	medians->values[medians->count++] = value;
}

static double
median_of(struct medians *medians)
{
	return sample_quantile(medians->values, medians->count, 0.5);
}

static void
add_span(struct spans *spans, double end, float seconds, bool recent)
{
	if (spans->count == USUAL_RUNS_MAX)
		return;
	spans->items[spans->count++] = (struct span){end, seconds};
	spans->recent += recent;
}

static struct span
longest_outside_incidents(const struct spans *spans)
{
	struct span longest = {0};

	for (size_t i = 0; i < spans->count; i++)
		if (spans->items[i].incident == 0 && spans->items[i].seconds > longest.seconds)
			longest = spans->items[i];
	return longest;
}

/*
 * Long spans that overlap in time are one incident, however many they are. Returns the longest span
 * outside the incidents, or infinity if there is no incident.
 */
static double
longest_ordinary(struct spans *spans, double least, double factor)
{
	size_t rest = spans->count;
	double ordinary = INFINITY;

	for (int incident = 1; incident <= USUAL_INCIDENTS_MAX; incident++) {
		struct span worst = longest_outside_incidents(spans);

		for (struct span *span = spans->items; span < spans->items + spans->count; span++) {
			if (span->incident == 0 && span->end - span->seconds <= worst.end &&
			    span->end >= worst.end - worst.seconds) {
				span->incident = incident;
				rest--;
			}
		}
		if (worst.seconds <= least || rest < USUAL_RUNS_LEAST)
			break;
		double next = longest_outside_incidents(spans).seconds;

		if (worst.seconds > factor * next)
			ordinary = next;
	}
	return ordinary;
}

static struct usual
summarize(struct spans *spans, double incident_least, double incident_factor)
{
	struct usual usual = {.shortest = NAN, .longest = NAN};
	double ordinary = longest_ordinary(spans, incident_least, incident_factor);
	float values[USUAL_RUNS_MAX];

	for (size_t i = 0; i < spans->count; i++) {
		float seconds = spans->items[i].seconds;

		if (i < spans->recent) {
			usual.shortest = fmin(usual.shortest, seconds);
			usual.longest = fmax(usual.longest, seconds);
		}
		if (seconds <= ordinary && usual.runs < spans->recent)
			values[usual.runs++] = seconds;
	}
	usual.median = sample_quantile(values, usual.runs, 0.5);
	usual.p90 = sample_quantile(values, usual.runs, 0.9);
	return usual;
}

/*
 * Once a job has enough runs under its present name, it does not matter whether a rename is seen.
 */
static void
gather_attempts(struct usual_job *usual, struct spans *queues, const struct usual_basis *basis,
    struct usual_pipelines from, const struct period_job *job)
{
	size_t under_own_name = 0;

	for (size_t age = 0; age < from.count; age++) {
		const struct period_pipeline *pipeline = from.items[from.count - 1 - age];
		size_t first, end;

		if (!has_a_say(basis, pipeline))
			continue;
		BISECT(first, job->n_attempts,
		    job->attempts[first]->pipeline->index >= pipeline->index);
		end = LESSER(job->n_attempts, first + USUAL_RUNS_MAX / USUAL_PIPELINES);
		for (size_t i = first; i < end && job->attempts[i]->pipeline == pipeline; i++) {
			const struct period_attempt *attempt = job->attempts[i];

			if (attempt->name == job->name)
				under_own_name += attempt->result == RESULT__SUCCESS;
			else if (under_own_name >= USUAL_RUNS_LEAST)
				continue;
			if (attempt->ran && attempt->queue_known)
				add_span(queues,
				    (double)attempt->finished_at / 1000 - period_ran(attempt),
				    period_queued(attempt), age < USUAL_PIPELINES);
			if (attempt->ran && attempt->result == RESULT__SUCCESS &&
			    age < USUAL_PIPELINES && usual->n_passes < USUAL_RUNS_MAX)
				usual->passes[usual->n_passes++] = attempt;
		}
	}
}

/* Shards that were split differently do the work of the old ones. A matrix's new leg does not. */
static void
gather_old_shards(struct usual_job *usual, struct spans *queues, const struct usual_basis *basis,
    struct usual_pipelines from, const struct period_job *job)
{
	for (size_t i = 0; i < job->family->n_jobs && usual->n_passes < USUAL_PIPELINES; i++) {
		const struct period_job *old = job->family->jobs[i];

		/* They are in the order of their first runs. */
		if (old->attempts[0]->pipeline->index >= job->attempts[0]->pipeline->index)
			break;
		if (!identity_is_leg(old->name))
			gather_attempts(usual, queues, basis, from, old);
	}
}

static struct usual_job
usual_from(
    const struct usual_basis *basis, struct usual_pipelines from, const struct period_job *job)
{
	struct usual_job usual = {0};
	struct spans runs = {0}, queues = {0};
	struct medians starts = {0}, ends = {0}, tails = {0};

	gather_attempts(&usual, &queues, basis, from, job);
	if (usual.n_passes == 0 && !identity_is_leg(job->name))
		gather_old_shards(&usual, &queues, basis, from, job);
	for (size_t i = 0; i < usual.n_passes; i++) {
		const struct period_attempt *pass = usual.passes[i];

		add_span(&runs, (double)pass->finished_at / 1000, period_ran(pass), true);
		add_value(&starts, pass->started);
		add_value(&ends, pass->finished);
		if (period_passed(pass->pipeline))
			add_value(&tails, pass->pipeline->duration - pass->finished);
	}
	usual.run = summarize(&runs, 0, USUAL_INCIDENT_RUN_FACTOR);
	usual.queue = summarize(&queues, USUAL_LONG_QUEUE_SECONDS, USUAL_INCIDENT_QUEUE_FACTOR);
	usual.started = median_of(&starts);
	usual.finished = median_of(&ends);
	usual.tail = median_of(&tails);
	return usual;
}

struct usual_job
usual_of(const struct usual_basis *basis, const struct period_job *job)
{
	struct usual_job own = usual_from(basis, basis->own_kind, job);

	if (own.n_passes >= USUAL_RUNS_LEAST || basis->fallback.count == 0)
		return own;
	struct usual_job fallback = usual_from(basis, basis->fallback, job);
	struct usual_basis any_request = *basis;

	/*
	 * What follows a job on the default branch, such as a deployment, need not
	 * follow it here.
	 */
	any_request.own_counts = true;
	double tail = usual_from(&any_request, basis->own_kind, job).tail;

	if (!isnan(tail))
		own.tail = fallback.tail = tail;
	return fallback.n_passes > own.n_passes ? fallback : own;
}

/* The recent pipelines that passed, into `passed`. */
static size_t
list_passed(const struct usual_basis *basis, struct usual_pipelines from,
    const struct period_pipeline **passed)
{
	size_t count = 0;

	for (size_t i = from.count - LESSER(from.count, USUAL_PIPELINES); i < from.count; i++)
		if (has_a_say(basis, from.items[i]) && ignore_passed(from.items[i]))
			passed[count++] = from.items[i];
	return count;
}

static size_t
choose_passed(
    const struct usual_basis *basis, const struct period_pipeline **passed, enum usual_kind *kind)
{
	size_t fallback = list_passed(basis, basis->fallback, passed);
	size_t own = list_passed(basis, basis->own_kind, passed);
	bool falls_back = own < USUAL_RUNS_LEAST && fallback > own;

	*kind = falls_back ? USUAL_DEFAULT_BRANCH : basis->kind;
	return falls_back ? list_passed(basis, basis->fallback, passed) : own;
}

struct usual_wait
usual_wait(const struct usual_basis *basis)
{
	const struct period_pipeline *passed[USUAL_PIPELINES];
	struct usual_wait usual;
	struct medians waits = {0};

	usual.runs = choose_passed(basis, passed, &usual.kind);
	for (size_t i = 0; i < usual.runs; i++)
		add_value(&waits, passed[i]->wait);
	usual.median = median_of(&waits);
	return usual;
}

void
usual_child(const struct usual_basis *basis, period_name place, double *started, double *finished)
{
	const struct period_pipeline *passed[USUAL_PIPELINES];
	enum usual_kind kind;
	struct medians starts = {0}, ends = {0};

	for (size_t p = choose_passed(basis, passed, &kind); p-- > 0;) {
		float first = INFINITY, last = -INFINITY;

		for (uint32_t i = 0; i < passed[p]->n_attempts; i++) {
			const struct period_attempt *attempt = &passed[p]->attempts[i];

			if (attempt->job->place == place) {
				first = fminf(first, attempt->started);
				last = fmaxf(last, attempt->finished);
			}
		}
		if (first <= last) {
			add_value(&starts, first);
			add_value(&ends, last);
		}
	}
	*started = median_of(&starts);
	*finished = median_of(&ends);
}
