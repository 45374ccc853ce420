/* The detector for rates, and the tests of chance. */
#include <math.h>
#include <stdlib.h>

#include "daemon/analyst/stats/rate.h"
#include "tests/unit/unit.h"

#define ALARM 0.01

static struct change changes[CHANGE_MAX];
static struct samples series;

static void
add(size_t count, double rate)
{
	static uint64_t dice = 1;

	for (size_t i = 0; i < count; i++) {
		dice = dice * 6364136223846793005U + 1442695040888963407U;
		sample_add(&series,
		    (struct sample){
			(uint32_t)series.count, (double)(dice >> 11) < rate * 0x1p53, 1});
	}
}

static int
clear(void **state)
{
	sample_free(&series);
	series = (struct samples){0};
	return 0;
}

static void
steady_rates_raise_few_alarms(void **state)
{
	static const double rates[] = {0.02, 0.1, 0.5, 0.9};
	size_t alarms = 0;

	assert_int_equal(rate_find(changes, &series, ALARM), 0);
	for (size_t i = 0; i < 2000; i++) {
		series.count = 0;
		add(30 + i % 7 * 100, rates[i % 4]);
		alarms += rate_find(changes, &series, ALARM) > 0;
	}
	print_message("alarms in 2000 steady series: %zu\n", alarms);
	assert_in_range(alarms, 0, 2000 * ALARM);
}

static void
an_episode_is_a_rise_and_a_fall(void **state)
{
	add(301, 0);
	add(7, 1);
	add(400, 0);
	assert_int_equal(rate_find(changes, &series, ALARM), 2);
	assert_int_equal(changes[0].at, 301);
	assert_int_equal(changes[1].at, 308);
	assert_true(changes[0].before == 0 && changes[0].after == 1 && changes[1].after == 0);
	/* One pass before seven failures has a chance of 5%. A failure before the rise has none. */
	assert_int_equal(changes[0].earliest, 300);
	assert_int_equal(changes[0].latest, 301);

	struct rate_episode episode = rate_latest_episode(&series, ALARM);

	assert_false(episode.ongoing);
	assert_int_equal(episode.rise.at, 301);
	assert_int_equal(episode.rise.end, 308);
}

static void
heavy_samples_give_a_chance_near_one(void **state)
{
	add(50, 0);
	add(50, 1);
	for (size_t i = 0; i < series.count; i++)
		series.items[i].weight = 1600;
	assert_int_equal(rate_find(changes, &series, ALARM), 1);
	assert_true(changes[0].at == 50 && changes[0].chance > 0.9);
}

static void
the_doubt_of_a_noisy_rise_holds_its_place(void **state)
{
	size_t right = 0;

	for (size_t i = 0; i < 200; i++) {
		series.count = 0;
		add(150, 0.05);
		add(100, 0.45);
		right += rate_find(changes, &series, ALARM) == 1 &&
		    labs((long)changes[0].at - 150) <= changes[0].doubt;
	}
	assert_in_range(right, 180, 200);
}

static void
a_few_hits_are_over_after_a_long_calm(void **state)
{
	for (size_t i = 0; i < 3; i++) {
		add(9, 0);
		add(1, 1);
	}
	add(20, 0);
	assert_true(rate_latest_episode(&series, ALARM).ongoing);
	add(80, 0);
	assert_false(rate_latest_episode(&series, ALARM).ongoing);
}

static void
evidence_has_a_sign(void **state)
{
	struct rate_tally all = {10, 10}, none = {0, 10};

	assert_float_equal(rate_evidence(all, none), 20 * log(2), 1e-4);
	assert_float_equal(rate_evidence(none, all), -20 * log(2), 1e-4);
	assert_float_equal(rate_evidence_above(all, 0.5), 10 * log(2), 1e-4);
	assert_float_equal(rate_evidence_above(none, 0.5), -10 * log(2), 1e-4);
}

static void
a_streak_is_judged_by_the_other_streaks(void **state)
{
	assert_true(rate_is_streak(4, (struct rate_tally){0, 100}, ALARM));
	assert_false(rate_is_streak(4, (struct rate_tally){30, 100}, ALARM));
}

UNIT_MAIN(cmocka_unit_test_teardown(steady_rates_raise_few_alarms, clear),
    cmocka_unit_test_teardown(an_episode_is_a_rise_and_a_fall, clear),
    cmocka_unit_test_teardown(heavy_samples_give_a_chance_near_one, clear),
    cmocka_unit_test_teardown(the_doubt_of_a_noisy_rise_holds_its_place, clear),
    cmocka_unit_test_teardown(a_few_hits_are_over_after_a_long_calm, clear),
    cmocka_unit_test(evidence_has_a_sign),
    cmocka_unit_test(a_streak_is_judged_by_the_other_streaks))
