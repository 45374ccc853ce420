#include "daemon/analyst/causes/runners/outage.h"

#include <math.h>

#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/stats/thresholds.h"

/* GitHub cancels a job that has been queued for a day. No person is that patient. */
#define GIVEN_UP_SECONDS (23 * 3600)

/* A pipeline's longest wait. */
struct wait {
	int64_t from, until;
	size_t queue;
	int64_t project, created; /* these identify the pipeline */
	bool dropped;
};

/* A period throughout which some attempt was stranded in the queue, or about to be dropped. */
struct gap {
	int64_t from, until;
	size_t first, end; /* its stranded waits */
	int64_t *starts; /* within it, of attempts that stood in the same queue */
	size_t n_starts;
	bool has_drops, is_outage;
	bool partial; /* other jobs of the class ran normally */
};

struct outage {
	struct arena arena;
	struct pool *pool;
	double usual;
	struct wait *stranded;
	size_t n_stranded;
	struct gap *gaps;
	size_t n_gaps;
	struct gap *extents; /* by queue: from its first stranded wait to its last */
	const struct gap *first, *last, *longest; /* of those that are outages */
	size_t count, dropped;
	double longest_wait;
	bool over; /* the last one */
};

bool
outage_is_long(double queued)
{
	return queued >= OUTAGE_DROPPED_AFTER;
}

bool
outage_got_runner(const struct period_attempt *attempt)
{
	return attempt->ran && (attempt->result != RESULT__CANCELLATION || period_ran(attempt) > 0);
}

bool
outage_dropped(const struct period_attempt *attempt)
{
	return !outage_got_runner(attempt) && outage_is_long(period_queued(attempt)) &&
	    (model_result_failed(attempt->result) || period_queued(attempt) >= GIVEN_UP_SECONDS);
}

static struct wait
wait_of(const struct pool *pool, size_t queue, size_t row)
{
	const Queue *rows = pool->queues[queue]->rows;
	int64_t from = rows->created[row] + (int64_t)(1000.0 * rows->ready[row]);

	return (struct wait){from, from + (int64_t)(1000.0 * rows->longest[row]), queue,
	    pool->queues[queue]->project->project, rows->created[row], rows->dropped[row] > 0};
}

static bool
is_same_pipeline(const struct wait *a, const struct wait *b)
{
	return a->project == b->project && a->created == b->created;
}

/*
 * Pipelines that got no runner do not count toward the usual wait, even if they are the majority.
 */
static void
list_stranded(struct outage *outage)
{
	const struct pool *pool = outage->pool;
	float *waits = NULL;
	size_t count = 0;

	for (size_t q = 0; q < pool->n_queues; q++) {
		const Queue *rows = pool->queues[q]->rows;

		for (size_t i = 0; i < rows->n_created; i++)
			if (rows->dropped[i] == 0)
				ARENA_PUSH(&outage->arena, waits, count,
				    rows->queued[i] / (float)rows->attempts[i]);
	}

	double stranded_after = fmax(
	    OUTAGE_STRANDED_AFTER, OUTAGE_STRANDED_FACTOR * sample_quantile(waits, count, 0.75));

	outage->usual = fmax(sample_quantile(waits, count, 0.5), 0);
	for (size_t q = 0; q < pool->n_queues; q++) {
		const Queue *rows = pool->queues[q]->rows;

		for (size_t i = 0; i < rows->n_created; i++)
			if (rows->longest[i] >= stranded_after || rows->dropped[i] > 0)
				ARENA_PUSH(&outage->arena, outage->stranded, outage->n_stranded,
				    wait_of(pool, q, i));
	}
}

static void
list_gaps(struct outage *outage)
{
	outage->extents = ARENA_ARRAY(&outage->arena, struct gap, outage->pool->n_queues);
	SORT(outage->stranded, outage->n_stranded, sample_by_time);
	for (size_t i = 0; i < outage->n_stranded; i++) {
		const struct wait *wait = &outage->stranded[i];

		if (i == 0 || wait->from > outage->gaps[outage->n_gaps - 1].until + OUTAGE_STALL_MS)
			ARENA_PUSH(&outage->arena, outage->gaps, outage->n_gaps,
			    ((struct gap){wait->from, wait->from, i}));

		struct gap *gap = &outage->gaps[outage->n_gaps - 1],
			   *extent = &outage->extents[wait->queue];

		gap->until = GREATER(gap->until, wait->until);
		gap->end = i + 1;
		gap->has_drops |= wait->dropped;
		extent->from = extent->from == 0 ? wait->from : extent->from;
		extent->until = GREATER(extent->until, wait->until);
	}
}

static struct gap *
gap_at(const struct outage *outage, int64_t time)
{
	size_t i;

	BISECT(i, outage->n_gaps, outage->gaps[i].until >= time);
	return i < outage->n_gaps && outage->gaps[i].from <= time ? &outage->gaps[i] : NULL;
}

static bool
was_struck(const struct outage *outage, size_t queue, const struct gap *gap)
{
	return outage->extents[queue].from <= gap->until &&
	    outage->extents[queue].until >= gap->from;
}

/*
 * A class may hold runners for different work, which lets some jobs skip the queue. So a prompt
 * start in an unaffected project is no evidence against an outage.
 */
static void
note_starts(struct outage *outage, size_t queue, size_t row)
{
	const Queue *rows = outage->pool->queues[queue]->rows;
	struct wait wait = wait_of(outage->pool, queue, row);
	struct gap *gap = gap_at(outage, wait.until);

	if (gap != NULL && !wait.dropped &&
	    (outage_is_long(rows->longest[row]) || was_struck(outage, queue, gap)))
		ARENA_PUSH(&outage->arena, gap->starts, gap->n_starts, wait.until);
	if (isnan(rows->prompt[row]))
		return;

	int64_t prompt = rows->created[row] + (int64_t)(1000.0 * rows->prompt[row]);

	gap = gap_at(outage, prompt);
	/* Only its middle half counts: at the edges, jobs start in any outage. */
	if (gap != NULL)
		gap->partial |=
		    4 * LESSER(prompt - gap->from, gap->until - prompt) > gap->until - gap->from;
}

/* Whether several pipelines were queued while nothing started. Narrows the gap to those times. */
static bool
narrow_to_stalls(struct outage *outage, struct gap *gap)
{
	int64_t from = 0, until = 0, since = gap->from;
	const struct wait *next = outage->stranded + gap->first, *end = outage->stranded + gap->end;

	ARENA_PUSH(&outage->arena, gap->starts, gap->n_starts, gap->until);
	SORT(gap->starts, gap->n_starts, sample_by_time);
	for (size_t i = 0; i < gap->n_starts; since = gap->starts[i++]) {
		const struct wait *seen[OUTAGE_STALLED_PIPELINES];
		size_t count = 0;

		for (; next < end && next->from < gap->starts[i]; next++) {
			size_t k = 0;

			while (k < count && !is_same_pipeline(seen[k], next))
				k++;
			if (k == count && count < COUNT(seen))
				seen[count++] = next;
		}
		if (count == COUNT(seen) &&
		    gap->starts[i] - GREATER(since, seen[0]->from) >= OUTAGE_STALL_MS) {
			from = from == 0 ? GREATER(since, seen[0]->from) : from;
			until = gap->starts[i];
		}
	}
	if (until != 0) {
		gap->from = from;
		gap->until = until;
	}
	return until != 0;
}

static void
pick_outages(struct outage *outage)
{
	const struct wait *drop = NULL;
	bool drops_count = false; /* drops in only one pipeline may be its own mistake */

	for (size_t i = 0; i < outage->n_stranded; i++)
		if (outage->stranded[i].dropped) {
			drop = drop != NULL ? drop : &outage->stranded[i];
			drops_count |= !is_same_pipeline(drop, &outage->stranded[i]);
		}
	for (size_t q = 0; q < outage->pool->n_queues; q++)
		for (size_t i = 0; i < outage->pool->queues[q]->rows->n_created; i++)
			note_starts(outage, q, i);
	for (struct gap *gap = outage->gaps; gap < outage->gaps + outage->n_gaps; gap++) {
		gap->is_outage = (gap->has_drops && drops_count) || narrow_to_stalls(outage, gap);
		if (!gap->is_outage)
			continue;
		if (outage->count++ == 0)
			outage->first = outage->longest = gap;
		if (gap->until - gap->from > outage->longest->until - outage->longest->from)
			outage->longest = gap;
		outage->last = gap;
	}
}

/* Whether the row shows that the runners are back. */
static bool
ends(const struct outage *outage, const struct gap *gap, size_t queue, size_t row)
{
	struct wait wait = wait_of(outage->pool, queue, row);
	int64_t since = wait.until - gap->until;

	return !wait.dropped && since >= -1000 &&
	    (!gap->partial || since > OUTAGE_GONE_MS || was_struck(outage, queue, gap));
}

static void
charge_queue(struct outage *outage, size_t queue)
{
	const Queue *rows = outage->pool->queues[queue]->rows;

	for (size_t i = 0; i < rows->n_created; i++) {
		outage->over |= ends(outage, outage->last, queue, i);
		if (rows->dropped[i] == 0 &&
		    rows->longest[i] <=
			OUTAGE_CHARGED_FACTOR * outage->usual + OUTAGE_CHARGED_SECONDS)
			continue;

		struct wait wait = wait_of(outage->pool, queue, i);
		const struct gap *gap = gap_at(outage, wait.from);
		double lost = fmax(rows->queued[i] - outage->usual * rows->attempts[i],
		    rows->longest[i] - outage->usual);

		gap = gap != NULL ? gap : gap_at(outage, wait.until);
		if (gap == NULL || !gap->is_outage || lost <= 0)
			continue;
		pool_charge(outage->pool, outage->pool->queues[queue], i, lost,
		    rows->saving[i] * lost / rows->queued[i], true);
		outage->dropped += rows->dropped[i];
		outage->longest_wait = fmax(outage->longest_wait, rows->longest[i]);
	}
}

static void
describe(struct pool *pool, Finding *finding, const struct outage *outage)
{
	struct arena *arena = pool->joint->arena;
	const struct gap *longest = outage->longest;
	const char *runners =
	    arena_printf(arena, "%s%s", longest->partial ? "some " : "", pool->words);
	const char *length = arena_printf(arena, "%s from %s %.5s UTC",
	    text_duration((double)(longest->until - longest->from) / 1000).text,
	    finding_date(arena, longest->from), text_time(longest->from).text + 11);

	finding->kind = outage->count > 1 ? FINDING__KIND__RECURRING : FINDING__KIND__SUDDEN;
	finding->is_outage = true;
	finding->what = outage->count > 1
	    ? arena_printf(arena, "%zu outages of %s held jobs up, the longest for %s.",
		  outage->count, runners, length)
	    : arena_printf(arena, "An outage of %s held jobs up for %s.", runners, length);
	finding->detail = arena_printf(arena, "The longest wait was %s, where %s is usual.",
	    text_duration(finding->after).text, text_duration(finding->before).text);
	finding->advice = finding->ongoing
	    ? "No job has started on them since. Check that they are online and not paused, and "
	      "that their tags match the jobs'."
	    : "Look in the runners' and the autoscaler's logs for that time. Alert on jobs that "
	      "stay queued, and keep a second runner that can take them.";
	if (outage->dropped == 0)
		return;
	finding->detail = arena_printf(arena, "%s In all, %zu attempt%s never started.",
	    finding->detail, outage->dropped, text_plural((int64_t)outage->dropped));
	finding_add_evidence(arena, finding, "Attempts that never started", EVIDENCE__UNIT__COUNT,
	    NAN, (double)outage->dropped, NULL, NULL);
}

bool
outage_find(struct pool *pool)
{
	struct outage outage = {.pool = pool};
	Finding *finding = NULL;

	list_stranded(&outage);
	if (outage.n_stranded > 1) {
		list_gaps(&outage);
		pick_outages(&outage);
	}
	if (outage.count > 0) {
		for (size_t q = 0; q < pool->n_queues; q++)
			charge_queue(&outage, q);
		finding = pool_add_finding(pool, "outage",
		    (struct pool_window){
			outage.first->from, outage.over ? outage.last->until : INT64_MAX},
		    outage.last->until, (double[]){outage.usual, outage.longest_wait});
	}
	if (finding != NULL)
		describe(pool, finding, &outage);
	arena_free(&outage.arena);
	return finding != NULL;
}
