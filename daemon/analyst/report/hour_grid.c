#include "daemon/analyst/report/hour_grid.h"

#include <math.h>
#include <stdlib.h>

#include "common/buf.h"
#include "daemon/analyst/report/recent_runs.h"

#define HOURS 168
#define HOUR 3600
#define EPOCH_HOUR 72 /* 1970 began on a Thursday */

struct hour {
	int64_t attempts;
	double queued;
	PageRun *worst;
};

struct hour_grid_class {
	struct hour hours[HOURS];
	struct buf starts, ends; /* Unix seconds, as uint32_t */
};

static size_t
hour_of(uint64_t seconds)
{
	return (size_t)(seconds / HOUR + EPOCH_HOUR) % HOURS;
}

static struct hour_grid_class *
class_of(struct hour_grid *grid, const char *name)
{
	return lookup_record(&grid->lookup, LOOKUP_KEY(0, name), sizeof(struct hour_grid_class));
}

static void
count_attempt(
    struct hour_grid *grid, struct hour_grid_class *class, const struct period_attempt *attempt)
{
	int64_t started = attempt->finished_at - llround(1000.0 * period_ran(attempt));
	uint32_t start = (uint32_t)(started / 1000), end = (uint32_t)(attempt->finished_at / 1000);
	float queued = period_queued(attempt);
	struct hour *hour =
	    &class->hours[hour_of((uint64_t)(started - llround(1000.0 * queued)) / 1000)];

	if (attempt->ran && start < end) {
		buf_add(&class->starts, &start, sizeof(start));
		buf_add(&class->ends, &end, sizeof(end));
	}
	if (!attempt->queue_known)
		return;
	hour->attempts++;
	hour->queued += queued;
	if (hour->worst == NULL || queued > hour->worst->queue)
		hour->worst = recent_runs_attempt(&grid->lookup.arena, attempt);
}

void
hour_grid_count(struct hour_grid *grid, const struct period *period)
{
	period_name name = NULL;
	struct hour_grid_class *class = NULL;

	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		for (size_t k = 0; pipeline->selected && k < pipeline->n_attempts; k++) {
			const struct period_attempt *attempt = &pipeline->attempts[k];

			if (attempt->trigger)
				continue;
			if (class == NULL || attempt->runner_class != name)
				class = class_of(grid, name = attempt->runner_class);
			count_attempt(grid, class, attempt);
		}
	}
}

/* A radix sort, since a class may have millions of times. */
static void
sort_times(uint32_t *times, size_t count)
{
	uint32_t *spare = base_calloc(count, sizeof(*spare)), *from = times, *to = spare;

	for (int shift = 0; shift < 32; shift += 8) {
		size_t places[257] = {0};

		for (size_t i = 0; i < count; i++)
			places[(from[i] >> shift & 255) + 1]++;
		for (size_t i = 1; i < 256; i++)
			places[i] += places[i - 1];
		for (size_t i = 0; i < count; i++)
			to[places[from[i] >> shift & 255]++] = from[i];
		from = to;
		to = to == spare ? times : spare;
	}
	free(spare);
}

static void
count_at_once(PageWeek *week, struct hour_grid_class *class)
{
	uint32_t *starts = (void *)class->starts.data, *ends = (void *)class->ends.data, from = 0;
	size_t count = class->starts.length / sizeof(*starts), begun = 0, ended = 0;

	if (count == 0)
		return;
	sort_times(starts, count);
	sort_times(ends, count);
	while (ended < count) {
		uint32_t running = (uint32_t)(begun - ended);
		uint32_t until =
		    begun < count && starts[begun] < ends[ended] ? starts[begun++] : ends[ended++];

		for (uint64_t k = 0; running > 0 && from < until && k < HOURS &&
		     from / HOUR + k <= (until - 1) / HOUR;
		     k++) {
			PageHour *hour = week->hours[hour_of(from + k * HOUR)];

			hour->at_once = GREATER(hour->at_once, running);
		}
		from = until;
	}
}

PageWeek *
hour_grid_week(struct arena *arena, struct hour_grid *grid, const char *runner_class)
{
	PageWeek *week = arena_message(arena, &page_week__descriptor);
	struct hour_grid_class *class = class_of(grid, runner_class);

	week->runner_class = arena_strdup(arena, runner_class);
	for (const struct hour *counted = class->hours; counted < class->hours + HOURS; counted++) {
		PageHour *hour = arena_message(arena, &page_hour__descriptor);

		hour->attempts = counted->attempts;
		hour->queue =
		    counted->attempts > 0 ? counted->queued / (double)counted->attempts : NAN;
		if (counted->worst != NULL)
			hour->worst = arena_clone(arena, counted->worst);
		ARENA_PUSH(arena, week->hours, week->n_hours, hour);
	}
	count_at_once(week, class);
	return week;
}

void
hour_grid_free(struct hour_grid *grid)
{
	for (size_t i = 0; i < grid->lookup.count; i++) {
		struct hour_grid_class *class = grid->lookup.records[i];

		buf_free(&class->starts);
		buf_free(&class->ends);
	}
	lookup_free(&grid->lookup);
}
