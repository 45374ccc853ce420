#include "daemon/analyst/stats/verdict.h"

#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "daemon/analyst/stats/thresholds.h"

static struct rate_tally
above(const struct samples *samples, double limit)
{
	struct rate_tally tally = {0, (double)samples->count};

	for (size_t i = 0; i < samples->count; i++)
		tally.hits += samples->items[i].value > limit;
	return tally;
}

/*
 * The evidence that more runs are slow on the first side. The outer limits see a change in only
 * some runs, and `between` sees the fix of a slowdown that began within the earlier side.
 */
static double
evidence_of_slower(const struct samples *slow, const struct samples *fast, double between)
{
	size_t count = slow->count + fast->count;
	const double shares[] = {0.1, (double)fast->count / (double)count, 0.9};
	float *all = base_calloc(count, sizeof(float));
	double best = rate_evidence(above(slow, between), above(fast, between));

	for (size_t i = 0; i < count; i++)
		all[i] = (i < slow->count ? slow->items[i] : fast->items[i - slow->count]).value;
	for (size_t i = 0; i < COUNT(shares); i++) {
		double limit = sample_quantile(all, count, shares[i]);

		best = fmax(best, rate_evidence(above(slow, limit), above(fast, limit)));
	}
	free(all);
	return best;
}

Comparison__Verdict
verdict_of_times(const struct samples sides[2], double false_alarm)
{
	double before = sample_rate(sides[0].items, sides[0].count),
	       change = sample_rate(sides[1].items, sides[1].count) - before;
	bool rose = change > 0;

	if (isfinite(change) && fabs(change) >= fmax(VERDICT_SHARE_LEAST * before, 1) &&
	    rate_is_sure(
		evidence_of_slower(&sides[rose], &sides[!rose], before + change / 2), false_alarm))
		return rose ? COMPARISON__VERDICT__WORSE : COMPARISON__VERDICT__BETTER;
	return LESSER(sides[0].count, sides[1].count) < VERDICT_RUNS_LEAST
	    ? COMPARISON__VERDICT__TOO_EARLY
	    : COMPARISON__VERDICT__SAME;
}

Comparison__Verdict
verdict_of_rates(const struct rate_tally sides[2], double false_alarm)
{
	if (sides[0].tries == 0 || sides[1].tries == 0)
		return COMPARISON__VERDICT__TOO_EARLY;

	double evidence = rate_evidence(sides[1], sides[0]);

	if (rate_is_sure(fabs(evidence), false_alarm))
		return evidence > 0 ? COMPARISON__VERDICT__WORSE : COMPARISON__VERDICT__BETTER;

	/* It looks fixed, or there are too few runs yet for even a fix to show. */
	bool may_be_cured = sides[0].hits > 0 &&
	    (sides[1].hits == 0 ||
		(sides[1].tries < sides[0].tries &&
		    !rate_is_sure(rate_evidence(sides[0], (struct rate_tally){0, sides[1].tries}),
			false_alarm)));

	return may_be_cured || fmin(sides[0].tries, sides[1].tries) < VERDICT_RUNS_LEAST
	    ? COMPARISON__VERDICT__TOO_EARLY
	    : COMPARISON__VERDICT__SAME;
}
