#include "daemon/analyst/stats/step.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/cut.h"
#include "daemon/analyst/stats/noise.h"
#include "daemon/analyst/stats/ramp.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

#define SHARE_LEAST 0.02
#define SHIFT_REACH 64 /* bins, beyond the shift of the median */

/* Bhattacharyya's coefficient, of densities whose roots have been taken. */
static double
overlap(const struct series_density sides[2], int shift)
{
	int high = LESSER(sides[0].high, sides[1].high - shift);
	float sum = 0;

	for (int bin = GREATER(sides[0].low, sides[1].low - shift); bin <= high; bin++)
		sum += sides[0].bins[bin] * sides[1].bins[bin + shift];
	return sum;
}

/* The time above which the two sides' shares differ most surely: the middle of such a gap. */
static double
best_limit(const struct series *series, const struct series_range parts[2])
{
	struct series_density counts[2];
	double all[2], below[2] = {0}, least = INFINITY;
	int first = 0, last = 0;

	for (int side = 0; side < 2; side++) {
		all[side] = (double)series_length(parts[side]);
		series_count(&counts[side], series->y + parts[side].start, (size_t)all[side], 0);
	}
	for (int bin = LESSER(counts[0].low, counts[1].low);
	     bin < GREATER(counts[0].high, counts[1].high); bin++) {
		below[0] += series_density_at(&counts[0], bin);
		below[1] += series_density_at(&counts[1], bin);

		double loss = rate_entropy(below[0], all[0]) + rate_entropy(below[1], all[1]) -
		    rate_entropy(below[0] + below[1], all[0] + all[1]);

		if (loss < least)
			first = bin;
		if (loss <= least) {
			least = loss;
			last = bin;
		}
	}
	return ((first + last) / 2.0 + 1 - SERIES_BIN_OF_ZERO) / SERIES_BINS_PER_UNIT;
}

static struct step
fit_share(const struct series *series, const struct series_range parts[2])
{
	struct step step = {.limit = best_limit(series, parts)};
	double sums[2] = {0}, counts[2] = {0};

	for (int side = 0; side < 2; side++) {
		double count = (double)series_length(parts[side]);

		for (size_t i = parts[side].start; i < parts[side].end; i++) {
			bool slow = series->y[i] > step.limit;

			step.shares[side] += slow / count;
			step.levels[side] += series->samples[i].value / count;
			sums[slow] += series->y[i];
			counts[slow]++;
		}
		step.levels[side] = log1p(step.levels[side]);
	}
	step.in_share = fabs(step.shares[1] - step.shares[0]) >= STEP_SHARE_CHANGE &&
	    (step.shares[1] > step.shares[0]) == (step.levels[1] > step.levels[0]) &&
	    sums[1] / counts[1] - sums[0] / counts[0] >= STEP_MODES_APART;
	return step;
}

/* Leaves in `scratch` the runs as they would be without the shift. */
static float *
without_shift(const struct series *series, struct series_range range, size_t cut, double shift)
{
	for (size_t i = range.start; i < range.end; i++)
		series->scratch[i] = series->y[i] - (i >= cut ? (float)shift : 0);
	return series->scratch + range.start;
}

/*
 * A median jumps between modes, so the shift is the one that best aligns one side with the other.
 */
struct step
step_fit(const struct series *series, struct series_range range, size_t cut)
{
	struct series_range parts[] = {{range.start, cut}, {cut, range.end}};
	struct step step = {{series_level(series, parts[0]), series_level(series, parts[1])},
	    .blur = series->shares ? 0 : series_blur(series, range)};
	struct series_density sides[2];

	if (!series->has_modes)
		return step;
	for (int side = 0; side < 2; side++) {
		size_t count = series_length(parts[side]);

		series_count(&sides[side], series->y + parts[side].start, count, step.blur);
		for (int bin = sides[side].low; bin <= sides[side].high; bin++)
			sides[side].bins[bin] = sqrtf(sides[side].bins[bin] / (float)count);
	}

	int of_medians = (int)lround((step.levels[1] - step.levels[0]) * SERIES_BINS_PER_UNIT),
	    shift = 0;
	double unmoved = overlap(sides, 0), best = unmoved;

	for (int each = LESSER(of_medians, 0) - SHIFT_REACH;
	     each <= GREATER(of_medians, 0) + SHIFT_REACH; each++) {
		double fit = overlap(sides, each);

		if (fit > best) {
			best = fit;
			shift = each;
		}
	}

	double moved = (double)shift / SERIES_BINS_PER_UNIT;

	if (unmoved > best - STEP_SHIFT_GAIN) {
		struct step share = fit_share(series, parts);

		/* The modes stayed, or the best shift only aligns one mode with another. */
		if (share.in_share &&
		    (fabs(moved) <
			    fmin(fabs(share.levels[1] - share.levels[0]) / 2, STEP_STAYED_MOST) ||
			overlap(sides, shift / 2) < STEP_BETWEEN_MODES * unmoved))
			return share;
	}
	if (fabs(step.levels[1] - step.levels[0] - moved) > fabs(moved) / 5) {
		step.levels[0] = sample_quantile(
		    without_shift(series, range, cut, moved), series_length(range), 0.5);
		step.levels[1] = step.levels[0] + moved;
	}
	return step;
}

static double
loss_of_share(double y, double expected)
{
	expected = fmin(fmax(expected, SHARE_LEAST), 1 - SHARE_LEAST);
	return -y * log(expected) - (1 - y) * log(1 - expected);
}

static double
hit_of(const struct series *series, size_t i, double limit)
{
	return series->shares ? series->y[i] : series->y[i] > limit;
}

static struct change
locate(const struct series *series, struct series_range range, size_t cut, bool may_ramp)
{
	struct step step = step_fit(series, range, cut);
	size_t margin = LESSER(CUT_SIDE_LEAST / 2, LESSER(cut - range.start, range.end - cut));
	struct series_range allowed = series_within(
	    (struct series_range){range.start + margin, range.end - margin + 1}, cut, CHANGE_REACH);
	struct change change = {.start = range.start,
	    .at = cut,
	    .end = range.end,
	    .first_place = allowed.start,
	    .n_places = series_length(allowed)};
	const double *shares = series->shares ? step.levels : step.shares;
	float shift = (float)(step.levels[1] - step.levels[0]);
	bool of_times = !series->shares && !step.in_share;
	double sum = 0;
	struct noise noise;
	struct ramp_losses between;

	if (of_times)
		noise_fit(&noise, without_shift(series, range, cut, shift), series_length(range),
		    step.blur);
	for (size_t i = allowed.start; i < allowed.end; i++) {
		float y = series->y[i], own = y - (i >= cut ? shift : 0);
		double hit = hit_of(series, i, step.limit);
		float *losses = between.of[i - allowed.start];

		for (int stair = 0; of_times && stair <= RAMP_STAIRS;
		     stair += may_ramp ? 1 : RAMP_STAIRS)
			losses[stair] =
			    (float)noise_loss(&noise, y - shift * (float)stair / RAMP_STAIRS, own);
		change.losses[i - allowed.start] = (float)sum;
		sum += of_times ? losses[0] - losses[RAMP_STAIRS]
				: loss_of_share(hit, shares[0]) - loss_of_share(hit, shares[1]);
	}
	if (may_ramp)
		ramp_allow_for(&change, of_times ? &between : NULL);
	change_locate(&change);
	return change;
}

size_t
step_place(const struct series *series, struct series_range range, size_t cut)
{
	return locate(series, range, cut, false).at;
}

struct change
step_locate(const struct series *series, struct series_range range, size_t cut)
{
	return locate(series, range, cut, true);
}

static double
loss_of_all(const float *values, size_t count, int blur)
{
	struct series_density counts, density;
	double sum = 0;

	series_count(&counts, values, count, 0);
	series_count(&density, values, count, blur);
	for (int bin = counts.low; bin <= counts.high; bin++)
		if (counts.bins[bin] > 0)
			sum -= counts.bins[bin] *
			    log((double)density.bins[bin] * SERIES_BINS_PER_UNIT / (double)count +
				STEP_STRAY_SHARE);
	return sum;
}

double
step_against_line(const struct series *series, struct series_range range, size_t cut,
    const struct step *step, struct step_line line)
{
	size_t count = series_length(range);
	double sum = 0;

	if (series->shares) {
		for (size_t i = range.start; i < range.end; i++)
			sum += loss_of_share(
				   series->y[i], line.at_zero + line.per_day * series->days[i]) -
			    loss_of_share(series->y[i], step->levels[i >= cut]);
		return sum;
	}
	sum = loss_of_all(without_shift(series, range, cut, step->levels[1] - step->levels[0]),
	    count, step->blur);
	for (size_t i = range.start; i < range.end; i++)
		series->scratch[i] = series->y[i] -
		    (float)line.per_day * (series->days[i] - series->days[range.start]);
	return loss_of_all(series->scratch + range.start, count, step->blur) - sum;
}

/*
 * How far sample `i` has moved after two steps of these sizes, or on the ramp that would give such
 * steps. That ramp is twice as long as the distance between them.
 */
static double
moved_at(size_t i, const size_t cuts[4], const double sizes[2], bool on_ramp)
{
	double middle = (double)(cuts[2] - cuts[1]), whole = sizes[0] + sizes[1],
	       way = ((double)i + 0.5 - (double)cuts[1]) / (2 * middle) + sizes[0] / (2 * whole);

	return on_ramp ? whole * fmin(fmax(way, 0), 1)
		       : (i >= cuts[1]) * sizes[0] + (i >= cuts[2]) * sizes[1];
}

static double
shares_against_ramp(const struct series *series, const size_t cuts[4], double limit)
{
	double shares[3] = {0}, gain = 0;

	for (size_t part = 0; part < 3; part++)
		for (size_t i = cuts[part]; i < cuts[part + 1]; i++)
			shares[part] +=
			    hit_of(series, i, limit) / (double)(cuts[part + 1] - cuts[part]);

	double sizes[] = {shares[1] - shares[0], shares[2] - shares[1]};

	if (sizes[0] * sizes[1] <= 0)
		return INFINITY;
	for (size_t i = cuts[0]; i < cuts[3]; i++) {
		double hit = hit_of(series, i, limit);

		gain += loss_of_share(hit, shares[0] + moved_at(i, cuts, sizes, true)) -
		    loss_of_share(hit, shares[0] + moved_at(i, cuts, sizes, false));
	}
	return gain;
}

double
step_pair_against_ramp(const struct series *series, const size_t cuts[4])
{
	struct step first = step_fit(series, (struct series_range){cuts[0], cuts[2]}, cuts[1]),
		    second = step_fit(series, (struct series_range){cuts[1], cuts[3]}, cuts[2]);
	double sizes[] = {first.levels[1] - first.levels[0], second.levels[1] - second.levels[0]},
	       losses[2];

	if (series->shares || first.in_share || second.in_share)
		return shares_against_ramp(
		    series, cuts, first.in_share ? first.limit : second.limit);
	if (sizes[0] * sizes[1] <= 0)
		return INFINITY;
	for (int on_ramp = 0; on_ramp < 2; on_ramp++) {
		for (size_t i = cuts[0]; i < cuts[3]; i++)
			series->scratch[i] =
			    series->y[i] - (float)moved_at(i, cuts, sizes, on_ramp);
		losses[on_ramp] =
		    loss_of_all(series->scratch + cuts[0], cuts[3] - cuts[0], first.blur);
	}
	return losses[1] - losses[0];
}
