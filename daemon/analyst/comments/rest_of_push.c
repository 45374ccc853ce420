#include "daemon/analyst/comments/rest_of_push.h"

#include <stdlib.h>

#include "common/model.h"
#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/history/push.h"
#include "daemon/analyst/history/stored_push.h"
#include "daemon/analyst/history/usual.h"

/* Each workflow has its own usual times, so each root has its own period. */
static void
add_usual_span(
    struct push_spans *spans, struct query *query, const struct period_pipeline *own, int64_t root)
{
	struct choices choices = {query, .times_only = true};
	struct period period;

	choose_subject(&choices, root, base_wall_ms(), MS_PER_DAY);
	choose_load(&choices, &period);

	const struct period_pipeline *other = choose_find(&period, root);

	if (query->code == SQLITE_OK && other != NULL && other->result != RESULT__SKIP &&
	    !other->series->ignored &&
	    !model_same(other->series->workflow, own->series->workflow)) {
		struct usual_history history = usual_history(&period.arena, other->series);
		struct usual_basis basis = usual_basis(&history, other);

		push_add_span(spans, (double)(other->created - own->created) / 1000,
		    usual_wait(&basis).median);
	}
	period_free(&period);
}

double
rest_of_push_uncovered(
    struct query *query, const struct period_pipeline *own, double from, double until)
{
	static const struct period_push endless = {.replaced = INT64_MAX};
	struct stored_push push = stored_push_of(query, own->key, false);
	struct push_spans spans = {0};

	for (size_t i = 0; i < push.n_roots; i++)
		if (push.roots[i] != own->key)
			add_usual_span(&spans, query, own, push.roots[i]);

	size_t count = spans.count;
	double without = push_wait(&spans, &endless);

	spans.count = count; /* the same spans again, with one more */
	push_add_span(&spans, from, until - from);

	double with = push_wait(&spans, &endless);

	free(spans.items);
	return with - without;
}
