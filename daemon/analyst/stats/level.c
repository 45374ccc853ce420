#include "daemon/analyst/stats/level.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/stats/cut.h"
#include "daemon/analyst/stats/series.h"
#include "daemon/analyst/stats/step.h"
#include "daemon/analyst/stats/thresholds.h"

#define CUTS_MAX (CHANGE_MAX / 2)
#define DEPTH_MAX 5
#define BLOCKS 24

/* A change must be this large to be reported, however significant it is. */
static const struct threshold {
	double factor, difference;
	double days; /* on each side; queues have busy days and quiet ones */
	double caution;
} thresholds[] = {
    [FINDING__SUBJECT__DURATION] = {LEVEL_DURATION_FACTOR, LEVEL_DURATION_SECONDS, 0, 1},
    [FINDING__SUBJECT__QUEUE] = {LEVEL_QUEUE_FACTOR, LEVEL_QUEUE_SECONDS, LEVEL_QUEUE_DAYS,
	LEVEL_QUEUE_CAUTION},
    [FINDING__SUBJECT__CACHE] = {1, LEVEL_HIT_RATE, 0, 1},
};

struct study {
	struct series series;
	struct threshold threshold;
	double false_alarm;
	size_t cuts[CUTS_MAX + 2]; /* ascending, from 0 to the number of samples */
	size_t n_cuts, n_promised;
};

static bool
is_large(const struct study *study, double before, double after)
{
	double low = series_value(&study->series, fmin(before, after)),
	       high = series_value(&study->series, fmax(before, after));

	return high >= low * study->threshold.factor && high - low >= study->threshold.difference;
}

static void
split(struct study *study, struct series_range range, int depth)
{
	const struct series *series = &study->series;

	if (depth == DEPTH_MAX || series_length(range) < CHANGE_RUNS_LEAST ||
	    study->n_promised == CUTS_MAX)
		return;

	size_t cut = cut_find(series, range, study->false_alarm * (1 - LEVEL_STRETCH_ALARMS));
	struct series_range sides = range;

	if (cut == 0 && study->threshold.days == 0) {
		struct series_range stretch =
		    cut_find_stretch(series, range, study->false_alarm * LEVEL_STRETCH_ALARMS);

		cut = stretch.start;
		sides.end = stretch.end;
	}
	if (cut == 0)
		return;
	/* Further out, there may be other changes that are not yet cut off. */
	cut = step_place(series, series_within(sides, cut, CHANGE_REACH), cut);
	study->n_promised++;
	/* The later part goes first, since it is the one to keep if there are too many cuts. */
	split(study, (struct series_range){cut, range.end}, depth + 1);
	memmove(study->cuts + 2, study->cuts + 1, (study->n_cuts++ - 1) * sizeof(size_t));
	study->cuts[1] = cut;
	split(study, (struct series_range){range.start, cut}, depth + 1);
}

/* Theil and Sen's line through the levels of equal blocks. */
static struct step_line
fit_line(const struct series *series, struct series_range range)
{
	size_t count = series_length(range), blocks = LESSER(BLOCKS, count / 3), n_slopes = 0;
	float x[BLOCKS], y[BLOCKS], slopes[BLOCKS * BLOCKS / 2];

	for (size_t i = 0; i < blocks; i++) {
		struct series_range block = {
		    range.start + i * count / blocks, range.start + (i + 1) * count / blocks};

		x[i] = series->days[(block.start + block.end) / 2];
		y[i] = (float)series_level(series, block);
		for (size_t k = 0; k < i; k++)
			if (x[k] < x[i])
				slopes[n_slopes++] = (y[i] - y[k]) / (x[i] - x[k]);
	}

	double slope = n_slopes > 0 ? sample_quantile(slopes, n_slopes, 0.5) : 0;

	for (size_t i = 0; i < blocks; i++)
		y[i] -= (float)slope * x[i];
	return (struct step_line){sample_quantile(y, blocks, 0.5), slope};
}

static double
days_of(const struct series *series, size_t start, size_t end)
{
	return series->days[end - 1] - series->days[start];
}

static struct series_range
around(const struct study *study, size_t index)
{
	return (struct series_range){study->cuts[index - 1], study->cuts[index + 1]};
}

/* How much better a step fits than a line; below all others if it is small, brief or gradual. */
static double
merit(const struct study *study, size_t index)
{
	const struct series *series = &study->series;
	struct series_range range = around(study, index);
	size_t cut = study->cuts[index];
	struct step step = step_fit(series, range, cut);
	double size = step.levels[1] - step.levels[0], unfit = -1e6 + fabs(size);
	/* The level of a few runs is overstated by the very search that picked them. */
	double sure =
	    LESSER(cut - range.start, range.end - cut) < LEVEL_FEW_RUNS ? LEVEL_FEW_SHARE : 1;

	if (!is_large(study, step.levels[0], step.levels[0] + sure * size) ||
	    fmin(days_of(series, range.start, cut), days_of(series, cut, range.end)) <
		study->threshold.days)
		return unfit;
	/* A few mixed runs between two levels are one gradual change. */
	if (step.in_share && study->n_cuts > 3 &&
	    LESSER(cut - range.start, range.end - cut) < CHANGE_RUNS_LEAST)
		return unfit;
	/* A cut may have got its evidence from a change that has since got a cut of its own. */
	if ((step.in_share || study->n_promised > 1) &&
	    cut_confirm(series, range, (struct series_range){cut, cut + 1}, size > 0 ? 1 : -1,
		study->false_alarm / (study->n_cuts > 3 ? 4 : 1)) == 0)
		return unfit;
	if (step.in_share)
		return LEVEL_CUT_PRICE;

	struct step near = step_fit(series, series_within(range, cut, LEVEL_NEAR_RUNS), cut);
	double gain = step_against_line(series, range, cut, &step, fit_line(series, range));

	if ((near.levels[1] - near.levels[0]) / size < LEVEL_NEAR_SHARE &&
	    gain < 2 * LEVEL_CUT_PRICE)
		return unfit;
	/* What is too brief for a creep can only be a step. */
	return study->n_cuts == 3 && days_of(series, range.start, range.end) < LEVEL_CREEP_DAYS
	    ? fmax(gain, 0)
	    : gain;
}

/*
 * Cuts are removed one at a time, the weakest first, since each one's neighbours decide its merit.
 */
static void
prune(struct study *study)
{
	double merits[CUTS_MAX + 2];

	for (size_t i = 1; i + 1 < study->n_cuts; i++)
		merits[i] = merit(study, i);
	while (study->n_cuts > 2) {
		size_t weakest = 1;

		for (size_t i = 2; i + 1 < study->n_cuts; i++)
			weakest = merits[i] < merits[weakest] ? i : weakest;
		/*
		 * Several steps can be fitted to any slope, so each must improve the fit by enough.
		 */
		if (merits[weakest] >= (study->n_cuts > 3 ? LEVEL_CUT_PRICE : -LEVEL_CREEP_PRICE))
			return;
		study->n_cuts--;
		for (size_t i = weakest; i < study->n_cuts; i++)
			study->cuts[i] = study->cuts[i + 1];
		for (size_t i = weakest; i + 1 < study->n_cuts; i++)
			merits[i] = merits[i + 1];
		for (size_t i = GREATER(weakest - 1, 1); i <= weakest && i + 1 < study->n_cuts;
		     i++) {
			study->cuts[i] =
			    step_place(&study->series, around(study, i), study->cuts[i]);
			merits[i] = merit(study, i);
		}
	}
}

/* A steep ramp is cut more than once, but is one change. */
static void
join_ramps(struct study *study)
{
	size_t *cuts = study->cuts;

	for (size_t i = 1; i + 2 < study->n_cuts;) {
		if (step_pair_against_ramp(&study->series, &cuts[i - 1]) >= -LEVEL_CREEP_PRICE) {
			i++;
			continue;
		}
		cuts[i + 1] = (cuts[i] + cuts[i + 1]) / 2;
		memmove(&cuts[i], &cuts[i + 1], (--study->n_cuts - i) * sizeof(size_t));
	}
}

static bool
find_creep(struct change *change, const struct study *study, struct series_range range)
{
	const struct series *series = &study->series;
	double days = days_of(series, range.start, range.end);

	if (series_length(range) < CHANGE_RUNS_LEAST || days < LEVEL_CREEP_DAYS ||
	    cut_find(series, range, study->false_alarm) == 0)
		return false;

	struct step_line line = fit_line(series, range);
	double first = line.at_zero + line.per_day * series->days[range.start],
	       last = first + line.per_day * days;

	*change = (struct change){true, range.start, range.start, range.end,
	    series_value(series, first), series_value(series, last),
	    series->shares ? 7 * line.per_day : expm1(7 * line.per_day)};

	/* Medians that jump between modes can tilt a line that fits no better than a level one. */
	struct step level = {.blur = series->shares ? 0 : series_blur(series, range)};

	level.levels[0] = level.levels[1] = series_level(series, range);
	if (step_against_line(series, range, range.start, &level, line) > -LEVEL_CUT_PRICE)
		return false;
	/* A line through a step that is too small to report spans one and a half times as much. */
	return is_large(study, first, first + (last - first) / 1.5) &&
	    fabs(change->weekly) >= LEVEL_CREEP_WEEKLY;
}

/* Sets the levels on both sides of a located change. Returns whether the step is large. */
static bool
describe(struct change *change, const struct study *study)
{
	const struct series *series = &study->series;
	struct series_range range = {change->start, change->end};
	size_t cut = change->at;
	struct step step = step_fit(series, range, cut);

	change->before = series->shares
	    ? sample_rate(series->samples + range.start, cut - range.start)
	    : series_value(series, step.levels[0]);
	change->after = series->shares ? sample_rate(series->samples + cut, range.end - cut)
				       : series_value(series, step.levels[1]);
	change->in_share = step.in_share;
	change->limit = series_value(series, step.limit);
	change->share_before = step.shares[0];
	change->share_after = step.shares[1];
	return is_large(study, step.levels[0], step.levels[1]);
}

/* Only the samples in `range` can be studied. The caller frees `series.y`. */
static struct study
begin(const int64_t *times, const struct sample *samples, struct series_range range,
    Finding__Subject subject, double false_alarm)
{
	size_t count = range.end;
	float *memory = base_realloc(NULL, 3 * count * sizeof(float));
	struct series series = {samples, subject == FINDING__SUBJECT__CACHE,
	    subject == FINDING__SUBJECT__DURATION, thresholds[subject].caution, memory,
	    memory + count, memory + 2 * count};
	int64_t midnight = times[samples[range.start].at] / MS_PER_DAY * MS_PER_DAY;

	for (size_t i = range.start; i < range.end; i++) {
		series.y[i] =
		    series.shares ? samples[i].value : logf(1 + GREATER(samples[i].value, 0));
		series.days[i] = (float)(times[samples[i].at] - midnight) / (float)MS_PER_DAY;
	}
	return (struct study){series, thresholds[subject], false_alarm, .n_cuts = 1};
}

size_t
level_find(struct change changes[CHANGE_MAX], const int64_t *times, const struct samples *samples,
    Finding__Subject subject, double false_alarm)
{
	size_t found = 0;

	if (samples->count < CHANGE_RUNS_LEAST)
		return 0;

	struct series_range all = {0, samples->count};
	struct study study = begin(times, samples->items, all, subject, false_alarm);

	split(&study, all, 0);
	study.cuts[study.n_cuts++] = samples->count;
	prune(&study);
	join_ramps(&study);
	for (size_t i = 1; i + 1 < study.n_cuts; i++) {
		changes[found] = step_locate(&study.series, around(&study, i), study.cuts[i]);
		study.cuts[i] = changes[found].at;
		found += describe(&changes[found], &study);
	}
	for (size_t i = 0; study.n_promised > 0 && i + 1 < study.n_cuts; i++)
		found += find_creep(&changes[found], &study,
		    (struct series_range){study.cuts[i], study.cuts[i + 1]});
	free(study.series.y);
	return found;
}

bool
level_confirm(struct change *change, const int64_t *times, const struct samples *samples,
    Finding__Subject subject, struct change_hint hint, double false_alarm)
{
	hint.first = GREATER(hint.first, hint.start + 2);
	hint.last = LESSER(hint.last, hint.end - 2);
	if (hint.end < hint.start + CUT_SIDE_LEAST || hint.first > hint.last)
		return false;

	struct series_range all = {hint.start, hint.end};
	struct study study = begin(times, samples->items, all, subject, false_alarm);
	size_t cut = cut_confirm(&study.series, all,
	    (struct series_range){hint.first, hint.last + 1}, hint.rises ? 1 : -1, false_alarm);

	study.threshold.factor = sqrt(study.threshold.factor);
	study.threshold.difference /= 2;

	if (cut != 0)
		*change = step_locate(&study.series, all, cut);
	/* The levels must be those on both sides of the one place that was asked about. */
	if (cut != 0 && hint.first == hint.last) {
		change->at = cut;
		change_bound(change);
	}

	bool found = cut != 0 && describe(change, &study) && change_rises(change) == hint.rises;

	free(study.series.y);
	return found;
}
