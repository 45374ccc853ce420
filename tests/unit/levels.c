/* The detector for levels, and its parts: cuts, steps and noise. */
#include <math.h>

#include "daemon/analyst/stats/cut.h"
#include "daemon/analyst/stats/level.h"
#include "daemon/analyst/stats/noise.h"
#include "daemon/analyst/stats/step.h"
#include "tests/unit/unit.h"

#define ALARM 0.01
#define RUNS_MAX 1000
#define RUNS_PER_DAY 4
#define DURATION FINDING__SUBJECT__DURATION

/* cmocka's own comparison lets NaN pass. */
#define assert_near(value, expected, margin) assert_true(fabs((value) - (expected)) <= (margin))

static struct change changes[CHANGE_MAX];
static struct sample items[RUNS_MAX];
static struct samples runs = {.items = items};
static int64_t times[RUNS_MAX];
static float logarithms[RUNS_MAX], days[RUNS_MAX], scratch[RUNS_MAX];
static const struct series series = {.samples = items,
    .has_modes = true,
    .caution = 1,
    .y = logarithms,
    .days = days,
    .scratch = scratch};
static uint64_t dice;

static int
clear(void **state)
{
	runs.count = 0;
	dice = 1;
	return 0;
}

static double
uniform(void)
{
	dice = dice * 6364136223846793005U + 1442695040888963407U;
	return ((double)(dice >> 12) + 0.5) / 0x1p52;
}

static double
normal(void)
{
	double radius = sqrt(-2 * log(uniform()));

	return radius * cos(2 * M_PI * uniform());
}

/* Log-normal runs with a median of `seconds`. */
static void
add(size_t count, double seconds, double noise)
{
	for (size_t end = runs.count + count; runs.count < end; runs.count++) {
		size_t i = runs.count;

		items[i] =
		    (struct sample){(uint32_t)i, (float)(seconds * exp(noise * normal())), 1};
		times[i] = (int64_t)i * MS_PER_DAY / RUNS_PER_DAY;
		logarithms[i] = log1pf(items[i].value);
		days[i] = (float)i / RUNS_PER_DAY;
	}
}

static struct series_range
all(void)
{
	return (struct series_range){0, runs.count};
}

static size_t
find(Finding__Subject subject)
{
	return level_find(changes, times, &runs, subject, ALARM);
}

static void
steady_series_are_seldom_cut(void **state)
{
	size_t cuts = 0, stretches = 0;

	for (size_t i = 0; i < 1000; i++) {
		runs.count = 0;
		for (size_t run = 0; run < 30 + i % 5 * 60; run++)
			add(1, i % 2 == 1 && uniform() < 0.3 ? 160 : 100, 0.1);
		cuts += cut_find(&series, all(), ALARM) != 0;
		stretches += series_length(cut_find_stretch(&series, all(), ALARM)) != 0;
	}
	print_message("in 1000 steady series: %zu cuts, %zu stretches\n", cuts, stretches);
	assert_in_range(cuts, 0, 1000 * ALARM);
	assert_in_range(stretches, 0, 1000 * ALARM);
}

static void
a_cut_is_confirmed_only_in_its_direction(void **state)
{
	struct series_range allowed = {35, 45};

	add(40, 100, 0.02);
	add(30, 150, 0.02);
	assert_int_equal(cut_find(&series, all(), ALARM), 40);
	assert_int_equal(cut_confirm(&series, all(), allowed, 1, ALARM), 40);
	assert_int_equal(cut_confirm(&series, all(), allowed, -1, ALARM), 0);
	assert_int_equal(cut_find(&series, (struct series_range){0, 40}, ALARM), 0);
}

static void
a_stretch_is_a_rise_and_a_fall(void **state)
{
	add(200, 100, 0.02);
	add(15, 200, 0.02);
	add(200, 100, 0.02);

	struct series_range stretch = cut_find_stretch(&series, all(), ALARM);

	assert_int_equal(stretch.start, 200);
	assert_int_equal(stretch.end, 215);
	assert_int_equal(find(DURATION), 2);
	assert_int_equal(changes[0].at, 200);
	assert_int_equal(changes[1].at, 215);
	assert_true(change_rises(&changes[0]) && !change_rises(&changes[1]));
}

static void
a_step_is_located_from_a_cut_nearby(void **state)
{
	add(50, 100, 0.02);
	add(50, 150, 0.02);

	struct step step = step_fit(&series, all(), 50);
	struct change change = step_locate(&series, all(), 46);

	assert_false(step.in_share);
	assert_near(series_value(&series, step.levels[0]), 100, 1.5);
	assert_near(series_value(&series, step.levels[1]), 150, 2);
	assert_int_equal(change.at, 50);
	assert_in_range(change.doubt, 0, 1);
	assert_true(change.chance > 0.9);

	struct step_line line = {log(101), log(1.5) / days[99]};

	assert_true(step_against_line(&series, all(), 50, &step, line) > 20);
}

static void
more_slow_runs_are_a_change_of_share(void **state)
{
	for (size_t i = 0; i < 200; i++)
		add(1, i % 10 < (i < 100 ? 1 : 6) ? 300 : 100, 0.03);

	struct step step = step_fit(&series, all(), 100);

	assert_true(step.in_share);
	assert_near(step.shares[0], 0.1, 0.05);
	assert_near(step.shares[1], 0.6, 0.05);
	assert_near(series_value(&series, step.levels[0]), 120, 2);
	assert_near(series_value(&series, step.levels[1]), 220, 3);
	assert_in_range(series_value(&series, step.limit), 101, 299);
}

static void
noise_has_the_density_of_its_source(void **state)
{
	static struct noise noise;
	const float middle = 5, nowhere = 0;
	const double deviation = 0.1, at_middle = log(deviation * sqrt(2 * M_PI));

	for (size_t i = 0; i < RUNS_MAX; i++)
		logarithms[i] = middle + (float)(deviation * normal());
	logarithms[0] = 8;
	noise_fit(&noise, logarithms, RUNS_MAX, 10);
	assert_near(noise_loss(&noise, middle, nowhere), at_middle, 0.15);
	assert_near(noise_loss(&noise, middle + 0.1f, nowhere), at_middle + 0.5, 0.15);
	assert_near(noise_loss(&noise, middle - 0.1f, nowhere), at_middle + 0.5, 0.15);
	/* An outlier is no evidence for itself: it is as unlikely as a time that no run took. */
	assert_near(noise_loss(&noise, 8, 8), noise_loss(&noise, 7, nowhere), 1e-4);
	assert_true(noise_loss(&noise, 8, nowhere) < noise_loss(&noise, 8, 8) - 0.1);
}

static void
outliers_bend_no_level(void **state)
{
	for (size_t i = 0; i < 120; i++)
		add(1, i % 25 == 7 ? 3600 : i < 70 ? 100 : 130, 0.02);
	assert_int_equal(find(DURATION), 1);
	assert_false(changes[0].creeps);
	assert_int_equal(changes[0].at, 70);
	assert_near(changes[0].before, 100, 1.5);
	assert_near(changes[0].after, 130, 2);
}

static void
a_creep_is_no_step(void **state)
{
	for (size_t i = 0; i < 280; i++)
		add(1, 300 * pow(1.05, (double)i / (7 * RUNS_PER_DAY)), 0.03);
	assert_int_equal(find(DURATION), 1);
	assert_true(changes[0].creeps);
	assert_near(changes[0].weekly, 0.05, 0.003);
	assert_near(changes[0].before, 300, 6);
	assert_near(changes[0].after, 300 * pow(1.05, 10), 10);
}

static void
each_subject_has_its_least_change(void **state)
{
	static const struct {
		Finding__Subject subject;
		size_t runs; /* on each side */
		double before, after;
		size_t found;
	} cases[] = {
	    {DURATION, 40, 100, 115, 1},
	    {DURATION, 40, 100, 109, 0},
	    {DURATION, 40, 4, 6, 0},
	    {DURATION, 9, 100, 200, 0},
	    {FINDING__SUBJECT__QUEUE, 40, 30, 60, 1},
	    {FINDING__SUBJECT__QUEUE, 40, 30, 48, 0},
	    {FINDING__SUBJECT__QUEUE, 40, 2, 10, 0},
	    {FINDING__SUBJECT__CACHE, 40, 0.9, 0.6, 1},
	    {FINDING__SUBJECT__CACHE, 40, 0.9, 0.75, 0},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		runs.count = 0;
		add(cases[i].runs, cases[i].before, 0.005);
		add(cases[i].runs, cases[i].after, 0.005);
		if (find(cases[i].subject) != cases[i].found)
			fail_msg("case %zu has %zu changes", i, find(cases[i].subject));
	}
}

static void
an_expected_change_may_be_smaller(void **state)
{
	struct change_hint hint = {.end = 80, .first = 35, .last = 45, .rises = true};

	add(40, 100, 0.005);
	add(40, 109, 0.005);
	assert_true(level_confirm(changes, times, &runs, DURATION, hint, ALARM));
	assert_int_equal(changes[0].at, 40);
	hint.rises = false;
	assert_false(level_confirm(changes, times, &runs, DURATION, hint, ALARM));
}

UNIT_MAIN(cmocka_unit_test_setup(steady_series_are_seldom_cut, clear),
    cmocka_unit_test_setup(a_cut_is_confirmed_only_in_its_direction, clear),
    cmocka_unit_test_setup(a_stretch_is_a_rise_and_a_fall, clear),
    cmocka_unit_test_setup(a_step_is_located_from_a_cut_nearby, clear),
    cmocka_unit_test_setup(more_slow_runs_are_a_change_of_share, clear),
    cmocka_unit_test_setup(noise_has_the_density_of_its_source, clear),
    cmocka_unit_test_setup(outliers_bend_no_level, clear),
    cmocka_unit_test_setup(a_creep_is_no_step, clear),
    cmocka_unit_test_setup(each_subject_has_its_least_change, clear),
    cmocka_unit_test_setup(an_expected_change_may_be_smaller, clear))
