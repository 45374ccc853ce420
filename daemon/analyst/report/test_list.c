#include "daemon/analyst/report/test_list.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/analyst/report/report.h"
#include "daemon/analyst/report/test_rows.h"

enum ranking { FLAKIEST, SLOWEST, CHANGED, LISTS };

/* A test that is among its project's first in some list. */
struct test_listed {
	TestRow *row;
	size_t place; /* among the answer's tests, counted from 1; 0 until it has one */
};

/* A test's place in one list. The larger comes first. */
struct rank {
	double first, second;
	uint64_t id;
	size_t index; /* among a project's sums, and then among all projects' ranks */
	struct test_listed *listed;
};

struct ranks {
	struct rank *items; /* each project's first */
	size_t count, total;
};

bool
test_list_is_valid(const void *request)
{
	return report_is_valid(((const TestsInquiry *)request)->filters);
}

/* `first` is NaN for a test that is not in the list. */
static struct rank
rank_of(enum ranking list, const struct test_sum *sum, size_t index)
{
	struct rank rank = {NAN, 0, sum->id, index};
	const TestRow *row = sum->row;

	if (list == FLAKIEST && row != NULL && row->flakes > 0) {
		rank.first = row->wait_seconds;
		rank.second = (double)row->flakes;
	} else if (list == SLOWEST) {
		rank.first = test_tally_median(&sum->tally); /* those with no time come last */
	} else if (list == CHANGED && row != NULL && row->time_change != NULL) {
		rank.first = row->time_change->after - row->time_change->before;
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

static void
add_ranks(struct ranks *all, enum ranking list, struct test_rows *rows,
    const struct filter_project *project)
{
	struct arena *arena = rows->query->arena;
	struct rank *ranks = base_calloc(rows->n_sums + 1, sizeof(*ranks));
	size_t count = 0;

	for (size_t i = 0; i < rows->n_sums; i++) {
		ranks[count] = rank_of(list, rows->sums[i], i);
		count += !isnan(ranks[count].first);
	}
	all->total += count;
	SORT(ranks, count, by_rank);
	for (size_t i = 0; i < LESSER(count, rows->inquiry->filters->limit); i++) {
		struct test_sum *sum = rows->sums[ranks[i].index];

		if (sum->listed == NULL) {
			sum->listed = ARENA_ARRAY(arena, struct test_listed, 1);
			sum->listed->row = test_rows_finish(rows, project, sum);
		}
		ranks[i].index = all->count;
		ranks[i].listed = sum->listed;
		ARENA_PUSH(arena, all->items, all->count, ranks[i]);
	}
	free(ranks);
}

/* Returns how many are left out. */
static int64_t
publish(struct arena *arena, Tests *answer, struct ranks ranks, size_t limit, uint32_t **indexes,
    size_t *count)
{
	SORT(ranks.items, ranks.count, by_rank);
	for (size_t i = 0; i < LESSER(ranks.count, limit); i++) {
		struct test_listed *listed = ranks.items[i].listed;

		if (listed->place == 0) {
			ARENA_PUSH(arena, answer->tests, answer->n_tests, listed->row);
			listed->place = answer->n_tests;
		}
		ARENA_PUSH(arena, *indexes, *count, (uint32_t)listed->place - 1);
	}
	return (int64_t)(ranks.total - *count);
}

void *
test_list_answer(struct query *query, const void *request)
{
	const TestsInquiry *inquiry = request;
	struct arena *arena = query->arena;
	Tests *answer = arena_message(arena, &tests__descriptor);
	struct ranks ranks[LISTS] = {0};
	struct filter_project *projects;
	size_t count = filter_projects(query, inquiry->filters, &projects),
	       limit = inquiry->filters->limit;

	for (size_t i = 0; i < count; i++) {
		struct test_rows rows = {query, inquiry, answer};

		if (stored_tests_exist(query, projects[i].key))
			test_rows_count(&rows, projects[i].key);
		answer->known += (int64_t)rows.n_sums;
		for (enum ranking list = 0; list < LISTS; list++)
			add_ranks(&ranks[list], list, &rows, &projects[i]);
		test_rows_free(&rows);
	}
	answer->flakiest_left_out =
	    publish(arena, answer, ranks[FLAKIEST], limit, &answer->flakiest, &answer->n_flakiest);
	answer->slowest_left_out =
	    publish(arena, answer, ranks[SLOWEST], limit, &answer->slowest, &answer->n_slowest);
	answer->changed_left_out =
	    publish(arena, answer, ranks[CHANGED], limit, &answer->changed, &answer->n_changed);
	return answer;
}
