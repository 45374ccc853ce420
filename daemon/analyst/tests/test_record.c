#include "daemon/analyst/tests/test_record.h"

#include <math.h>

#include "common/model.h"
#include "daemon/analyst/history/fold.h"
#include "daemon/analyst/history/shards.h"
#include "daemon/analyst/stats/sample.h"

static void
find_pools(struct test_record *record)
{
	const struct period *period = record->period;

	record->pools = ARENA_ARRAY(&record->arena, uint32_t, period->n_jobs + 1);
	for (uint32_t i = 0; i < period->n_jobs; i++)
		record->pools[i] = i;
	for (size_t i = 0; i < period->n_jobs; i++) {
		const struct period_family *family = period->jobs[i]->family;
		struct shards *sets = NULL;
		size_t count = family->jobs[0] == period->jobs[i]
		    ? shards_find(&record->arena, family, &sets)
		    : 0;

		for (size_t s = 0; s < count; s++)
			for (size_t k = 0; k < sets[s].n_jobs; k++)
				record->pools[sets[s].jobs[k]->index] = sets[s].jobs[0]->index;
	}
}

static void
add_report(const struct stored_tests_report *report, void *arg)
{
	struct test_record *record = arg;
	struct test_run *run = lookup_record(
	    &record->reported, (struct table_key){fold_digest(report->job_id)}, sizeof(*run));

	run->pipeline = report->pipeline;
	run->ran += report->tests - report->skipped;
	run->failed += report->failed;
	run->flaky += report->flaky;
	run->seconds += (float)report->seconds;
	for (size_t i = 0; i < report->n_results; i++)
		if (report->results[i].seconds > run->longest) {
			run->longest = report->results[i].seconds;
			run->longest_id = report->results[i].id;
		}
}

static void
add_runs(struct test_record *record, const struct period_pipeline *pipeline)
{
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		struct test_run *run = test_record_run(record, &pipeline->attempts[i]);

		if (run == NULL || run->attempt != NULL)
			continue;
		run->attempt = &pipeline->attempts[i];
		run->index = (uint32_t)record->n_runs;
		ARENA_PUSH(&record->arena, record->runs, record->n_runs, run);
	}
}

void
test_record_load(struct test_record *record, struct query *query, const struct period *period)
{
	int64_t until = 0;

	*record = (struct test_record){.query = query, .period = period};
	if (period->n_jobs == 0 || !stored_tests_exist(query, period->project.key))
		return;
	find_pools(record);
	/* A child pipeline may be created long after its root. */
	for (size_t i = 0; i < period->n_pipelines; i++)
		for (uint32_t k = 0; k < period->pipelines[i]->n_attempts; k++)
			until = GREATER(until, period->pipelines[i]->attempts[k].finished_at);
	stored_tests_reports(query, period->project.key, period->times[0],
	    GREATER(until, period->times[period->n_pipelines - 1]), add_report, record);
	for (size_t i = 0; i < period->n_pipelines; i++)
		add_runs(record, period->pipelines[i]);
}

void
test_record_free(struct test_record *record)
{
	lookup_free(&record->reported);
	lookup_free(&record->cache);
	arena_free(&record->arena);
	*record = (struct test_record){0};
}

struct test_run *
test_record_run(const struct test_record *record, const struct period_attempt *attempt)
{
	return lookup_find(&record->reported, (struct table_key){attempt->digest});
}

static void
cache_report(const struct stored_tests_report *report, void *arg)
{
	struct lookup *cache = arg;
	struct test_results *results =
	    lookup_record(cache, (struct table_key){fold_digest(report->job_id)}, sizeof(*results));
	float *times = ARENA_ARRAY(&cache->arena, float, report->n_results + 1);

	if (results->reports++ == 0)
		results->unlisted = -1;
	for (size_t i = 0; i < report->n_results; i++) {
		ARENA_PUSH(&cache->arena, results->items, results->count, report->results[i]);
		times[i] = report->results[i].seconds;
	}
	if (report->tests > report->n_results && report->n_results >= TEST_TALLY_SLOWEST)
		results->unlisted = fmaxf(results->unlisted,
		    (float)sample_quantile(times, report->n_results,
			1 - TEST_TALLY_SLOWEST / (double)report->n_results));
}

struct test_results
test_record_results(struct test_record *record, const struct test_run *run)
{
	struct table_key key = {run->attempt->digest};

	if (record->cached != run->attempt->pipeline)
		lookup_free(&record->cache);
	record->cached = run->attempt->pipeline;
	if (lookup_find(&record->cache, key) == NULL)
		stored_tests_of_pipeline(
		    record->query, run->pipeline, cache_report, &record->cache);

	struct test_results *results = lookup_record(&record->cache, key, sizeof(*results));

	/* Each report is sorted by itself. */
	if (results->reports > 1)
		test_results_sort(results->items, results->count);
	results->reports = 1;
	return *results;
}

unsigned
test_record_outcomes(struct test_results results, uint64_t id)
{
	unsigned outcomes = 0;
	size_t i;

	BISECT(i, results.count, results.items[i].id >= id);
	for (; i < results.count && results.items[i].id == id; i++)
		outcomes |= 1U << results.items[i].outcome;
	return outcomes;
}

/* Its pipeline may be unfinished or deleted. Then the job is found by name. */
const struct period_job *
test_record_job_of(const struct test_record *record, const struct stored_tests_day *day)
{
	struct test_run *const *runs = record->runs;
	size_t end;

	/* A child's root may be of the day before. */
	BISECT(end, record->n_runs, runs[end]->attempt->pipeline->created >= day->day + MS_PER_DAY);
	while (end-- > 0 && runs[end]->attempt->pipeline->created >= day->day - MS_PER_DAY)
		if (runs[end]->pipeline == day->pipeline &&
		    model_same(runs[end]->attempt->name, day->job))
			return runs[end]->attempt->job;
	for (size_t i = 0; i < record->period->n_jobs; i++) {
		const struct period_job *job = record->period->jobs[i];

		if (model_same(job->family->series->workflow, day->workflow) &&
		    model_same(job->place, day->child) &&
		    (model_same(job->name, day->job) || model_same(job->first_name, day->job)))
			return job;
	}
	return NULL;
}

TestName *
test_record_name(const struct test_record *record, struct arena *arena, uint64_t id)
{
	return stored_tests_name(record->query, arena, record->period->project.key, id);
}
