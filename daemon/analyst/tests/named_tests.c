#include "daemon/analyst/tests/named_tests.h"

#include "common/model.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/analyst/tests/flaky_tests.h"
#include "daemon/analyst/tests/slower_names.h"

struct culprit {
	struct test_flakes flakes;
	size_t pipelines; /* that it failed */
	double wait;
	const Finding *course;
};

static const struct period_family *
family_of(const struct period *period, const Finding *finding)
{
	for (size_t i = period->n_pipelines; i-- > 0;) {
		const struct period_series *series = period->pipelines[i]->series;

		if (!model_same(period->pipelines[i]->id, finding->pipeline_id))
			continue;
		for (size_t k = 0; k < series->n_families; k++)
			if (model_same(series->families[k]->name, finding->job) &&
			    model_same(series->families[k]->place, finding->child))
				return series->families[k];
	}
	return NULL;
}

static struct culprit
weigh(struct test_flakes flakes)
{
	struct culprit culprit = {flakes};
	const struct period_pipeline *last = NULL;

	for (size_t i = 0; i < flakes.count; i++) {
		const struct test_flake *flake = &flakes.items[i];

		if (!flake->failed_job)
			continue;
		culprit.pipelines += flake->run->attempt->pipeline != last;
		last = flake->run->attempt->pipeline;
		culprit.wait += flake->wait;
	}
	return culprit;
}

static int
by_cost(const void *a, const void *b)
{
	const struct culprit *x = a, *y = b;

	if (x->wait != y->wait)
		return ORDER(y->wait, x->wait);
	return x->pipelines != y->pipelines ? ORDER(y->pipelines, x->pipelines)
					    : ORDER(x->flakes.items->id, y->flakes.items->id);
}

/* In an outage no test is to blame, and the advice to look for one would mislead. */
static void
describe_outages(struct arena *arena, const struct test_record *record, Finding *finding,
    const struct period_family *family)
{
	size_t flaked = 0, outages = 0;

	for (size_t i = 0; i < record->n_runs; i++)
		if (record->runs[i]->attempt->flaked &&
		    record->runs[i]->attempt->job->family == family) {
			flaked++;
			outages += record->runs[i]->outage;
		}
	if (2 * outages <= flaked)
		return;
	mishap_add_detail(arena, finding,
	    arena_printf(arena,
		"In %zu of the %zu failures with a test report, many tests failed at once.",
		outages, flaked));
	if (finding->n_tests == 0)
		finding->advice = mishap_advice(arena, finding,
		    arena_printf(arena,
			"Look in %s for what the tests share, such as a database or a service.",
			mishap_log_words(arena, finding)));
}

static void
name_tests(struct search *search, const struct test_record *record, Finding *finding,
    struct test_flakes all)
{
	struct arena *arena = search->arena;
	const struct period_family *family = family_of(search->period, finding);
	struct culprit *culprits = NULL;
	size_t count = 0;

	for (size_t i = 0; i < all.count;) {
		struct culprit culprit = weigh(test_flakes_group(all, i));

		i += culprit.flakes.count;
		if (culprit.flakes.items->run->attempt->job->family != family ||
		    culprit.pipelines < TESTS_NAMED_FLAKES)
			continue;
		culprit.course = flaky_tests_course(search, record, culprit.flakes);
		/* A test that has been fixed is not what keeps a job flaky. */
		if (culprit.course->ongoing || !finding->ongoing)
			ARENA_PUSH(arena, culprits, count, culprit);
	}
	SORT(culprits, count, by_cost);
	for (size_t i = 0; i < LESSER(count, TESTS_NAMED_MOST); i++) {
		TestName *name = test_record_name(record, arena, culprits[i].flakes.items->id);

		ARENA_PUSH(arena, finding->tests, finding->n_tests, name);
		if (i < FINDING_TESTS_SHOWN)
			mishap_add_detail(arena, finding,
			    arena_printf(arena, "Test %s flaked in %zu pipelines%s%s.",
				finding_test_label(arena, name), culprits[i].pipelines,
				culprits[i].course->commits != NULL ? ", since " : "",
				culprits[i].course->text));
	}
	describe_outages(arena, record, finding, family);
	if (count == 0)
		return;

	const char *words = finding_test_words(arena, finding);

	finding->text = arena_printf(arena, "%s It failed at %s.", finding->text, words);
	finding->advice =
	    mishap_advice(arena, finding, arena_printf(arena, "Fix or quarantine %s.", words));
}

void
named_tests_find(struct search *search)
{
	struct test_record record;

	test_record_load(&record, search->query, search->period);

	/* This comes first, since it marks the outages. */
	struct test_flakes flakes = test_flakes_find(&record);

	flaky_tests_charge(search, flakes);
	for (size_t i = 0; record.n_runs > 0 && i < search->n_findings; i++)
		if (search->findings[i]->cause == CAUSE_FLAKY)
			name_tests(search, &record, search->findings[i], flakes);
	slower_names_add(search, &record);
	test_record_free(&record);
}
