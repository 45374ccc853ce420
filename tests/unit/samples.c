/* Quantiles and means, and the verdicts on two sets of samples. */
#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/verdict.h"
#include "tests/unit/unit.h"

#define ALARM 0.02
#define WORSE COMPARISON__VERDICT__WORSE
#define BETTER COMPARISON__VERDICT__BETTER
#define SAME COMPARISON__VERDICT__SAME
#define TOO_EARLY COMPARISON__VERDICT__TOO_EARLY

static void
quantiles_lie_between_the_nearest_values(void **state)
{
	float values[] = {40, 10, 1000, 20, 30};

	assert_true(sample_quantile(values, 5, 0) == 10);
	assert_true(sample_quantile(values, 5, 0.125) == 15);
	assert_true(sample_quantile(values, 5, 0.5) == 30);
	assert_true(sample_quantile(values, 5, 0.875) == 520);
	assert_true(sample_quantile(values, 5, 1) == 1000);
	assert_true(isnan(sample_quantile(values, 0, 0.5)));
}

static void
every_rank_is_found_among_ties(void **state)
{
	float values[257];

	for (size_t ties = 1; ties <= 300; ties *= 4) {
		for (size_t rank = 0; rank < COUNT(values); rank++) {
			size_t expected = rank / ties;

			for (size_t i = 0; i < COUNT(values); i++) {
				size_t value = i * 100 % COUNT(values) / ties;

				values[i] = (float)value;
			}
			assert_true(sample_quantile(values, COUNT(values), (double)rank / 256) ==
			    (double)expected);
		}
	}
}

static void
a_median_keeps_the_order_and_a_rate_is_weighted(void **state)
{
	struct sample samples[] = {{0, 1, 1}, {1, 0, 4}, {2, 0.5f, 2}, {3, 0.25f, 0}};

	assert_true(sample_median(samples, 4) == 0.375);
	assert_true(samples[0].value == 1 && samples[1].value == 0 && samples[2].value == 0.5f);
	assert_true(sample_rate(samples, 4) == 2.0 / 7);
	assert_true(isnan(sample_rate(samples + 3, 1)));
	assert_true(isnan(sample_median(samples, 0)));
}

static void
times_are_judged(void **state)
{
	/* A side's runs take `seconds`, and up to four times `step` more. */
	static const struct {
		size_t runs;
		float seconds[2], step;
		Comparison__Verdict verdict;
	} cases[] = {
	    {20, {100, 150}, 1, WORSE},
	    {20, {150, 100}, 1, BETTER},
	    {20, {100, 100}, 1, SAME},
	    {20, {100, 102}, 0, SAME}, /* sure, but under 3% */
	    {20, {100, 104}, 0, WORSE},
	    {20, {2, 2.5f}, 0, SAME}, /* under a second */
	    {20, {100, 120}, 50, SAME}, /* lost in the noise */
	    {9, {100, 100}, 1, TOO_EARLY},
	    {2, {100, 150}, 0, TOO_EARLY}, /* one order in six gives this */
	    {4, {100, 150}, 0, WORSE}, /* one in 70 */
	    {0, {100, 150}, 0, TOO_EARLY},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct samples sides[2] = {0};

		for (size_t side = 0; side < 2; side++)
			for (uint32_t run = 0; run < cases[i].runs; run++)
				sample_add(&sides[side],
				    (struct sample){run,
					cases[i].seconds[side] + (float)(run % 5) * cases[i].step,
					1});
		if (verdict_of_times(sides, ALARM) != cases[i].verdict)
			fail_msg("case %zu is %d", i, verdict_of_times(sides, ALARM));
		sample_free(&sides[0]);
		sample_free(&sides[1]);
	}
}

static void
rates_are_judged(void **state)
{
	static const struct {
		struct rate_tally sides[2];
		Comparison__Verdict verdict;
	} cases[] = {
	    {{{5, 100}, {30, 100}}, WORSE},
	    {{{30, 100}, {5, 100}}, BETTER},
	    {{{20, 100}, {24, 100}}, SAME},
	    {{{0, 10}, {0, 10}}, SAME},
	    {{{0, 10}, {0, 9}}, TOO_EARLY},
	    {{{5, 100}, {0, 0}}, TOO_EARLY},
	    {{{5, 100}, {0, 20}}, TOO_EARLY}, /* luck gives no hit in one case of three */
	    {{{5, 100}, {1, 20}}, TOO_EARLY}, /* not even a cure would show yet */
	    {{{5, 100}, {0, 200}}, BETTER},
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		if (verdict_of_rates(cases[i].sides, ALARM) != cases[i].verdict)
			fail_msg("case %zu is %d", i, verdict_of_rates(cases[i].sides, ALARM));
}

UNIT_MAIN(cmocka_unit_test(quantiles_lie_between_the_nearest_values),
    cmocka_unit_test(every_rank_is_found_among_ties),
    cmocka_unit_test(a_median_keeps_the_order_and_a_rate_is_weighted),
    cmocka_unit_test(times_are_judged), cmocka_unit_test(rates_are_judged))
