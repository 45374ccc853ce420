#include "daemon/analyst/tests/slow_tests.h"

#include <math.h>
#include <stdlib.h>

#include "common/model.h"
#include "daemon/analyst/stats/level.h"
#include "daemon/analyst/stats/thresholds.h"

#define SLICES 32 /* of the period, for choosing the tests to search */
#define KNOWN_MAX 100000 /* tests with stored times that are followed */
#define INSTANT 0.001F /* seconds; a shorter time says nothing about a runner's speed */

/* A test whose own duration is stored in some report of the default branch. */
struct known {
	uint64_t id;
	const struct period_family *family;
	double log_sum;
	uint32_t count;
	float *sums; /* by slice; NULL unless it was ever slow enough to matter */
	double score;
	struct watch *watch; /* NULL unless it is searched */
};

struct watch {
	struct test_tally *days; /* since the period's first */
	struct samples raw; /* it weighs 0 if from a summary, and NaN if the test had not run yet */
	struct samples paced;
	struct slow_tests_pass *passes;
	size_t n_passes;
	double raw_sum, paced_sum, count; /* in the current pipeline */
	bool listed, has_run;
};

/* The reports of one family's jobs. */
struct family {
	struct lookup tests;
	float pipelines[SLICES];
	const struct period_pipeline *last;
	double pace_sum, runs; /* these and the next are of the current pipeline */
	float unlisted;
};

struct study {
	struct test_record *record;
	struct arena arena;
	struct family *families; /* by the index of the first job */
	struct known **slow;
	size_t n_slow, n_known, n_watched; /* the watched tests are the first of the slow ones */
	int64_t first_day;
	size_t n_days;
	struct slow_tests found;
};

static struct family *
family_of(const struct study *study, const struct period_family *family)
{
	return &study->families[family->jobs[0]->index];
}

static bool
counts(const struct test_run *run)
{
	return run->attempt->pipeline->on_default && !run->outage;
}

static bool
is_timed_pass(const struct test_result *result)
{
	return result->outcome == TEST_OUTCOME__TEST_PASSED && result->seconds >= 0;
}

static void
note_run(struct study *study, const struct test_run *run, size_t slice)
{
	struct family *family = family_of(study, run->attempt->job->family);
	struct test_results results = test_record_results(study->record, run);

	family->pipelines[slice] += family->last != run->attempt->pipeline;
	family->last = run->attempt->pipeline;
	for (size_t i = 0; i < results.count; i++) {
		const struct test_result *result = &results.items[i];
		struct known *known = lookup_find(&family->tests, (struct table_key){result->id});

		if (!is_timed_pass(result) || (known == NULL && study->n_known == KNOWN_MAX))
			continue;
		if (known == NULL) {
			known = lookup_record(
			    &family->tests, (struct table_key){result->id}, sizeof(*known));
			*known = (struct known){result->id, run->attempt->job->family};
			study->n_known++;
		}
		known->log_sum += logf(fmaxf(result->seconds, INSTANT));
		known->count++;
		if (result->seconds < LEVEL_DURATION_SECONDS ||
		    run->attempt->previous != PERIOD_NONE)
			continue;
		if (known->sums == NULL) {
			known->sums = ARENA_ARRAY(&study->arena, float, SLICES);
			ARENA_PUSH(&study->arena, study->slow, study->n_slow, known);
		}
		known->sums[slice] += result->seconds;
	}
}

/*
 * The largest step in a test's seconds per pipeline, relative to the noise expected at its length.
 */
static double
score_of(const struct known *known, const struct family *family)
{
	double sum = 0, count = 0, early_sum = 0, early = 0, best = 0;

	for (size_t i = 0; i < SLICES; i++) {
		sum += known->sums[i];
		count += family->pipelines[i];
	}
	for (size_t i = 0; i < SLICES; i++) {
		early_sum += known->sums[i];
		early += family->pipelines[i];
		if (early == 0 || early == count)
			continue;

		double before = early_sum / early, after = (sum - early_sum) / (count - early);

		best = fmax(best,
		    fabs(after - before) *
			sqrt(early * (count - early) / count / (1 + fmin(before, after))));
	}
	return best;
}

static int
by_score(const void *a, const void *b)
{
	const struct known *x = *(struct known *const *)a, *y = *(struct known *const *)b;

	return x->score != y->score ? ORDER(y->score, x->score) : ORDER(x->id, y->id);
}

static void
choose(struct study *study)
{
	for (size_t i = 0; i < study->n_slow; i++)
		study->slow[i]->score =
		    score_of(study->slow[i], family_of(study, study->slow[i]->family));
	SORT(study->slow, study->n_slow, by_score);
	study->n_watched = LESSER(study->n_slow, TESTS_SEARCHED);
	for (size_t i = 0; i < study->n_watched; i++) {
		study->slow[i]->watch = ARENA_ARRAY(&study->arena, struct watch, 1);
		study->slow[i]->watch->days =
		    ARENA_ARRAY(&study->arena, struct test_tally, study->n_days);
	}
}

static void
note_day(const struct stored_tests_day *day, void *arg)
{
	struct study *study = arg;
	const struct period_job *job = test_record_job_of(study->record, day);
	size_t index = (size_t)((day->day - study->first_day) / MS_PER_DAY);

	if (job == NULL || index >= study->n_days ||
	    !model_same(day->branch, job->family->series->branch))
		return;
	for (size_t i = 0; i < study->n_watched; i++) {
		const struct known *known = study->slow[i];
		size_t at;

		BISECT(at, day->n_tallies, day->tallies[at].id >= known->id);
		if (at < day->n_tallies && day->tallies[at].id == known->id &&
		    known->family == job->family)
			test_tally_merge(&known->watch->days[index], &day->tallies[at]);
	}
}

/* The ratio of a run's test times to their usual times, which reflects the runner's speed. */
static double
pace_of(const struct family *family, struct test_results results)
{
	float *ratios = base_calloc(results.count + 1, sizeof(float));
	size_t count = 0;

	for (size_t i = 0; i < results.count; i++) {
		const struct test_result *result = &results.items[i];
		const struct known *known =
		    lookup_find(&family->tests, (struct table_key){result->id});

		if (known != NULL && is_timed_pass(result) && result->seconds > INSTANT)
			ratios[count++] =
			    logf(result->seconds) - (float)(known->log_sum / known->count);
	}

	double pace = count >= TESTS_PACE_LEAST ? exp(sample_quantile(ratios, count, 0.5)) : 1;

	free(ratios);
	return pace;
}

static void
watch_run(struct study *study, const struct test_run *run)
{
	struct family *family = family_of(study, run->attempt->job->family);
	struct test_results results = test_record_results(study->record, run);
	double pace = pace_of(family, results);

	family->unlisted =
	    family->runs++ == 0 ? results.unlisted : fmaxf(family->unlisted, results.unlisted);
	family->pace_sum += pace;
	for (size_t i = 0; i < results.count; i++) {
		const struct test_result *result = &results.items[i];
		const struct known *known =
		    lookup_find(&family->tests, (struct table_key){result->id});
		struct watch *watch = known != NULL ? known->watch : NULL;

		if (watch == NULL)
			continue;
		watch->listed = watch->has_run = true;
		if (!is_timed_pass(result))
			continue;
		watch->raw_sum += result->seconds;
		watch->paced_sum += result->seconds / pace;
		watch->count++;
		ARENA_PUSH(&study->record->arena, watch->passes, watch->n_passes,
		    ((struct slow_tests_pass){run->attempt, result->seconds}));
	}
}

/* The usual time of the day's passes that were too quick to be listed; negative if none was. */
static double
unlisted_time(struct test_tally day, float most)
{
	while (day.n_clusters > 0 && test_tally_median(&day) > most)
		day.n_clusters--;
	return day.n_clusters > 0 ? test_tally_median(&day) : -1;
}

/* Until a test first runs, it takes no time. */
static void
add_sample(struct study *study, const struct known *known, const struct period_pipeline *pipeline)
{
	const struct family *family = family_of(study, known->family);
	struct watch *watch = known->watch;
	struct arena *arena = &study->record->arena;
	double raw = -1, paced = -1;

	if (watch->count > 0) {
		raw = watch->raw_sum / watch->count;
		paced = watch->paced_sum / watch->count;
	} else if (!watch->listed && family->runs > 0) {
		raw =
		    unlisted_time(watch->days[(pipeline->created - study->first_day) / MS_PER_DAY],
			family->unlisted);
		watch->has_run |= raw >= 0;
		raw = watch->has_run ? raw : 0;
		paced = raw * family->runs / family->pace_sum;
	}
	if (raw >= 0) {
		float weight = watch->count > 0 ? 1 : watch->has_run ? 0 : NAN;

		ARENA_PUSH(arena, watch->raw.items, watch->raw.count,
		    ((struct sample){pipeline->index, (float)raw, weight}));
		ARENA_PUSH(&study->arena, watch->paced.items, watch->paced.count,
		    ((struct sample){pipeline->index, (float)paced, 1}));
	}
	watch->raw_sum = watch->paced_sum = watch->count = 0;
	watch->listed = false;
}

static void
watch_runs(struct study *study)
{
	struct test_run *const *runs = study->record->runs;

	for (size_t first = 0, end = 0; first < study->record->n_runs; first = end) {
		const struct period_pipeline *pipeline = runs[first]->attempt->pipeline;

		for (; end < study->record->n_runs && runs[end]->attempt->pipeline == pipeline;
		     end++)
			if (counts(runs[end]))
				watch_run(study, runs[end]);
		for (size_t i = 0; i < study->n_watched; i++)
			add_sample(study, study->slow[i], pipeline);
		for (size_t i = first; i < end; i++) {
			struct family *family = family_of(study, runs[i]->attempt->job->family);

			family->runs = family->pace_sum = 0;
		}
	}
}

/* NaN if the test had not yet run for most. `listed` is the share with times of their own. */
static double
level_of(const struct samples *raw, size_t start, size_t end, double *listed)
{
	size_t absent = 0, own = 0;

	for (size_t i = start; i < end; i++) {
		absent += isnan(raw->items[i].weight) != 0;
		own += raw->items[i].weight > 0;
	}
	*listed = (double)own / (double)(end - start);
	return 2 * absent > end - start ? NAN : sample_median(raw->items + start, end - start);
}

/*
 * A test that only sleeps seems to change when the runners do, so its raw times must show the
 * change too.
 */
static void
add_change(struct study *study, const struct known *known, const struct change *change)
{
	const struct period *period = study->record->period;
	const struct watch *watch = known->watch;
	const struct samples *raw = &watch->raw;
	size_t quarter = (change->end - change->start) / 4;
	bool worse = change->after > change->before;
	double listed[2],
	    before = level_of(raw, change->start,
		change->creeps ? change->start + quarter : change->at, &listed[0]),
	    after = level_of(
		raw, change->creeps ? change->end - quarter : change->at, change->end, &listed[1]),
	    low = worse ? fmax(before, 0) : after, high = worse ? after : before;

	if (!(high >= low * LEVEL_DURATION_FACTOR && high - low >= LEVEL_DURATION_SECONDS) ||
	    listed[worse] < 0.5)
		return;

	struct slow_test test = {known->family, known->id, before, after, change->creeps,
	    period->times[raw->items[change->start].at], period->times[raw->items[change->at].at],
	    period->times[raw->items[change->end - 1].at] + 1, .times = *raw,
	    .passes = watch->passes, .n_passes = watch->n_passes};
	size_t recent = LESSER(CHANGE_RUNS_LEAST, raw->count - change->at);
	struct change plain = {.before = fmax(before, 0), .after = after};
	const struct period_pipeline *last = family_of(study, known->family)->last;

	test.ongoing =
	    last->created - period->times[raw->items[raw->count - 1].at] < TESTS_GONE_MS &&
	    (change->end == raw->count ||
		!change_is_over(&plain, level_of(raw, raw->count - recent, raw->count, listed)));
	if (!change->creeps)
		test.blame = finding_blame_of(period, raw->items, change);
	ARENA_PUSH(&study->record->arena, study->found.items, study->found.count, test);
}

static void
search_watched(struct study *study)
{
	const struct period *period = study->record->period;
	int64_t last = period->times[period->n_pipelines - 1];
	struct change changes[CHANGE_MAX];

	study->first_day = period->times[0] / MS_PER_DAY * MS_PER_DAY;
	study->n_days = (size_t)((last - study->first_day) / MS_PER_DAY + 1);
	choose(study);
	stored_tests_days(
	    study->record->query, period->project.key, period->times[0], last, note_day, study);
	watch_runs(study);
	for (size_t i = 0; i < study->n_watched; i++) {
		/* The choice considered every slow test, so all of them share the false alarms. */
		size_t count = level_find(changes, period->times, &study->slow[i]->watch->paced,
		    FINDING__SUBJECT__DURATION, TESTS_FALSE_ALARM / (double)study->n_slow);

		for (size_t k = 0; k < count; k++)
			add_change(study, study->slow[i], &changes[k]);
	}
}

struct slow_tests
slow_tests_find(struct test_record *record)
{
	struct study study = {record};

	if (record->n_runs == 0)
		return study.found;
	study.families = ARENA_ARRAY(&study.arena, struct family, record->period->n_jobs);
	for (size_t i = 0, slice = 0; i < record->n_runs; i++) {
		const struct test_run *run = record->runs[i];

		if (i > 0 && record->runs[i - 1]->attempt->pipeline != run->attempt->pipeline)
			slice = i * SLICES / record->n_runs;
		if (counts(run))
			note_run(&study, run, slice);
	}
	if (study.n_slow > 0)
		search_watched(&study);
	for (size_t i = 0; i < record->period->n_jobs; i++)
		lookup_free(&study.families[i].tests);
	arena_free(&study.arena);
	return study.found;
}

void
slow_tests_describe(struct search *search, Finding *finding, const struct slow_test *test)
{
	finding->kind = test->creeps ? FINDING__KIND__CREEP : FINDING__KIND__SUDDEN;
	finding->before = test->before;
	finding->after = test->after;
	finding->start = test->start;
	finding->time = test->time;
	finding->end = test->end - 1;
	finding->ongoing = test->ongoing;
	finding->ended = test->ongoing ? 0 : test->end;
	if (!test->creeps)
		finding_blame(search, finding, test->blame);
}
