#include "daemon/analyst/report/test_list.h"

#include <math.h>
#include <string.h>

#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/report/report.h"
#include "daemon/analyst/report/test_rows.h"

enum ranking { FLAKIEST, SLOWEST, CHANGED, LISTS };

/* A test's place in one list. The larger comes first. */
struct rank {
	double first, second;
	uint64_t id;
	size_t index; /* among a project's sums, or among all candidates */
};

struct listing {
	struct query *query;
	const TestsInquiry *inquiry;
	Tests *answer;
	TestRow **candidates; /* each project's best */
	size_t n_candidates;
	struct rank *ranks[LISTS];
	size_t n_ranks[LISTS];
	int64_t totals[LISTS];
};

bool
test_list_is_valid(const void *request)
{
	return report_is_valid(((const TestsInquiry *)request)->filters);
}

static double
median_of(const struct test_tally *tally)
{
	double median = test_tally_median(tally);

	return median >= 0 ? median : NAN;
}

/* `first` is NaN for a test that is not in the list. */
static struct rank
rank_of(enum ranking list, const struct test_sum *sum, size_t index)
{
	struct rank rank = {NAN, 0, sum->entry.key.number, index};

	if (list == FLAKIEST && sum->flakes > 0) {
		rank.first = sum->wait;
		rank.second = (double)sum->flakes;
	} else if (list == SLOWEST) {
		rank.first = test_tally_median(&sum->tally); /* those with no time come last */
	} else if (list == CHANGED && sum->time_change != NULL) {
		rank.first = sum->time_change->after - sum->time_change->before;
	}
	return rank;
}

static int
by_rank(const void *a, const void *b)
{
	const struct rank *x = a, *y = b;

	if (x->first != y->first)
		return ORDER(y->first, x->first);
	if (x->second != y->second)
		return ORDER(y->second, x->second);
	return x->id != y->id ? ORDER(x->id, y->id) : ORDER(x->index, y->index);
}

static int
by_day(const void *a, const void *b)
{
	return ORDER((*(TestDay *const *)a)->day, (*(TestDay *const *)b)->day);
}

static void
show_history(TestRow *row, const struct test_history *history)
{
	for (size_t i = 0; i < history->n_days; i++) {
		TestDay *day = history->shown[i];

		day->runs = history->days[i].runs;
		day->failures = history->days[i].failures;
		day->skipped = history->days[i].skipped;
		day->seconds = median_of(&history->days[i]);
	}
	SORT(history->shown, history->n_days, by_day);
	row->days = history->shown;
	row->n_days = history->n_days;
	row->recent_failures = history->failures;
	row->n_recent_failures = history->n_failures;
}

/* `row` has the project's names. */
static size_t
add_candidate(struct listing *listing, int64_t project, TestRow row, const struct test_sum *sum)
{
	struct arena *arena = listing->query->arena;
	struct stored_tests_name name =
	    stored_tests_name(listing->query, project, sum->entry.key.number);
	char *const *family = lookup_names(sum->family);

	row.workflow = family[0];
	row.job = period_label(arena, family[1], family[2]);
	row.suite = name.suite;
	row.name = name.name;
	row.runs = GREATER(sum->tally.runs, sum->flakes);
	row.failures = sum->tally.failures;
	row.skipped = sum->tally.skipped;
	row.flakes = sum->flakes;
	row.median_seconds = median_of(&sum->tally);
	row.wait_seconds = sum->wait;
	row.last_flake = sum->last_flake;
	row.flaky_since = sum->flaky_since;
	row.time_change = sum->time_change;
	if (sum->history != NULL)
		show_history(&row, sum->history);
	ARENA_PUSH(arena, listing->candidates, listing->n_candidates, arena_clone(arena, &row));
	return listing->n_candidates - 1;
}

static void
add_project(struct listing *listing, int64_t project, TestRow names)
{
	struct test_rows rows = {listing->query, listing->inquiry, listing->answer};
	size_t limit = listing->inquiry->filters->limit;

	test_rows_count(&rows, project);

	struct rank *ranks = ARENA_ARRAY(&rows.lookup.arena, struct rank, rows.n_sums + 1);
	size_t *places =
	    ARENA_ARRAY(&rows.lookup.arena, size_t, rows.n_sums + 1); /* counted from 1 */

	listing->answer->known += (int64_t)rows.n_sums;
	for (size_t i = 0; listing->inquiry->name[0] != '\0' && i < rows.n_sums; i++)
		places[i] = 1 + add_candidate(listing, project, names, rows.sums[i]);
	for (enum ranking list = 0; list < LISTS; list++) {
		size_t count = 0;

		for (size_t i = 0; i < rows.n_sums; i++) {
			ranks[count] = rank_of(list, rows.sums[i], i);
			count += !isnan(ranks[count].first);
		}
		listing->totals[list] += (int64_t)count;
		SORT(ranks, count, by_rank);
		for (struct rank *rank = ranks; rank < ranks + LESSER(count, limit); rank++) {
			if (places[rank->index] == 0)
				places[rank->index] = 1 +
				    add_candidate(listing, project, names, rows.sums[rank->index]);
			rank->index = places[rank->index] - 1;
			ARENA_PUSH(listing->query->arena, listing->ranks[list],
			    listing->n_ranks[list], *rank);
		}
	}
	test_rows_free(&rows);
}

static uint32_t
publish(struct listing *listing, size_t *places, size_t candidate)
{
	Tests *answer = listing->answer;

	if (places[candidate] == 0) {
		ARENA_PUSH(listing->query->arena, answer->tests, answer->n_tests,
		    listing->candidates[candidate]);
		places[candidate] = answer->n_tests;
	}
	return (uint32_t)places[candidate] - 1;
}

static void
finish(struct listing *listing)
{
	struct arena *arena = listing->query->arena;
	Tests *answer = listing->answer;
	size_t limit = listing->inquiry->filters->limit,
	       *places = ARENA_ARRAY(arena, size_t, listing->n_candidates + 1);
	const struct {
		uint32_t **indexes;
		size_t *count;
		int64_t *left_out;
	} lists[LISTS] = {{&answer->flakiest, &answer->n_flakiest, &answer->flakiest_left_out},
	    {&answer->slowest, &answer->n_slowest, &answer->slowest_left_out},
	    {&answer->changed, &answer->n_changed, &answer->changed_left_out}};

	for (enum ranking list = 0; list < LISTS; list++) {
		size_t count = *lists[list].count = LESSER(listing->n_ranks[list], limit);
		uint32_t *indexes = *lists[list].indexes = ARENA_ARRAY(arena, uint32_t, count + 1);

		if (count > 0)
			SORT(listing->ranks[list], listing->n_ranks[list], by_rank);
		for (size_t i = 0; i < count; i++)
			indexes[i] = publish(listing, places, listing->ranks[list][i].index);
		*lists[list].left_out = listing->totals[list] - (int64_t)count;
	}
	for (size_t i = 0; listing->inquiry->name[0] != '\0' && i < listing->n_candidates &&
	     answer->n_tests < limit;
	     i++)
		publish(listing, places, i);
}

void *
test_list_answer(struct query *query, const void *request)
{
	struct listing listing = {query, request, arena_message(query->arena, &tests__descriptor)};
	struct filter_project *projects;
	size_t count = filter_projects(query, listing.inquiry->filters, &projects);

	for (size_t i = 0; i < count; i++) {
		TestRow names = TEST_ROW__INIT;

		names.server = projects[i].server;
		names.repo = projects[i].repo;
		if (stored_tests_exist(query, projects[i].key))
			add_project(&listing, projects[i].key, names);
	}
	finish(&listing);
	return listing.answer;
}
