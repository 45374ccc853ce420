/*
 * Each test gives every run a score that depends on the values alone, never on their order. So the
 * chance of a sum of scores is that of a shuffle, however the values are distributed.
 */
#include "daemon/analyst/stats/cut.h"

#include <math.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

#define EVIDENCE_LEAST 6 /* z squared; less is not worth an exact test */
#define NEWTON_STEPS 12
#define COPY_ROUNDS 6
#define COPY_BLUR_LEAST 3 /* bins */

/* The runs of `part`, against the others of the range. */
struct contrast {
	struct series_range part;
	double sum; /* of their scores */
	double evidence; /* z squared */
};

struct scores {
	const struct series *series;
	struct series_range range;
	struct series_density counts;
	int distance, blur; /* in bins, for score_by_copy() */
	float of_bin[SERIES_BINS]; /* with mean 0 and variance 1 */
};

static void
score_by_rank(struct scores *scores)
{
	float below = 0;

	for (int bin = scores->counts.low; bin <= scores->counts.high; bin++) {
		scores->of_bin[bin] = below + scores->counts.bins[bin] / 2;
		below += scores->counts.bins[bin];
	}
}

/*
 * Models the runs as two copies of one distribution, `distance` apart, and fits it by smoothed
 * expectation-maximization. A run scores its chance of belonging to the slower copy. Ranks cannot
 * see that among modes.
 */
static void
score_by_copy(struct scores *scores)
{
	const struct series_density *counts = &scores->counts;
	int distance = scores->distance;
	float stray = CUT_STRAY_SHARE * (float)series_length(scores->range) / SERIES_BINS_PER_UNIT;
	struct series_density noise;

	noise.low = GREATER(counts->low - distance - scores->blur, 0);
	noise.high = LESSER(counts->high + scores->blur, SERIES_BINS - 1);
	for (int bin = counts->low; bin <= counts->high; bin++)
		scores->of_bin[bin] = 0.5f;
	for (int round = 0; round < COPY_ROUNDS; round++) {
		memset(noise.bins + noise.low, 0,
		    (size_t)(noise.high - noise.low + 1) * sizeof(float));
		for (int bin = counts->low; bin <= counts->high; bin++) {
			float slow = counts->bins[bin] * scores->of_bin[bin];

			noise.bins[bin] += counts->bins[bin] - slow;
			noise.bins[GREATER(bin - distance, 0)] += slow;
		}
		series_spread(&noise, scores->blur);
		for (int bin = counts->low; bin <= counts->high; bin++) {
			float slow = series_density_at(&noise, bin - distance) + stray;

			scores->of_bin[bin] = slow / (slow + noise.bins[bin] + stray);
		}
	}
}

static void
score_by_slowness(struct scores *scores)
{
	int quartile = scores->counts.low;

	for (float below = scores->counts.bins[quartile];
	     4 * below < (float)series_length(scores->range);)
		below += scores->counts.bins[++quartile];
	for (int bin = scores->counts.low; bin <= scores->counts.high; bin++)
		scores->of_bin[bin] = bin > quartile + CUT_SLOW_BINS;
}

/* Leaves each run's score in `scratch`. False if all are alike. */
static bool
score_runs(struct scores *scores, void (*score)(struct scores *))
{
	const struct series_density *counts = &scores->counts;
	double count = (double)series_length(scores->range), mean = 0, variance = 0;

	score(scores);
	for (int bin = counts->low; bin <= counts->high; bin++)
		mean += (double)counts->bins[bin] * scores->of_bin[bin];
	mean /= count;
	for (int bin = counts->low; bin <= counts->high; bin++)
		variance +=
		    counts->bins[bin] * (scores->of_bin[bin] - mean) * (scores->of_bin[bin] - mean);
	if (variance < 1e-9)
		return false;

	double scale = sqrt(count / variance);

	for (int bin = counts->low; bin <= counts->high; bin++)
		scores->of_bin[bin] = (float)((scores->of_bin[bin] - mean) * scale);
	for (size_t i = scores->range.start; i < scores->range.end; i++)
		scores->series->scratch[i] = scores->of_bin[series_bin(scores->series->y[i])];
	return true;
}

/*
 * Runs of one day are correlated, which weakens the evidence by this factor. It compares each day
 * with the next, so that other changes in the range do not inflate it.
 */
static double
day_effect(const struct scores *scores, struct contrast contrast)
{
	const struct series *series = scores->series;
	size_t count = series_length(scores->range), inside = series_length(contrast.part);
	double means[] = {-contrast.sum / (double)(count - inside), contrast.sum / (double)inside};
	double by_run = 0, by_day = 0, weights = 0, days = 0;
	struct {
		double sum, runs;
	} day = {0}, previous = {0};

	for (size_t i = scores->range.start; i < scores->range.end; i++) {
		double rest =
		    series->scratch[i] - means[i >= contrast.part.start && i < contrast.part.end];

		by_run += rest * rest;
		day.sum += rest;
		day.runs++;
		if (i + 1 < scores->range.end && (int)series->days[i + 1] == (int)series->days[i])
			continue;
		if (previous.runs > 0) {
			double weight = day.runs * previous.runs / (day.runs + previous.runs),
			       step = day.sum / day.runs - previous.sum / previous.runs;

			by_day += weight * weight * step * step;
			weights += weight;
			days++;
		}
		previous = day;
		day.sum = day.runs = 0;
	}
	if (by_run < 1e-6 || weights == 0)
		return series->caution;

	double effect = by_day / weights / (by_run / (double)count);

	/* Where a day effect is the exception, one standard error of it is attributed to chance. */
	return series->caution *
	    fmax(series->caution > 1 ? effect : effect / (1 + 2 / sqrt(days)), 1);
}

/*
 * The normal curve is far off in the tail, where a side is short or the scores are skewed. The
 * deviance of a logistic regression of the side on the score is the saddlepoint's z squared.
 */
static double
deviance(const struct scores *scores, struct contrast contrast)
{
	const struct series_density *counts = &scores->counts;
	double count = (double)series_length(scores->range),
	       inside = (double)series_length(contrast.part);
	double sum = contrast.sum * (1 - 0.15 / fmin(inside, count - inside)); /* keeps it finite */
	double a = log(inside / (count - inside)), b = 0, best = -INFINITY, da = 0, db = 0;

	for (int step = 0; step < NEWTON_STEPS; step++) {
		double fit = a * inside + b * sum, ga = inside, gb = sum, aa = 0, ab = 0, bb = 0;

		for (int bin = counts->low; bin <= counts->high; bin++) {
			if (counts->bins[bin] == 0)
				continue;

			double x = scores->of_bin[bin], odds = exp(fmin(a + b * x, 500));
			double expected = counts->bins[bin] * odds / (1 + odds),
			       weight = expected / (1 + odds);

			fit -= counts->bins[bin] * log1p(odds);
			ga -= expected;
			gb -= expected * x;
			aa += weight;
			ab += weight * x;
			bb += weight * x * x;
		}
		if (fit < best) { /* the step went too far */
			a -= da /= 2;
			b -= db /= 2;
			continue;
		}

		double gain = fit - best, determinant = aa * bb - ab * ab;

		best = fit;
		if (gain < 0.01 || determinant < 1e-12)
			break;
		da = (bb * ga - ab * gb) / determinant;
		db = (aa * gb - ab * ga) / determinant;

		double scale = fmin(1, 2 / fmax(fabs(db), 1e-9));

		a += da *= scale;
		b += db *= scale;
	}
	return 2 * (best + rate_entropy(inside, count));
}

static double
evidence_of(const struct scores *scores, struct contrast contrast)
{
	if (scores->series->caution == 1)
		contrast.evidence = deviance(scores, contrast);
	return fmax(contrast.evidence, 0) / day_effect(scores, contrast);
}

/* Among the cuts of `allowed`. `sign` is 1 for a rise, -1 for a fall, or 0 for either. */
static struct contrast
best_cut(const struct scores *scores, struct series_range allowed, int sign)
{
	struct series_range range = scores->range;
	double count = (double)series_length(range), sum = 0, best = 0;
	struct contrast contrast = {0};

	for (size_t i = range.start; i < allowed.end; i++) {
		double before = (double)(i - range.start), pairs = before * (count - before);

		if (sum * sum > best * pairs && i >= allowed.start && sum * sign <= 0) {
			best = sum * sum / pairs;
			contrast = (struct contrast){{range.start, i}, sum, best * (count - 1)};
		}
		sum += scores->series->scratch[i];
	}
	return contrast;
}

/* The chance that the greatest z score among these cuts is so high: Siegmund's formula. */
static double
chance_of(double evidence, struct series_range range, struct series_range allowed)
{
	double z = sqrt(evidence), first = (double)(allowed.start - range.start),
	       last = (double)(allowed.end - 1 - range.start), count = (double)series_length(range);
	double span = log(last * (count - first) / (first * (count - last)));
	double overshoot = exp(-0.583 * z * 2 / sqrt(count)), one = erfc(z / M_SQRT2);

	return fmin(one + z * exp(-evidence / 2) / sqrt(2 * M_PI) * span * overshoot,
	    one * (double)series_length(allowed));
}

size_t
cut_confirm(const struct series *series, struct series_range range, struct series_range allowed,
    int sign, double false_alarm)
{
	static const struct {
		void (*score)(struct scores *);
		double share; /* of the false alarms */
		int distance;
	} tests[] = {{score_by_rank, 0.55}, {score_by_slowness, 0.1},
	    /* From 13% to 61% more time, each a quarter further than the last. */
	    {score_by_copy, 0.05, 16}, {score_by_copy, 0.05, 20}, {score_by_copy, 0.05, 25},
	    {score_by_copy, 0.05, 31}, {score_by_copy, 0.05, 39}, {score_by_copy, 0.05, 49},
	    {score_by_copy, 0.05, 61}};
	struct scores scores = {series, range};
	size_t cut = 0;
	double least = false_alarm;

	series_count(&scores.counts, series->y + range.start, series_length(range), 0);
	if (series->has_modes)
		scores.blur = GREATER(series_blur(series, range) / 4, COPY_BLUR_LEAST);
	for (size_t i = 0; i < (series->has_modes ? COUNT(tests) : 1); i++) {
		scores.distance = tests[i].distance;
		if (!score_runs(&scores, tests[i].score))
			continue;

		struct contrast contrast = best_cut(&scores, allowed, sign);

		if (contrast.evidence <= (sign == 0 ? EVIDENCE_LEAST : 1))
			continue;

		double chance = chance_of(evidence_of(&scores, contrast), range, allowed) /
		    (series->has_modes ? tests[i].share : 1) / (sign == 0 ? 1 : 2);

		if (chance < least) {
			least = chance;
			cut = contrast.part.end;
		}
	}
	return cut;
}

size_t
cut_find(const struct series *series, struct series_range range, double false_alarm)
{
	return cut_confirm(series, range,
	    (struct series_range){range.start + CUT_SIDE_LEAST, range.end - CUT_SIDE_LEAST + 1}, 0,
	    false_alarm);
}

struct series_range
cut_find_stretch(const struct series *series, struct series_range range, double false_alarm)
{
	size_t count = series_length(range), tries = 0;
	const float *score = series->scratch;
	struct contrast best = {0};
	struct scores scores = {series, range};

	series_count(&scores.counts, series->y + range.start, series_length(range), 0);
	if (!score_runs(&scores, score_by_rank))
		return best.part;
	for (size_t width = CUT_STRETCH_RUNS; 3 * width < 2 * count; width += width / 2) {
		double scale = (double)(count - 1) / (double)(width * (count - width)), sum = 0;
		size_t first = range.start + CUT_SIDE_LEAST;

		for (size_t i = first; i + CUT_SIDE_LEAST < range.end; i++) {
			sum += score[i] - (i >= first + width ? score[i - width] : 0);
			if (i + 1 >= first + width && sum * sum * scale > best.evidence)
				best = (struct contrast){
				    {i + 1 - width, i + 1}, sum, sum * sum * scale};
		}
		tries += count * CUT_STRETCH_RUNS / width;
	}
	return best.evidence > 2 * EVIDENCE_LEAST &&
		(double)tries * erfc(sqrt(evidence_of(&scores, best) / 2)) <= false_alarm
	    ? best.part
	    : (struct series_range){0};
}
