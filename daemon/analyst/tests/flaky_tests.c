#include "daemon/analyst/tests/flaky_tests.h"

#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/stats/thresholds.h"

/* Of one family in one pipeline, which charges name by its time. */
struct share {
	double wait;
	size_t attempts;
};

static struct share *
share_of(struct lookup *shares, int64_t created)
{
	return lookup_record(shares, (struct table_key){(uint64_t)created}, sizeof(struct share));
}

static void
charge_family(struct search *search, struct lookup *shares, const struct period_family *family)
{
	const struct period_series *series = family->series;
	struct mishaps waste = {0};

	for (size_t i = 0; i < series->n_pipelines; i++)
		for (size_t k = 0; k < series->pipelines[i]->n_attempts; k++) {
			const struct period_attempt *attempt = &series->pipelines[i]->attempts[k];

			if (mishap_kind_of(attempt) != MISHAP_FLAKE ||
			    attempt->job->family != family)
				continue;
			ARENA_PUSH(&shares->arena, waste.attempts, waste.count, attempt);
			share_of(shares, attempt->pipeline->created)->attempts++;
		}
	mishap_charge(search, &waste);

	const Charges *charges = cost_settle(search);

	for (size_t i = 0; charges != NULL && i < charges->n_created; i++)
		share_of(shares, charges->created[i])->wait += charges->wait[i];
}

void
flaky_tests_charge(struct search *search, struct test_flakes flakes)
{
	const struct period_family *family = NULL;
	struct lookup shares = {0};

	for (size_t i = 0; i < flakes.count; i++) {
		struct test_flake *flake = &flakes.items[i];
		const struct period_attempt *attempt = flake->run->attempt;

		if (!flake->failed_job)
			continue;
		if (attempt->job->family != family) {
			family = attempt->job->family;
			lookup_free(&shares);
			charge_family(search, &shares, family);
		}

		const struct share *share = share_of(&shares, attempt->pipeline->created);

		flake->wait = (float)(share->wait / (double)GREATER(share->attempts, 1) /
		    flake->run->culprits);
	}
	lookup_free(&shares);
}

/* A pipeline whose runs were all outages says nothing about the test. */
static struct samples
runs_of(const struct test_record *record, struct test_flakes group)
{
	const struct period_family *family = group.items->run->attempt->job->family;
	struct samples runs = {0};
	size_t next = 0;

	for (size_t i = 0; i < record->n_runs; i++) {
		const struct test_run *run = record->runs[i];
		uint32_t at = run->attempt->pipeline->index;

		if (run->attempt->job->family != family || run->outage)
			continue;
		if (runs.count == 0 || runs.items[runs.count - 1].at != at)
			sample_add(&runs, (struct sample){at, 0, 1});
		if (next < group.count && group.items[next].run == run) {
			runs.items[runs.count - 1].value = 1;
			next++;
		}
	}
	return runs;
}

Finding *
flaky_tests_course(
    struct search *search, const struct test_record *record, struct test_flakes group)
{
	Finding *course = arena_message(search->arena, &finding__descriptor);

	if (group.count < TESTS_NAMED_FLAKES)
		return course;

	struct mishap_family own = {.runs = runs_of(record, group)};
	const struct change *rise = &own.episode.rise;

	own.episode = rate_latest_episode(&own.runs, WASTE_FALSE_ALARM);
	course->ongoing = own.episode.ongoing;
	if (rise->at > 0 && rise->at < own.runs.count) {
		course->links = arena_message(search->arena, &links__descriptor);
		course->time = search->period->times[own.runs.items[rise->at].at];
		course->before = rise->before;
		course->after = rise->after;
		mishap_blame(search, course, &own);
	}
	if (course->commits != NULL)
		course->text = (char *)finding_commit_words(search->arena, course);
	sample_free(&own.runs);
	return course;
}
