#include "daemon/analyst/causes/runners/pool.h"

#include <math.h>
#include <stdlib.h>

#include "common/model.h"
#include "daemon/analyst/causes/runners/joined.h"
#include "daemon/analyst/stats/thresholds.h"

/* Index 0 is for the baseline rows, and 1 for the rows that are compared with them. */
struct sides {
	double rows[2], level[2], squares[2], attempts[2], queued[2], saving[2];
	double mean_levels; /* the sum of those that the levels are relative to */
};

size_t
pool_list(
    struct arena *arena, const ProjectResult *const *results, size_t n_results, struct pool **pools)
{
	size_t count = 0;

	for (size_t r = 0; r < n_results; r++)
		for (size_t q = 0; q < results[r]->n_queues; q++) {
			struct pool_queue queue = {results[r], results[r]->queues[q]};
			struct pool own = {NULL, results[r]->queue_names->server,
			    queue.rows->runner_class, .scope = ""};
			size_t i = 0;

			if (queue.rows->n_created == 0)
				continue;
			while (i < count &&
			    !(model_same((*pools)[i].runner_class, own.runner_class) &&
				model_same((*pools)[i].server, own.server)))
				i++;
			if (i == count) {
				own.words = own.runner_class[0] == '\0'
				    ? "runners"
				    : arena_printf(arena, "`%s` runners", own.runner_class);
				ARENA_PUSH(arena, *pools, count, own);
			}
			queue.explained = ARENA_ARRAY(arena, float, queue.rows->n_created);
			ARENA_PUSH(arena, (*pools)[i].queues, (*pools)[i].n_queues,
			    arena_copy(arena, &queue, sizeof(queue)));
		}
	return count;
}

/* A row's level without the part that findings explain, which must not be all of it. */
static float
level_left(const struct pool_queue *queue, size_t row)
{
	float explained = queue->explained[row];

	if (explained == 0)
		return queue->rows->level[row];

	float mean = queue->rows->queued[row] / (float)queue->rows->attempts[row];

	return queue->rows->level[row] + logf((1 + mean * (1 - explained)) / (1 + mean));
}

void
pool_finish_waits(struct timeline *waits, float mean_level)
{
	timeline_finish(waits);
	for (size_t i = 0; i < waits->samples.count; i++)
		waits->samples.items[i].value =
		    fmaxf(expm1f(waits->samples.items[i].value + mean_level), 0);
}

void
pool_trace(struct pool *pool)
{
	double levels = 0, count = 0;

	timeline_free(&pool->waits);
	for (size_t q = 0; q < pool->n_queues; q++) {
		const Queue *rows = pool->queues[q]->rows;

		count += (double)rows->n_created;
		levels += (double)rows->n_created * rows->mean_level;
		for (size_t i = 0; i < rows->n_created; i++)
			if (pool->queues[q]->explained[i] != 1)
				timeline_add(&pool->waits, rows->created[i],
				    level_left(pool->queues[q], i), 1);
	}
	pool_finish_waits(&pool->waits, (float)(levels / count));
}

/* Unix time began on a Thursday. */
int64_t
pool_hour_of(int64_t time)
{
	return GREATER(time, 0) / MS_PER_HOUR + 3 * POOL_DAY;
}

bool
pool_is_within(struct pool_hours hours, int64_t time)
{
	return hours.count == 0 ||
	    (pool_hour_of(time) + hours.cycle - hours.from) % hours.cycle < hours.count;
}

/* A row's loss is charged to the job that waited longest. */
void
pool_charge(struct pool *pool, struct pool_queue *queue, size_t row, double lost, double wait,
    bool explains_all)
{
	struct arena *arena = &pool->scratch;
	const Queue *rows = queue->rows;
	Charges *charges = queue->charges;
	size_t at;

	if (charges == NULL) {
		const Charges *names = queue->project->queue_names;

		charges = queue->charges = arena_copy(arena, names, sizeof(Charges));
		charges->jobs = ARENA_ARRAY(arena, Charges__Job *, names->n_jobs);
		for (size_t i = 0; i < names->n_jobs; i++)
			charges->jobs[i] = arena_copy(arena, names->jobs[i], sizeof(Charges__Job));
	}
	ARENA_PUSH(arena, charges->created, charges->n_created, rows->created[row]);
	ARENA_PUSH(arena, charges->kind, charges->n_kind, rows->kind[row]);
	ARENA_PUSH(arena, charges->wait, charges->n_wait, (float)wait);
	ARENA_PUSH(arena, charges->runner, charges->n_runner, 0);
	ARENA_PUSH(arena, charges->lost, charges->n_lost, (float)lost);
	charges->jobs[rows->job[row]]->seconds += (float)lost;
	BISECT(at, rows->n_examples, rows->examples[at]->created >= rows->created[row]);
	if (at < rows->n_examples && rows->examples[at]->created == rows->created[row])
		queue->example = rows->examples[at];
	if (explains_all)
		queue->explained[row] = 1;
	else if (lost > 0)
		queue->explained[row] += (float)lost / rows->queued[row];
}

/* Which side of the comparison a row is on; -1 for neither. */
static int
side_of(const struct pool_queue *queue, size_t row, const struct pool_window *window)
{
	int64_t time = queue->rows->created[row];

	if (time < window->start || time >= window->end || queue->explained[row] == 1)
		return -1;
	return time >= window->judged_from && pool_is_within(window->judged_hours, time);
}

static void
add_sides(struct sides *sides, const struct pool_queue *queue, const struct pool_window *window)
{
	for (size_t i = 0; i < queue->rows->n_created; i++) {
		int side = side_of(queue, i, window);

		if (side < 0)
			continue;

		double level = level_left(queue, i);

		sides->rows[side]++;
		sides->level[side] += level;
		sides->squares[side] += level * level;
		sides->mean_levels += queue->rows->mean_level;
		sides->attempts[side] += queue->rows->attempts[i];
		sides->queued[side] += queue->rows->queued[i] * (1 - queue->explained[i]);
		sides->saving[side] += queue->rows->saving[i] * (1 - queue->explained[i]);
	}
}

static bool
is_comparable(const struct sides *sides)
{
	return sides->rows[0] >= POOL_SIDE_LEAST && sides->rows[1] >= POOL_SIDE_LEAST;
}

/* The share of the judged side's mean that is new; negative if it fell. */
static double
new_share(const double sums[2], const double counts[2], bool rises)
{
	double share = 1 - (sums[0] / counts[0] + 1) / (sums[1] / counts[1] + 1);

	return rises ? fmax(share, 0) : fmin(share, 0);
}

/* Whether a queue shares in the change. A queue with too few rows to tell is assumed to. */
static bool
takes_part(const struct sides *sides, bool rises, struct pool_least least)
{
	if (!is_comparable(sides))
		return true;
	if (least.of_mean)
		return new_share(sides->queued, sides->attempts, rises) != 0;

	double rise = sides->level[1] / sides->rows[1] - sides->level[0] / sides->rows[0];

	return (rises ? rise : -rise) >= log(POOL_QUEUE_FACTOR);
}

static double
typical_wait(const struct sides *sides, int side)
{
	double mean_level = sides->mean_levels / (sides->rows[0] + sides->rows[1]);

	return fmax(expm1(sides->level[side] / sides->rows[side] + mean_level), 0);
}

static double
variance(const struct sides *sides, int side)
{
	double mean = sides->level[side] / sides->rows[side];

	return sides->squares[side] / sides->rows[side] - mean * mean;
}

/*
 * Waits grew either in proportion or by a fixed amount. If the latter, the long waits had other
 * causes.
 */
static void
charge_judged(struct pool *pool, struct pool_queue *queue, const struct pool_window *window,
    const struct sides *sides, bool rises)
{
	const Queue *rows = queue->rows;
	bool shifted = variance(sides, rises) < POOL_SHIFTED_VARIANCE * variance(sides, !rises);
	double shift = typical_wait(sides, 1) - typical_wait(sides, 0),
	       of_queue = new_share(sides->queued, sides->attempts, rises),
	       of_wait = new_share(sides->saving, sides->rows, rises);

	for (size_t i = 0; i < rows->n_created; i++) {
		double left = 1 - queue->explained[i];

		if (side_of(queue, i, window) != 1)
			continue;
		if (shifted) {
			of_queue =
			    fmin(shift * rows->attempts[i] / fmax(left * rows->queued[i], 1), 1);
			/* A wait that is longer than the saving lay off the critical path. */
			of_wait = fmin(
			    shift / fmax(left * fminf(rows->longest[i], rows->saving[i]), 1), 1);
		}
		pool_charge(pool, queue, i, of_queue * left * rows->queued[i],
		    of_wait * left * rows->saving[i], window->judged_hours.count == 0);
	}
}

bool
pool_compare(struct pool *pool, struct pool_window window, bool rises, struct pool_least least,
    double waits[2])
{
	struct sides *own = base_calloc(pool->n_queues, sizeof(*own)), all = {0};

	for (size_t q = 0; q < pool->n_queues; q++) {
		add_sides(&own[q], pool->queues[q], &window);
		if (takes_part(&own[q], rises, least))
			add_sides(&all, pool->queues[q], &window);
	}
	waits[0] = typical_wait(&all, 0);
	waits[1] = typical_wait(&all, 1);

	bool differs = is_comparable(&all) &&
	    (least.of_mean ||
		(waits[rises] >= least.factor * waits[!rises] &&
		    waits[rises] - waits[!rises] >= least.seconds));

	for (size_t q = 0; q < pool->n_queues && differs; q++)
		if (takes_part(&own[q], rises, least))
			charge_judged(pool, pool->queues[q], &window,
			    is_comparable(&own[q]) ? &own[q] : &all, rises);
	free(own);
	return differs;
}

/* Among all of a day's waits, those of its busy hours would not move the median. */
static void
add_chart(const struct pool *pool, Finding *finding, struct pool_hours hours)
{
	struct arena *arena = pool->joint->arena;
	const struct timeline *waits = &pool->waits;
	struct samples shown = {0};

	for (size_t i = 0; i < waits->samples.count; i++)
		if (pool_is_within(hours, waits->times[i]))
			sample_add(&shown, waits->samples.items[i]);
	finding_add_evidence(arena, finding,
	    arena_printf(
		arena, "Wait for %s%s", pool->words, hours.count > 0 ? " in the busy hours" : ""),
	    EVIDENCE__UNIT__SECONDS, finding->before, finding->after, &shown, waits->times);
	sample_free(&shown);
}

Finding *
pool_add_finding(struct pool *pool, const char *subject, struct pool_window window, int64_t last,
    const double waits[2])
{
	struct arena *scratch = &pool->scratch;
	struct joined_part *parts = NULL;
	size_t count = 0;

	for (size_t q = 0; q < pool->n_queues; q++) {
		struct pool_queue *queue = pool->queues[q];

		if (queue->charges == NULL)
			continue;
		ARENA_PUSH(
		    scratch, parts, count, ((struct joined_part){queue->charges, queue->example}));
		*queue = (struct pool_queue){
		    queue->project, queue->rows, queue->explained, .has_finding = true};
	}
	if (count == 0)
		return NULL;

	Finding *finding = joined_add_finding(pool->joint, CAUSE_RUNNERS,
	    arena_printf(scratch, "%s%s %s", pool->scope, subject, pool->runner_class), parts,
	    count);

	finding->start = window.start;
	finding->time = GREATER(window.start, window.judged_from);
	finding->end = last;
	finding->ongoing = window.end == INT64_MAX;
	finding->ended = finding->ongoing ? 0 : window.end;
	finding->subject = FINDING__SUBJECT__QUEUE;
	finding->part = (char *)pool->runner_class;
	finding->before = waits[0];
	finding->after = waits[1];
	finding->runs = finding->pipelines;
	add_chart(pool, finding, window.judged_hours);
	arena_free(scratch);
	return finding;
}
