#include "daemon/analyst/tests/slower_names.h"

#include <math.h>
#include <stdlib.h>

#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/analyst/tests/slow_tests.h"

static bool
shows_in(const Finding *finding, const struct period_job *job)
{
	return model_same(job->family->series->workflow, finding->workflow) &&
	    model_same(job->place, finding->child) &&
	    model_among(finding->jobs, finding->n_jobs, job->name);
}

/* How many of the finding's jobs are the family's. */
static size_t
jobs_in(const Finding *finding, const struct period_family *family)
{
	size_t count = 0;

	for (size_t i = 0; i < family->n_jobs; i++)
		count += shows_in(finding, family->jobs[i]);
	return count;
}

/* 0 before a finding's change, 1 after it, and -1 for a run that it did not compare. */
static int
side_of(const Finding *finding, const struct period_attempt *attempt)
{
	int64_t created = attempt->pipeline->created;

	if (attempt->result != RESULT__SUCCESS || !attempt->pipeline->on_default ||
	    created < finding->start || created > finding->end || !shows_in(finding, attempt->job))
		return -1;
	return created >= (finding->kind == FINDING__KIND__CREEP
				  ? finding->start + (finding->end - finding->start) / 2
				  : finding->time);
}

/* How much of the change in the mean time of a finding's jobs is this test's; NaN if unknown. */
static double
share_of(const struct test_record *record, const Finding *finding, const struct slow_test *test)
{
	double runs[2] = {0}, whole[2] = {0}, own[2] = {0};

	for (size_t i = 0; i < record->n_runs; i++) {
		const struct period_attempt *attempt = record->runs[i]->attempt;
		int side = attempt->job->family == test->family ? side_of(finding, attempt) : -1;

		if (side >= 0) {
			runs[side]++;
			whole[side] += period_ran(attempt);
		}
	}
	for (size_t i = 0; i < test->n_passes; i++) {
		int side = side_of(finding, test->passes[i].attempt);

		if (side >= 0)
			own[side] += test->passes[i].seconds;
	}
	if (runs[0] == 0 || runs[1] == 0)
		return NAN;
	return (own[1] / runs[1] - own[0] / runs[0]) / (whole[1] / runs[1] - whole[0] / runs[0]);
}

/* Whether the finding concerns only the test's jobs, and is mostly caused by that test. */
static bool
is_replaced(const struct test_record *record, const Finding *finding, const struct slow_test *test)
{
	return jobs_in(finding, test->family) == finding->n_jobs &&
	    share_of(record, finding, test) >= TESTS_REPLACES_SHARE;
}

/* Whether two sudden changes may have happened at the same time. */
static bool
meets(const Finding *finding, const struct slow_test *test)
{
	return finding->came_after < test->blame.bad->created &&
	    test->blame.good->created < finding->came_by;
}

/*
 * The test may have changed earlier, and only then have come to these jobs. Other runners, or a
 * change in all jobs, slow some tests more than others through no fault of theirs.
 */
static bool
explains(const struct test_record *record, const Finding *finding, const struct slow_test *test)
{
	int64_t came_after = test->creeps ? test->start : test->blame.good->created;

	return finding->cause == CAUSE_SLOWER && !finding->is_of_test &&
	    finding->former_class[0] == '\0' && !finding->in_most_jobs &&
	    finding->worse == slow_tests_is_worse(test) && jobs_in(finding, test->family) > 0 &&
	    came_after <
	    (finding->came_by != 0 && !finding->in_share ? finding->came_by : finding->end) &&
	    test->end > finding->time && share_of(record, finding, test) >= TESTS_NAMED_SHARE;
}

static void
add_name(struct search *search, const struct test_record *record, Finding *finding,
    const struct slow_test *test)
{
	TestName *name = test_record_name(record, search->arena, test->id);

	for (size_t i = 0; i < finding->n_tests; i++)
		if (model_same(finding->tests[i]->name, name->name) &&
		    model_same(finding->tests[i]->suite, name->suite))
			return;
	name->before = test->before;
	name->after = test->after;
	if (finding->n_tests < TESTS_NAMED_MOST)
		ARENA_PUSH(search->arena, finding->tests, finding->n_tests, name);
}

/*
 * A test's own times are corrected for the runner's speed, and so may date the change more
 * precisely.
 */
static void
sharpen(struct search *search, const struct test_record *record, Finding *finding,
    const struct slow_test *test)
{
	const struct blame *blame = &test->blame;
	Finding sharper = *finding;

	if (test->creeps || finding->commits == NULL || !meets(finding, test) ||
	    share_of(record, finding, test) < TESTS_REPLACES_SHARE)
		return;
	sharper.links = arena_copy(search->arena, finding->links, sizeof(Links));
	finding_blame(search, &sharper, *blame);
	if (sharper.confidence <= finding->confidence)
		return;
	*finding = sharper;
	finding->time = blame->likeliest->created;
	finding->came_after = blame->good->created;
	finding->came_by = blame->bad->created;
}

/* Where the test has passed since its change. */
struct whereabouts {
	const struct period_job *home; /* that has most of them */
	bool moves;
	double job_seconds;
};

static struct whereabouts
find_whereabouts(const struct test_record *record, const struct slow_test *test)
{
	size_t *counts = base_calloc(record->period->n_jobs, sizeof(*counts)), all = 0, in_pool = 0;
	struct whereabouts where = {test->family->jobs[0]};

	for (size_t i = 0; i < test->n_passes; i++) {
		const struct period_attempt *attempt = test->passes[i].attempt;

		if (attempt->pipeline->created < test->time ||
		    attempt->pipeline->created >= test->end)
			continue;
		all++;
		where.job_seconds += period_ran(attempt);
		if (++counts[attempt->job->index] > counts[where.home->index])
			where.home = attempt->job;
	}
	for (size_t i = 0; i < test->family->n_jobs; i++)
		if (record->pools[test->family->jobs[i]->index] == record->pools[where.home->index])
			in_pool += counts[test->family->jobs[i]->index];
	where.moves = (double)counts[where.home->index] < TESTS_SETTLED_SHARE * (double)in_pool;
	where.job_seconds /= (double)GREATER(all, 1);
	free(counts);
	return where;
}

/* On all branches, wherever the test took nearer its new time than its old one. */
static Charges *
charge(struct search *search, struct test_record *record, const struct slow_test *test)
{
	for (size_t r = 0; r < record->n_runs; r++) {
		const struct period_attempt *attempt = record->runs[r]->attempt;

		if (attempt->job->family != test->family ||
		    attempt->pipeline->created < test->time ||
		    attempt->pipeline->created >= test->end)
			continue;

		struct test_results results = test_record_results(record, record->runs[r]);

		for (size_t i = 0; i < results.count; i++) {
			double seconds = results.items[i].seconds,
			       added = fmin(seconds - test->before, period_ran(attempt));

			if (results.items[i].id != test->id ||
			    2 * seconds < test->before + test->after)
				continue;
			replay_shorten(&search->replay, attempt, 0, (float)added);
			cost_add(search, attempt->pipeline, attempt->job,
			    (struct cost){.runner = added,
				.lost = added,
				.bill = bill_of_part(attempt, added)});
		}
	}
	return cost_settle(search);
}

static void
add_finding(struct search *search, struct test_record *record, const struct slow_test *test,
    const struct period_job *home)
{
	struct arena *arena = search->arena;
	const struct period_family *family = test->family;
	/* A shard's finding of the same commit has this id, so its notice is not sent twice. */
	Finding *finding = finding_add(search, CAUSE_SLOWER, family->series,
	    arena_printf(arena, "worse %s", test->blame.likeliest->sha));
	Charges *charges = charge(search, record, test);
	struct samples times = {
	    arena_copy(arena, test->times.items, test->times.count * sizeof(struct sample)),
	    test->times.count};

	finding->is_of_test = true;
	finding->job = arena_strdup(arena, family->name);
	finding_add_job(search, finding, home);
	for (size_t i = 0; i < test->n_passes; i++)
		if (test->passes[i].attempt->pipeline->created >= test->time)
			finding_add_job(search, finding, test->passes[i].attempt->job);
	add_name(search, record, finding, test);
	slow_tests_describe(search, finding, test);
	finding_show_in(search, finding, test->blame.bad);
	finding->came_after = test->blame.good->created;
	finding->came_by = test->blame.bad->created;
	if (charges != NULL) {
		charges->pipeline_id = finding->pipeline_id;
		charges->pipeline_url = finding->links->pipeline;
	}
	cost_attach(arena, finding, charges);
	finding->runs = finding->pipelines;

	const char *label = finding_test_label(arena, finding->tests[0]);

	for (size_t i = 0; i < times.count; i++)
		times.items[i].weight = 1;
	finding_add_evidence(arena, finding, arena_printf(arena, "Duration of test %s", label),
	    EVIDENCE__UNIT__SECONDS, test->before, test->after, &times, search->period->times);
	finding->what = arena_printf(arena, "Test %s of `%s` got slower, from %s to %s,", label,
	    period_label(arena, family->place, family->name), text_duration(test->before).text,
	    text_duration(test->after).text);
	finding->detail = " The test moves between shards, so no one job shows all of it.";
}

/* It must be as large as a job's change must, and no other cause may have come with it. */
static bool
needs_finding(const struct search *search, const struct test_record *record,
    const struct slow_test *test, struct whereabouts where)
{
	double added = test->after - test->before;

	if (test->creeps || !where.moves ||
	    !(where.job_seconds >= (where.job_seconds - added) * LEVEL_DURATION_FACTOR))
		return false;
	for (size_t i = 0; i < search->n_findings; i++) {
		const Finding *other = search->findings[i];
		bool is_slowdown =
		    other->worse && (other->cause == CAUSE_SLOWER || other->cause == CAUSE_CACHE);

		if (is_slowdown && meets(other, test) &&
		    (jobs_in(other, test->family) > 0 ||
			model_same(other->sha, test->blame.likeliest->sha)) &&
		    !other->is_of_test &&
		    !(explains(record, other, test) && is_replaced(record, other, test)))
			return false;
	}
	return true;
}

/* Drops the findings of the shards that the test moved to, and of those that it left. */
static void
drop_shards_findings(
    struct search *search, const struct test_record *record, const struct slow_test *test)
{
	size_t kept = 0;

	for (size_t i = 0; i < search->n_findings; i++) {
		Finding *other = search->findings[i];

		if (other->cause != CAUSE_SLOWER || other->is_of_test || other->end < test->time ||
		    other->time >= test->end || !is_replaced(record, other, test))
			search->findings[kept++] = other;
	}
	search->n_findings = kept;
}

/* One commit is one finding, though it may have slowed several tests. */
static void
report_mover(struct search *search, struct test_record *record, const struct slow_test *test,
    const struct period_job *home)
{
	drop_shards_findings(search, record, test);
	for (size_t i = 0; i < search->n_findings; i++) {
		Finding *same = search->findings[i];

		if (same->is_of_test && model_same(same->sha, test->blame.likeliest->sha)) {
			add_name(search, record, same, test);
			return;
		}
	}
	add_finding(search, record, test, home);
}

static int
by_size(const void *a, const void *b)
{
	const struct slow_test *x = a, *y = b;

	return ORDER(fabs(y->after - fmax(y->before, 0)), fabs(x->after - fmax(x->before, 0)));
}

void
slower_names_add(struct search *search, struct test_record *record)
{
	struct slow_tests tests = slow_tests_find(record);

	SORT(tests.items, tests.count, by_size);
	for (size_t t = 0; t < tests.count; t++) {
		const struct slow_test *test = &tests.items[t];
		struct whereabouts where = find_whereabouts(record, test);

		if (needs_finding(search, record, test, where))
			report_mover(search, record, test, where.home);
		for (size_t i = 0; i < search->n_findings; i++)
			if (explains(record, search->findings[i], test)) {
				add_name(search, record, search->findings[i], test);
				sharpen(search, record, search->findings[i], test);
			}
	}
}
