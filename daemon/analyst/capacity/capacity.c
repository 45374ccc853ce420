#include "daemon/analyst/capacity/capacity.h"

#include <stdlib.h>
#include <string.h>

#include "common/model.h"
#include "daemon/analyst/capacity/sizing.h"
#include "daemon/analyst/capacity/studies.h"
#include "daemon/analyst/history/filter.h"

struct capacity {
	struct arena *arena;
	const Inquiry *inquiry;
	bool *chosen; /* by study */
};

struct capacity *
capacity_new(struct query *query, const Inquiry *inquiry)
{
	struct capacity *capacity = base_calloc(1, sizeof(*capacity));

	*capacity = (struct capacity){
	    query->arena, inquiry, ARENA_ARRAY(query->arena, bool, studies_count())};
	return capacity;
}

static bool
is_used(const Capacity *class, const struct period *period, const Inquiry *inquiry)
{
	for (size_t i = period->n_pipelines; i-- > 0 && period->times[i] >= class->since;) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		for (uint32_t k = 0; pipeline->selected && k < pipeline->n_attempts; k++)
			if (model_same(pipeline->attempts[k].runner_class, class->runner_class) &&
			    filter_passes_job(inquiry, pipeline->attempts[k].job))
				return true;
	}
	return false;
}

void
capacity_count(struct capacity *capacity, const struct period *period)
{
	for (size_t i = 0; i < studies_count(); i++) {
		const Capacity *class = studies_verdict(i);

		if (!capacity->chosen[i] && class != NULL && period->n_pipelines > 0 &&
		    model_same(class->server, period->project.server))
			capacity->chosen[i] = is_used(class, period, capacity->inquiry);
	}
}

/* People's wait that the advised runners would save. */
static double
gain_of(const Capacity *class)
{
	if (class->verdict != CAPACITY__VERDICT__SHORT)
		return -1;
	return GREATER(
	    sizing_point(class, class->runners)->wait - sizing_point(class, class->advised)->wait,
	    0);
}

static int
by_gain(const void *a, const void *b)
{
	const Capacity *x = *(Capacity *const *)a, *y = *(Capacity *const *)b;

	if (gain_of(x) != gain_of(y))
		return ORDER(gain_of(y), gain_of(x));
	return x->queue_p95 != y->queue_p95 ? ORDER(y->queue_p95, x->queue_p95)
					    : strcmp(x->runner_class, y->runner_class);
}

void
capacity_finish(struct capacity *capacity, Report *report)
{
	Capacities *all = report->capacity =
	    arena_message(capacity->arena, &capacities__descriptor);

	for (size_t i = 0; i < studies_count(); i++)
		if (capacity->chosen[i])
			ARENA_PUSH(capacity->arena, all->classes, all->n_classes,
			    arena_clone(capacity->arena, studies_verdict(i)));
	SORT(all->classes, all->n_classes, by_gain);
}

void
capacity_free(struct capacity *capacity)
{
	free(capacity);
}
