#include "daemon/analyst/tests/test_record.h"

#include <math.h>
#include <stdlib.h>

#include "common/model.h"
#include "daemon/analyst/history/fold.h"
#include "daemon/analyst/history/shards.h"
#include "daemon/analyst/stats/sample.h"

struct test_record_entry {
	uint64_t digest;
	const struct period_attempt *attempt;
	uint32_t run; /* counted from 1; 0 for none */
};

struct test_record_cached {
	uint64_t digest;
	struct test_results results;
	bool unsorted;
};

static int
by_digest(const void *a, const void *b)
{
	return ORDER(((const struct test_record_entry *)a)->digest,
	    ((const struct test_record_entry *)b)->digest);
}

static struct test_record_entry *
entry_of(const struct test_record *record, uint64_t digest)
{
	return record->n_entries == 0
	    ? NULL
	    : bsearch(&(struct test_record_entry){digest}, record->entries, record->n_entries,
		  sizeof(*record->entries), by_digest);
}

static void
index_attempts(struct test_record *record)
{
	const struct period *period = record->period;
	size_t count = 0;

	for (size_t i = 0; i < period->n_pipelines; i++)
		count += period->pipelines[i]->n_attempts;
	record->entries = ARENA_ARRAY(&record->arena, struct test_record_entry, count + 1);
	record->runs = base_calloc(count + 1, sizeof(*record->runs));
	for (size_t i = 0; i < period->n_pipelines; i++)
		for (size_t k = 0; k < period->pipelines[i]->n_attempts; k++) {
			const struct period_attempt *attempt = &period->pipelines[i]->attempts[k];

			record->entries[record->n_entries++] =
			    (struct test_record_entry){attempt->digest, attempt};
		}
	SORT(record->entries, count, by_digest);
}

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
	struct test_record_entry *entry = entry_of(record, fold_digest(report->job_id));

	if (entry == NULL)
		return;
	if (entry->run == 0) {
		record->runs[record->n_runs] = (struct test_run){entry->attempt, report->pipeline};
		entry->run = (uint32_t)++record->n_runs;
	}

	struct test_run *run = &record->runs[entry->run - 1];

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

static int
by_age(const void *a, const void *b)
{
	const struct test_run *x = a, *y = b;

	if (x->attempt->pipeline != y->attempt->pipeline)
		return ORDER(x->attempt->pipeline->index, y->attempt->pipeline->index);
	return x->pipeline != y->pipeline ? ORDER(x->pipeline, y->pipeline)
					  : ORDER(x->attempt, y->attempt);
}

void
test_record_load(struct test_record *record, struct query *query, const struct period *period)
{
	int64_t until = 0;

	*record = (struct test_record){.query = query, .period = period};
	if (period->n_jobs == 0 || !stored_tests_exist(query, period->project.key))
		return;
	index_attempts(record);
	find_pools(record);
	/* A child pipeline may be created long after its root. */
	for (size_t i = 0; i < record->n_entries; i++)
		until = GREATER(until, record->entries[i].attempt->finished_at);
	stored_tests_reports(query, period->project.key, period->times[0],
	    GREATER(until, period->times[period->n_pipelines - 1]), add_report, record);
	SORT(record->runs, record->n_runs, by_age);
	for (uint32_t i = 0; i < record->n_runs; i++)
		entry_of(record, record->runs[i].attempt->digest)->run = i + 1;
}

void
test_record_free(struct test_record *record)
{
	free(record->runs);
	arena_free(&record->cache.arena);
	arena_free(&record->arena);
	*record = (struct test_record){0};
}

static struct test_run *
run_of(const struct test_record *record, uint64_t digest)
{
	const struct test_record_entry *entry = entry_of(record, digest);

	return entry != NULL && entry->run > 0 ? &record->runs[entry->run - 1] : NULL;
}

struct test_run *
test_record_run(const struct test_record *record, const struct period_attempt *attempt)
{
	return run_of(record, attempt->digest);
}

struct test_run *
test_record_run_by_id(const struct test_record *record, const char *attempt_id)
{
	return run_of(record, fold_digest(attempt_id));
}

static struct test_record_cached *
find_cached(const struct test_record_cache *cache, uint64_t digest)
{
	for (size_t i = cache->count; i-- > 0;)
		if (cache->attempts[i].digest == digest)
			return &cache->attempts[i];
	return NULL;
}

static void
cache_report(const struct stored_tests_report *report, void *arg)
{
	struct test_record_cache *cache = arg;
	uint64_t digest = fold_digest(report->job_id);
	struct test_record_cached *cached = find_cached(cache, digest);
	float *times = ARENA_ARRAY(&cache->arena, float, report->n_results + 1);

	if (cached == NULL) {
		ARENA_PUSH(&cache->arena, cache->attempts, cache->count,
		    ((struct test_record_cached){digest, {.unlisted = -1}}));
		cached = &cache->attempts[cache->count - 1];
	}

	struct test_results *results = &cached->results;

	cached->unsorted = results->count > 0;
	for (size_t i = 0; i < report->n_results; i++) {
		ARENA_PUSH(&cache->arena, results->items, results->count, report->results[i]);
		times[i] = report->results[i].seconds;
	}
	if (report->tests > report->n_results && report->n_results >= TEST_TALLY_SLOWEST)
		results->unlisted = fmaxf(results->unlisted,
		    (float)sample_quantile(times, report->n_results,
			1 - TEST_TALLY_SLOWEST / (double)report->n_results));
}

static int
by_id(const void *a, const void *b)
{
	return ORDER(((const struct test_result *)a)->id, ((const struct test_result *)b)->id);
}

struct test_results
test_record_results(struct test_record *record, const struct test_run *run)
{
	struct test_record_cache *cache = &record->cache;

	if (cache->pipeline != run->pipeline) {
		arena_free(&cache->arena);
		*cache = (struct test_record_cache){.pipeline = run->pipeline};
		stored_tests_of_pipeline(record->query, run->pipeline, cache_report, cache);
	}

	struct test_record_cached *cached = find_cached(cache, run->attempt->digest);

	if (cached == NULL)
		return (struct test_results){.unlisted = -1};
	if (cached->unsorted)
		SORT(cached->results.items, cached->results.count, by_id);
	cached->unsorted = false;
	return cached->results;
}

unsigned
test_record_outcomes(struct test_results results, uint64_t id)
{
	size_t low = 0, high = results.count;
	unsigned outcomes = 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (results.items[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < results.count && results.items[low].id == id; low++)
		outcomes |= 1U << results.items[low].outcome;
	return outcomes;
}

uint32_t
test_record_pool(const struct test_record *record, const struct period_job *job)
{
	return record->pools[job->index];
}

struct job_search {
	const struct test_record *record;
	const char *name;
	const struct period_job *job;
};

static void
match_job(const struct stored_tests_report *report, void *arg)
{
	struct job_search *search = arg;
	const struct test_run *run = test_record_run_by_id(search->record, report->job_id);

	if (run != NULL && model_same(report->job, search->name))
		search->job = run->attempt->job;
}

/* Its pipeline may be unfinished or gone. Then the name must do. */
const struct period_job *
test_record_job_of(const struct test_record *record, const struct stored_tests_day *day)
{
	struct job_search search = {record, day->job};

	stored_tests_of_pipeline(record->query, day->pipeline, match_job, &search);
	for (size_t i = 0; search.job == NULL && i < record->period->n_jobs; i++) {
		const struct period_job *job = record->period->jobs[i];

		if (model_same(job->family->series->workflow, day->workflow) &&
		    model_same(job->place, day->child) &&
		    (model_same(job->name, day->job) || model_same(job->first_name, day->job)))
			search.job = job;
	}
	return search.job;
}

TestName *
test_record_name(const struct test_record *record, struct arena *arena, uint64_t id)
{
	struct query query = {arena, record->query->db, record->query->code};
	struct stored_tests_name stored =
	    stored_tests_name(&query, record->period->project.key, id);
	TestName *name = arena_message(arena, &test_name__descriptor);

	record->query->code = query.code;
	name->suite = stored.suite;
	name->name = stored.name;
	return name;
}
