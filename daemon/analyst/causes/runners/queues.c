#include "daemon/analyst/causes/runners/queues.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/runners/busy_hours.h"
#include "daemon/analyst/causes/runners/joined.h"
#include "daemon/analyst/causes/runners/outage.h"
#include "daemon/analyst/causes/runners/shortage.h"
#include "daemon/analyst/stats/thresholds.h"

struct job_waits {
	float mean_level;
	period_name latest_class;
	bool stands_out;
	bool moved; /* its wait changed with its class, so all its waits count for the new one */
};

struct summary {
	struct arena scratch;
	struct search *search;
	struct job_waits *jobs;
	uint32_t *kinds; /* by pipeline */
	float *usual_waits; /* of passing pipelines, by series */
};

/* A fork may ask for runners that do not exist, so its wait counts only if one came. */
static bool
has_waited(const struct period_attempt *attempt)
{
	return attempt->queue_known && !attempt->trigger &&
	    (outage_got_runner(attempt) ||
		(!attempt->pipeline->fork && period_queued(attempt) >= QUEUES_NOTABLE_WAIT));
}

static float
level_of(const struct period_attempt *attempt)
{
	return log1pf(GREATER(period_queued(attempt), 0));
}

/* The CI system names no runner for an attempt that never started. */
static period_name
class_of(const struct summary *summary, const struct period_attempt *attempt)
{
	const struct job_waits *job = &summary->jobs[attempt->job->index];

	return attempt->ran && !job->moved ? attempt->runner_class : job->latest_class;
}

static bool
is_in(const struct summary *summary, const struct period_attempt *attempt, period_name class,
    bool stands_out)
{
	return summary->jobs[attempt->job->index].stands_out == stands_out &&
	    class_of(summary, attempt) == class && has_waited(attempt);
}

/* Classes are few: the configuration names them. */
static Queue *
queue_of(struct search *search, period_name class, bool stands_out)
{
	ProjectResult *result = search->result;

	for (size_t i = 0; i < result->n_queues; i++)
		if (result->queues[i]->runner_class == class &&
		    result->queues[i]->stands_out == stands_out)
			return result->queues[i];

	Queue *queue = arena_message(search->arena, &queue__descriptor);

	queue->runner_class = (char *)class;
	queue->stands_out = stands_out;
	ARENA_PUSH(search->arena, result->queues, result->n_queues, queue);
	return queue;
}

/* Returns the job's last attempt in the class that it had before its latest, or NULL. */
static const struct period_attempt *
study_job(struct job_waits *waits, const struct period_job *job, size_t *notable)
{
	const struct period_attempt *last = NULL, *former = NULL;
	double sum = 0, count = 0;

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];

		if (attempt->ran && last != NULL && attempt->runner_class != last->runner_class)
			former = last;
		if (attempt->ran || last == NULL || !last->ran)
			last = attempt;
		if (has_waited(attempt)) {
			sum += level_of(attempt);
			count++;
			*notable += period_queued(attempt) >= QUEUES_NOTABLE_WAIT;
		}
	}
	waits->mean_level = (float)(sum / fmax(count, 1));
	waits->latest_class = last != NULL ? last->runner_class : NULL;
	return former != NULL && former->ran ? former : NULL;
}

/* Each pipeline's typical wait among the family's jobs. */
static void
trace_family(
    struct timeline *waits, const struct summary *summary, const struct period_family *family)
{
	const struct period *period = summary->search->period;
	float *sums = base_calloc(2 * period->n_pipelines, sizeof(float)),
	      *counts = sums + period->n_pipelines, mean = 0;

	for (size_t j = 0; j < family->n_jobs; j++) {
		const struct period_job *job = family->jobs[j];
		float own = summary->jobs[job->index].mean_level;

		mean += own / (float)family->n_jobs;
		for (size_t i = 0; i < job->n_attempts; i++)
			if (has_waited(job->attempts[i])) {
				uint32_t at = job->attempts[i]->pipeline->index;

				sums[at] += level_of(job->attempts[i]) - own;
				counts[at]++;
			}
	}
	for (size_t i = 0; i < period->n_pipelines; i++)
		if (counts[i] > 0)
			timeline_add(waits, period->times[i], sums[i] / counts[i], 1);
	pool_finish_waits(waits, mean);
	free(sums);
}

/* A class may hide a few jobs that have runners of their own, or a job that changed its class. */
static void
study_family(struct summary *summary, const struct period_family *family)
{
	const struct period_attempt *former = NULL;
	struct timeline waits = {0};
	size_t notable = 0;

	for (size_t j = 0; j < family->n_jobs; j++) {
		const struct period_job *job = family->jobs[j];
		const struct period_attempt *own =
		    study_job(&summary->jobs[job->index], job, &notable);

		former = own != NULL ? own : former;
	}
	if (notable < QUEUES_NOTABLE_LEAST)
		return;
	trace_family(&waits, summary, family);

	int64_t move = former != NULL ? former->pipeline->created : 0;
	bool moved = false;
	bool stands_out = shortage_shows(&waits, summary->search->period->n_jobs, move, &moved) ||
	    busy_hours_show(&waits);

	for (size_t j = 0; j < family->n_jobs; j++) {
		summary->jobs[family->jobs[j]->index].stands_out = stands_out;
		summary->jobs[family->jobs[j]->index].moved = moved;
	}
	if (moved && former != NULL) {
		Queue *queue = queue_of(summary->search, class_of(summary, former), true);

		queue->former_class = (char *)former->runner_class;
		queue->moved = move;
	}
	timeline_free(&waits);
}

/*
 * The share of the push's saving for each second that it spent in this queue. Parallel jobs save
 * time only together, so the jobs that do not stand out get the extra saving of removing the whole
 * class's queue.
 */
static double
saving_per_second(struct summary *summary, const Queue *queue, const struct period_push *push)
{
	struct replay *replay = &summary->search->replay;
	double savings[2] = {0}, queued = 0;

	for (int all = 0; push != NULL && all <= !queue->stands_out; all++) {
		queued = 0;
		for (size_t p = 0; p < push->n_pipelines; p++)
			for (uint32_t i = 0; i < push->pipelines[p]->n_attempts; i++) {
				const struct period_attempt *each =
				    &push->pipelines[p]->attempts[i];
				bool own =
				    is_in(summary, each, queue->runner_class, queue->stands_out);

				if (is_in(summary, each, queue->runner_class, true) || (all && own))
					replay_shorten(replay, each, period_queued(each), 0);
				queued += own ? GREATER(period_queued(each), 0) : 0;
			}
		savings[all] = replay_push_saving(replay, push);
	}
	if (queued == 0)
		return 0;
	return fmax(queue->stands_out ? savings[0] : savings[1] - savings[0], 0) / queued;
}

/* One pipeline's waits in one queue. */
struct row {
	const struct period_attempt *longest;
	uint32_t attempts, dropped;
	float level, mean_level, queued, ran, prompt;
};

static struct row
sum_row(const struct summary *summary, const Queue *queue, const struct period_pipeline *pipeline)
{
	struct row row = {.prompt = NAN};

	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *each = &pipeline->attempts[i];
		float queued = GREATER(period_queued(each), 0);

		if (!is_in(summary, each, queue->runner_class, queue->stands_out))
			continue;
		if (row.attempts++ == 0 || queued > period_queued(row.longest))
			row.longest = each;
		row.level += level_of(each);
		row.mean_level += summary->jobs[each->job->index].mean_level;
		row.queued += queued;
		row.ran += period_ran(each);
		if (outage_is_long(queued))
			row.dropped += outage_dropped(each);
		else if (outage_got_runner(each))
			row.prompt = fmaxf(row.prompt,
			    (float)(period_ready_at(each) - pipeline->created) / 1000 + queued);
	}
	return row;
}

#define APPEND(column, value) ARENA_PUSH(arena, queue->column, queue->n_##column, value)

static void
add_row(struct summary *summary, Queue *queue, struct row row, double saving)
{
	struct arena *arena = summary->search->arena;
	const struct period_pipeline *pipeline = row.longest->pipeline;

	/* With a runner, it would have gone on to run the jobs that were dropped or skipped. */
	if (row.dropped > 0)
		saving = fmin(saving,
		    fmax(pipeline->wait - summary->usual_waits[pipeline->series->index], 0));
	APPEND(created, pipeline->created);
	APPEND(kind, summary->kinds[pipeline->index]);
	APPEND(attempts, row.attempts);
	APPEND(level, (row.level - row.mean_level) / (float)row.attempts);
	APPEND(queued, row.queued);
	APPEND(ran, row.ran);
	APPEND(saving, (float)saving);
	APPEND(longest, period_queued(row.longest));
	APPEND(job, row.longest->job->index);
	APPEND(ready, (float)(period_ready_at(row.longest) - pipeline->created) / 1000);
	APPEND(prompt, row.prompt);
	APPEND(dropped, row.dropped);
	queue->mean_level +=
	    (row.mean_level / (float)row.attempts - queue->mean_level) / (float)queue->n_created;
}

static void
fill_queue(struct summary *summary, Queue *queue)
{
	struct search *search = summary->search;
	const struct period *period = search->period;
	const struct period_attempt **worst = NULL; /* of each day */
	const struct period_push *push = NULL;
	size_t days = 0;
	double per_second = 0;

	for (size_t p = 0; p < period->n_pipelines; p++) {
		struct row row = sum_row(summary, queue, period->pipelines[p]);

		if (row.longest == NULL)
			continue;
		if (period->pipelines[p]->push != push) {
			push = period->pipelines[p]->push;
			per_second = saving_per_second(summary, queue, push);
		}
		add_row(summary, queue, row, per_second * row.queued);
		if (days == 0 ||
		    worst[days - 1]->pipeline->created / MS_PER_DAY !=
			period->times[p] / MS_PER_DAY)
			ARENA_PUSH(&summary->scratch, worst, days, row.longest);
		else if (period_queued(row.longest) > period_queued(worst[days - 1]))
			worst[days - 1] = row.longest;
	}
	for (size_t i = 0; i < days; i++)
		if (i + 1 == days || period_queued(worst[i]) >= QUEUES_NOTABLE_WAIT)
			ARENA_PUSH(search->arena, queue->examples, queue->n_examples,
			    joined_example(search, worst[i]->pipeline));
}

static void
list_names(struct summary *summary)
{
	struct arena *arena = summary->search->arena;
	const struct period *period = summary->search->period;
	Charges *names = summary->search->result->queue_names = cost_new_charges(summary->search);
	struct lookup kinds = {0};

	for (size_t i = 0; i < period->n_pipelines; i++)
		summary->kinds[i] = cost_kind_index(arena, names, &kinds, period->pipelines[i]);
	lookup_free(&kinds);
	for (size_t i = 0; i < period->n_jobs; i++)
		cost_list_job(arena, names, period->jobs[i], 0);
}

static float
usual_wait(struct summary *summary, const struct period_series *series)
{
	float *waits = ARENA_ARRAY(&summary->scratch, float, series->n_pipelines);
	size_t count = 0;

	for (size_t i = 0; i < series->n_pipelines; i++)
		if (period_passed(series->pipelines[i]))
			waits[count++] = series->pipelines[i]->wait;
	return count > 0 ? (float)sample_quantile(waits, count, 0.5) : 0;
}

void
queues_summarize(struct search *search)
{
	const struct period *period = search->period;
	struct summary summary = {.search = search};

	summary.jobs = ARENA_ARRAY(&summary.scratch, struct job_waits, period->n_jobs);
	summary.kinds = ARENA_ARRAY(&summary.scratch, uint32_t, period->n_pipelines);
	summary.usual_waits = ARENA_ARRAY(&summary.scratch, float, period->n_series);
	list_names(&summary);
	for (size_t i = 0; i < period->n_series; i++) {
		summary.usual_waits[i] = usual_wait(&summary, period->series[i]);
		for (size_t k = 0; k < period->series[i]->n_families; k++)
			study_family(&summary, period->series[i]->families[k]);
	}
	for (size_t j = 0; j < period->n_jobs; j++)
		for (size_t i = 0; i < period->jobs[j]->n_attempts; i++)
			if (has_waited(period->jobs[j]->attempts[i]))
				queue_of(search, class_of(&summary, period->jobs[j]->attempts[i]),
				    summary.jobs[j].stands_out);
	for (size_t i = 0; i < search->result->n_queues; i++)
		fill_queue(&summary, search->result->queues[i]);
	arena_free(&summary.scratch);
}
