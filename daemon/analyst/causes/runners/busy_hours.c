#include "daemon/analyst/causes/runners/busy_hours.h"

#include <math.h>
#include <stdlib.h>

#include "common/text.h"
#include "daemon/analyst/stats/thresholds.h"

struct moments {
	double count, sum, squares;
};

/* A day or a week that had pipelines both within the hours and outside them. */
struct day {
	size_t start, end; /* samples */
	double margin; /* above 0 if it is busy */
};

static void
note(struct moments *moments, float seconds)
{
	double level = log1pf(seconds);

	moments->count++;
	moments->sum += level;
	moments->squares += level * level;
}

/* How many standard errors a part's mean lies above the rest's. */
static double
z_of(struct moments part, struct moments all)
{
	double rest = all.count - part.count, mean = all.sum / all.count;

	if (part.count == 0 || rest == 0)
		return 0;
	return (part.sum - part.count * mean) /
	    sqrt(fmax(all.squares / all.count - mean * mean, 1e-4) * part.count * rest / all.count);
}

static struct pool_hours
busiest(const struct timeline *waits, enum pool_cycle cycle, size_t start, size_t end, double *best)
{
	struct moments by_hour[POOL_WEEK] = {0}, all = {0};
	struct pool_hours found = {0};

	for (size_t t = start; t < end; t++) {
		note(
		    &by_hour[pool_hour_of(waits->times[t]) % cycle], waits->samples.items[t].value);
		note(&all, waits->samples.items[t].value);
	}
	*best = 0;
	for (int from = 0; from < (int)cycle; from++) {
		struct moments part = {0};

		for (int count = 1; by_hour[from].count > 0 && count <= BUSY_HOURS_MOST; count++) {
			part.count += by_hour[(from + count - 1) % (int)cycle].count;
			part.sum += by_hour[(from + count - 1) % (int)cycle].sum;
			if (z_of(part, all) > *best) {
				*best = z_of(part, all);
				found = (struct pool_hours){cycle, from, count};
			}
		}
	}
	return found;
}

static size_t
list_days(const struct timeline *waits, struct pool_hours hours, struct day *days)
{
	size_t count = 0;

	for (size_t start = 0, end = 0; start < waits->samples.count; start = end) {
		int64_t date = pool_hour_of(waits->times[start]) / hours.cycle;
		struct moments sides[2] = {0};

		for (; end < waits->samples.count &&
		     pool_hour_of(waits->times[end]) / hours.cycle == date;
		     end++)
			note(&sides[pool_is_within(hours, waits->times[end])],
			    waits->samples.items[end].value);
		if (sides[0].count > 0 && sides[1].count > 0)
			days[count++] = (struct day){start, end,
			    sides[1].sum / sides[1].count - sides[0].sum / sides[0].count -
				log(BUSY_HOURS_DAY_FACTOR)};
	}
	return count;
}

struct stretch {
	size_t start, end; /* samples */
	size_t days, busy_days;
};

/* The consecutive days with the greatest sum of margins. */
static struct stretch
worst_stretch(const struct timeline *waits, struct pool_hours hours)
{
	struct day *days = base_calloc(waits->samples.count, sizeof(*days));
	size_t count = list_days(waits, hours, days), first = 0, end = 0;
	double best = 0, sum = 0;

	for (size_t i = 0, from = 0; i < count; i++) {
		from = sum > 0 ? from : i;
		sum = fmax(sum, 0) + days[i].margin;
		if (sum > best) {
			best = sum;
			first = from;
			end = i + 1;
		}
	}
	first = first < BUSY_HOURS_CALM_DAYS ? 0 : first;
	end = count - end < BUSY_HOURS_CALM_DAYS ? count : end;

	struct stretch stretch = {first == 0 ? 0 : days[first].start,
	    end == count || end == 0 ? waits->samples.count : days[end - 1].end, end - first};

	for (size_t i = first; i < end; i++)
		stretch.busy_days += days[i].margin > 0;
	free(days);
	return stretch;
}

/* The caller sets `hours->cycle`. */
static bool
find_hours(
    const struct timeline *waits, bool partial, struct pool_hours *hours, struct stretch *stretch)
{
	size_t long_waits = 0,
	       days_least = (size_t)BUSY_HOURS_DAYS * (partial ? BUSY_HOURS_PARTIAL : 1);
	double z;

	/* Most jobs seldom wait that long, so the search is skipped for them. */
	for (size_t i = 0; i < waits->samples.count; i++)
		long_waits += waits->samples.items[i].value >= BUSY_HOURS_SECONDS;
	if (partial && long_waits < days_least)
		return false;
	*hours = busiest(waits, hours->cycle, 0, waits->samples.count, &z);
	if (hours->count == 0)
		return false;
	*stretch = worst_stretch(waits, *hours);
	*hours = busiest(waits, hours->cycle, stretch->start, stretch->end, &z);
	if (z < (partial ? BUSY_HOURS_PARTIAL_Z : BUSY_HOURS_Z))
		return false;
	*stretch = worst_stretch(waits, *hours);
	return stretch->busy_days >= days_least &&
	    (double)stretch->busy_days >= BUSY_HOURS_DAYS_SHARE * (double)stretch->days;
}

bool
busy_hours_show(const struct timeline *waits)
{
	struct pool_hours hours = {POOL_DAY};
	struct stretch stretch;

	return find_hours(waits, true, &hours, &stretch);
}

/* The runner time of one origin in those hours, and where most of it went. */
struct load {
	double seconds, most;
	const char *repo, *workflow;
};

/* Returns the runner time of all origins. */
static double
weigh_origins(const struct pool *pool, struct pool_window window, struct load *loads, size_t count)
{
	double all = 0;

	for (size_t q = 0; q < pool->n_queues; q++) {
		const Queue *rows = pool->queues[q]->rows;
		const Charges *names = pool->queues[q]->project->queue_names;
		double *by_kind = base_calloc(names->n_kinds, sizeof(double));

		for (size_t i = 0; i < rows->n_ran; i++)
			if (rows->created[i] >= window.start && rows->created[i] < window.end &&
			    pool_is_within(window.judged_hours, rows->created[i]))
				by_kind[rows->kind[i]] += rows->ran[i];
		for (size_t k = 0; k < names->n_kinds; k++) {
			struct load *load =
			    &loads[LESSER((size_t)names->kinds[k]->origin, count - 1)];

			all += by_kind[k];
			load->seconds += by_kind[k];
			if (by_kind[k] > load->most)
				*load = (struct load){load->seconds, by_kind[k], names->repo,
				    names->kinds[k]->workflow};
		}
		free(by_kind);
	}
	return all;
}

static void
name_who_fills(struct pool *pool, Finding *finding, struct pool_window window)
{
	static const struct {
		const char *who, *advice;
	} fillers[] = {
	    [RUN_ORIGIN__BOT] = {"Bots' pipelines",
		"Have the bots open their merge requests when nobody is at work, or fewer at once."},
	    [RUN_ORIGIN__SCHEDULE] = {"Scheduled pipelines",
		"Move the scheduled pipelines to hours when nobody is at work."},
	    [RUN_ORIGIN__OTHER] = {"Pipelines that no push started",
		"Start those pipelines at other hours, or give them runners of their own."}};
	struct arena *arena = pool->joint->arena;
	struct load loads[COUNT(fillers)] = {0};
	double all = weigh_origins(pool, window, loads, COUNT(loads));

	finding->advice = BUSY_HOURS_ADD_RUNNERS;
	for (size_t i = 0; i < COUNT(fillers); i++) {
		const struct load *load = &loads[i];

		if (fillers[i].who == NULL || load->seconds <= BUSY_HOURS_FILLED_SHARE * all)
			continue;
		finding->what = arena_printf(arena, "%s %s take %.0f%% of the runners' time then.",
		    finding->what, fillers[i].who, 100 * load->seconds / all);
		finding->detail =
		    arena_printf(arena, "%s The largest load is from `%s%s%s`.", finding->detail,
			load->repo, load->workflow[0] != '\0' ? " " : "", load->workflow);
		finding->advice = (char *)fillers[i].advice;
	}
}

static void
describe(struct pool *pool, Finding *finding, struct pool_window window, struct stretch stretch)
{
	static const char *const weekdays[] = {" on Mondays", " on Tuesdays", " on Wednesdays",
	    " on Thursdays", " on Fridays", " on Saturdays", " on Sundays"};
	struct arena *arena = pool->joint->arena;
	struct pool_hours hours = window.judged_hours;
	bool weekly = hours.cycle == POOL_WEEK;

	finding->kind = FINDING__KIND__RECURRING;
	finding->what =
	    arena_printf(arena, "%s for %s%s from %02d:00 to %02d:00 UTC, and %s at other hours.",
		text_duration(finding->after).text, pool->words,
		weekly ? weekdays[hours.from / POOL_DAY] : "", hours.from % POOL_DAY,
		(hours.from + hours.count - 1) % POOL_DAY + 1, text_duration(finding->before).text);
	finding->detail = arena_printf(arena,
	    "The wait at least doubled in those hours %s %zu of %zu %s from %s to %s.",
	    weekly ? "in" : "on", stretch.busy_days, stretch.days, weekly ? "weeks" : "days",
	    finding_date(arena, finding->start), finding_date(arena, finding->end));
	name_who_fills(pool, finding, window);
}

bool
busy_hours_find(struct pool *pool, enum pool_cycle cycle)
{
	struct pool_hours hours = {cycle};
	struct stretch stretch;
	double waits[2];

	if (!find_hours(&pool->waits, pool->partial, &hours, &stretch))
		return false;

	const int64_t *times = pool->waits.times;
	struct pool_window window = {times[stretch.start],
	    stretch.end < pool->waits.samples.count ? times[stretch.end] : INT64_MAX,
	    .judged_hours = hours};
	struct pool_least least = {
	    BUSY_HOURS_FACTOR * (pool->partial ? BUSY_HOURS_PARTIAL : 1), BUSY_HOURS_SECONDS};

	if (!pool_compare(pool, window, true, least, waits))
		return false;

	Finding *finding = pool_add_finding(pool, cycle == POOL_DAY ? "hours" : "weekly hours",
	    window, times[stretch.end - 1], waits);

	if (finding == NULL)
		return false;
	describe(pool, finding, window, stretch);
	return true;
}
