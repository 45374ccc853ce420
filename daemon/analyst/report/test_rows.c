#include "daemon/analyst/report/test_rows.h"

#include <math.h>

#include "common/model.h"
#include "daemon/analyst/history/links.h"
#include "daemon/analyst/report/scan.h"
#include "daemon/analyst/tests/flaky_tests.h"
#include "daemon/analyst/tests/slow_tests.h"

#define FAILURES_MAX 50 /* of a chosen test */

struct day {
	TestDay shown; /* first, since a row points to it */
	struct test_tally tally;
};

struct piece {
	struct test_rows *rows;
	struct test_record record;
	struct search search;
	struct test_flakes flakes;
	int64_t from; /* the first day that is this piece's to count */
	bool has_name; /* the inquiry chooses one, and so asks for its history */
};

static struct lookup *
family_of(struct test_rows *rows, const struct period_family *family)
{
	return lookup_record(&rows->families,
	    LOOKUP_KEY(0, family->series->workflow, family->place, family->name),
	    sizeof(struct lookup));
}

static TestRow *
row_of(struct test_rows *rows, struct test_sum *sum)
{
	if (sum->row == NULL)
		sum->row = arena_message(&rows->families.arena, &test_row__descriptor);
	return sum->row;
}

static double
median_of(const struct test_tally *tally)
{
	double median = test_tally_median(tally);

	return median >= 0 ? median : NAN;
}

static bool
is_chosen(const struct piece *piece, uint64_t id)
{
	const TestsInquiry *inquiry = piece->rows->inquiry;
	struct arena arena = {0};
	const TestName *name = test_record_name(&piece->record, &arena, id);
	bool chosen = model_same(name->name, inquiry->name) &&
	    (inquiry->suite[0] == '\0' || model_same(name->suite, inquiry->suite));

	arena_free(&arena);
	return chosen;
}

/* NULL if the inquiry chooses another name. */
static struct test_sum *
sum_of(struct piece *piece, struct lookup *family, uint64_t id)
{
	struct test_rows *rows = piece->rows;
	struct test_sum *sum = lookup_record(family, (struct table_key){id}, sizeof(*sum));

	if (sum->family == NULL) {
		*sum = (struct test_sum){
		    id, family, .unwanted = piece->has_name && !is_chosen(piece, id)};
		if (!sum->unwanted)
			ARENA_PUSH(&rows->families.arena, rows->sums, rows->n_sums, sum);
	}
	return sum->unwanted ? NULL : sum;
}

static struct day *
day_of(struct test_rows *rows, struct test_sum *sum, int64_t time)
{
	TestRow *row = row_of(rows, sum);
	int64_t start = time / MS_PER_DAY * MS_PER_DAY;

	for (size_t i = row->n_days; i-- > 0;)
		if (row->days[i]->day == start)
			return (struct day *)row->days[i];

	struct day *day = ARENA_ARRAY(&rows->families.arena, struct day, 1);

	test_day__init(&day->shown);
	day->shown.day = start;
	ARENA_PUSH(&rows->families.arena, row->days, row->n_days, &day->shown);
	return day;
}

/* A summary covers a whole day, family and branch label, so filters can test only those. */
static void
count_day(const struct stored_tests_day *day, void *arg)
{
	struct piece *piece = arg;
	const Inquiry *filters = piece->rows->inquiry->filters;
	RunKind kind = RUN_KIND__INIT;

	if (day->day < piece->from)
		return;

	const struct period_job *job = test_record_job_of(&piece->record, day);

	if (job == NULL || !job->family->selected)
		return;
	kind.workflow = (char *)job->family->series->workflow;
	kind.branch = (char *)day->branch;
	kind.origin = period_origin(day->origin, day->branch);
	if (!filter_passes_run(filters, &kind, GREATER(day->day, filters->since)))
		return;

	struct lookup *family = family_of(piece->rows, job->family);

	for (size_t i = 0; i < day->n_tallies; i++) {
		struct test_sum *sum = sum_of(piece, family, day->tallies[i].id);

		if (sum != NULL)
			test_tally_merge(&sum->tally, &day->tallies[i]);
		if (sum != NULL && piece->has_name)
			test_tally_merge(
			    &day_of(piece->rows, sum, day->day)->tally, &day->tallies[i]);
	}
}

static bool
is_selected(const struct piece *piece, const struct period_attempt *attempt)
{
	const Inquiry *filters = piece->rows->inquiry->filters;

	return attempt->pipeline->selected && attempt->pipeline->created >= filters->since &&
	    attempt->job->selected;
}

static void
count_flakes(struct piece *piece, struct test_flakes group)
{
	TestRow *row = NULL;

	for (const struct test_flake *flake = group.items; flake < group.items + group.count;
	     flake++) {
		const struct period_attempt *attempt = flake->run->attempt;
		struct test_sum *sum = is_selected(piece, attempt)
		    ? sum_of(piece, family_of(piece->rows, attempt->job->family), flake->id)
		    : NULL;

		if (sum == NULL)
			continue;
		row = row_of(piece->rows, sum);
		row->flakes++;
		row->wait_seconds += flake->wait;
		row->last_flake = GREATER(row->last_flake, attempt->finished_at);
		if (piece->has_name)
			day_of(piece->rows, sum, attempt->pipeline->created)->shown.flakes++;
	}
	if (row == NULL || row->flaky_since != NULL)
		return;

	const Finding *onset = flaky_tests_course(&piece->search, &piece->record, group);

	if (onset->time != 0)
		row->flaky_since = arena_clone(&piece->rows->families.arena, onset);
}

/* A test keeps its latest change that is ongoing in the period. A new test has not changed. */
static void
note_change(struct piece *piece, const struct slow_test *test)
{
	const Inquiry *filters = piece->rows->inquiry->filters;
	struct test_sum *sum =
	    lookup_find(family_of(piece->rows, test->family), (struct table_key){test->id});
	Finding draft = FINDING__INIT;

	if (sum == NULL || isnan(test->before) || test->end <= filters->since ||
	    (filters->until != 0 && test->time > filters->until))
		return;

	TestRow *row = row_of(piece->rows, sum);

	if (row->time_change != NULL && row->time_change->time > test->time)
		return;
	draft.links = arena_message(piece->search.arena, &links__descriptor);
	slow_tests_describe(&piece->search, &draft, test);
	if (draft.commits != NULL)
		draft.text = (char *)finding_commit_words(piece->search.arena, &draft);
	row->time_change = arena_clone(&piece->rows->families.arena, &draft);
}

static void
note_failure(struct piece *piece, struct test_sum *sum, const struct test_run *run)
{
	struct arena *arena = &piece->rows->families.arena;
	const struct period_pipeline *pipeline = run->attempt->pipeline;
	TestFailure failure = TEST_FAILURE__INIT;

	failure.time = run->attempt->finished_at;
	failure.job = (char *)run->attempt->name;
	failure.ref = (char *)pipeline->ref;
	failure.sha = (char *)pipeline->sha;
	failure.pipeline_id = (char *)pipeline->id;
	failure.pipeline_url = links_to_pipeline(arena, pipeline);
	failure.in_outage = run->outage;
	for (size_t i = 0; i < piece->flakes.count; i++)
		failure.flaked |=
		    piece->flakes.items[i].run == run && piece->flakes.items[i].id == sum->id;
	ARENA_PUSH(arena, sum->row->recent_failures, sum->row->n_recent_failures,
	    arena_clone(arena, &failure));
}

static void
count_run(struct piece *piece, const struct test_run *run)
{
	Tests *answer = piece->rows->answer;
	int64_t created = run->attempt->pipeline->created;

	answer->first = answer->reports++ == 0 ? created : LESSER(answer->first, created);
	answer->last = GREATER(answer->last, created);
	answer->outages += run->outage;
	if (!piece->has_name || run->failed + run->flaky == 0)
		return;

	const struct lookup *family = family_of(piece->rows, run->attempt->job->family);

	for (size_t i = 0; i < piece->rows->n_sums; i++) {
		struct test_sum *sum = piece->rows->sums[i];

		if (sum->family == family && sum->row->n_recent_failures < FAILURES_MAX &&
		    (test_record_outcomes(test_record_results(&piece->record, run), sum->id) &
			(TEST_RECORD_FAILED | TEST_RECORD_FLAKY)) != 0)
			note_failure(piece, sum, run);
	}
}

static void
count_piece(struct test_rows *rows, const struct period *period, int64_t from, int64_t until)
{
	struct arena drafts = {0};
	struct piece piece = {rows, .search = {&drafts, period}, .from = from,
	    .has_name = rows->inquiry->name[0] != '\0'};
	struct test_record *record = &piece.record;

	test_record_load(record, rows->query, period);
	piece.flakes = test_flakes_find(record);
	flaky_tests_charge(&piece.search, piece.flakes);
	stored_tests_days(rows->query, period->project.key, from, until, count_day, &piece);
	for (size_t i = 0; i < piece.flakes.count;) {
		struct test_flakes group = test_flakes_group(piece.flakes, i);

		count_flakes(&piece, group);
		i += group.count;
	}

	struct slow_tests changed = slow_tests_find(record);

	for (size_t i = 0; i < changed.count; i++)
		note_change(&piece, &changed.items[i]);
	for (size_t i = record->n_runs; i-- > 0;)
		if (is_selected(&piece, record->runs[i]->attempt))
			count_run(&piece, record->runs[i]);
	replay_free(&piece.search.replay);
	test_record_free(record);
	arena_free(&drafts);
}

/* The scan ignores `since`, so that a change names the same commit as its finding. */
void
test_rows_count(struct test_rows *rows, int64_t project)
{
	Inquiry filters = *rows->inquiry->filters;
	struct scan scan = {rows->query, &filters, project};
	int64_t since = GREATER(filters.since, 0),
		until = filters.until != 0 ? filters.until : INT64_MAX;

	filters.since = 0;
	while (scan_next(&scan)) {
		scan.is_last |= scan.until < since;

		int64_t from = (scan.is_last ? since : scan.until + 1) / MS_PER_DAY * MS_PER_DAY;

		count_piece(rows, &scan.period, from, until);
		until = from - 1;
	}
}

static int
by_day(const void *a, const void *b)
{
	return ORDER((*(TestDay *const *)a)->day, (*(TestDay *const *)b)->day);
}

TestRow *
test_rows_finish(struct test_rows *rows, const struct filter_project *project, struct test_sum *sum)
{
	const TestName *name =
	    stored_tests_name(rows->query, &rows->families.arena, project->key, sum->id);
	char *const *family = lookup_names(sum->family);
	TestRow *row = row_of(rows, sum);

	row->server = project->server;
	row->repo = project->repo;
	row->workflow = family[0];
	row->job = period_label(&rows->families.arena, family[1], family[2]);
	row->suite = name->suite;
	row->name = name->name;
	row->runs = GREATER(sum->tally.runs, row->flakes);
	row->failures = sum->tally.failures;
	row->skipped = sum->tally.skipped;
	row->median_seconds = median_of(&sum->tally);
	SORT(row->days, row->n_days, by_day);
	for (size_t i = 0; i < row->n_days; i++) {
		struct day *day = (struct day *)row->days[i];

		day->shown.runs = day->tally.runs;
		day->shown.failures = day->tally.failures;
		day->shown.skipped = day->tally.skipped;
		day->shown.seconds = median_of(&day->tally);
	}
	return arena_clone(rows->query->arena, row);
}

void
test_rows_free(struct test_rows *rows)
{
	for (size_t i = 0; i < rows->families.count; i++)
		lookup_free(rows->families.records[i]);
	lookup_free(&rows->families);
}
