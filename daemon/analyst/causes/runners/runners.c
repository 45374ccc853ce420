/*
 * Each class of runners is searched for outages, then for busy hours of the day and of the week,
 * then for lasting changes of the typical wait and of the long ones. Each search sees only the
 * waiting that those before it left unexplained, so none is counted twice. The jobs that stand out
 * are then searched without the rest: all together, and last each project's, if no finding has
 * explained it yet.
 */
#include "daemon/analyst/causes/runners/runners.h"

#include <inttypes.h>
#include <math.h>

#include "common/text.h"
#include "daemon/analyst/causes/runners/busy_hours.h"
#include "daemon/analyst/causes/runners/outage.h"
#include "daemon/analyst/causes/runners/shortage.h"
#include "daemon/analyst/causes/runners/tail.h"

static void
search_pool(struct pool *pool, size_t n_classes)
{
	if (pool->n_queues == 0)
		return;
	pool_trace(pool);
	if (!pool->partial && outage_find(pool))
		pool_trace(pool);
	if (busy_hours_find(pool, POOL_DAY))
		pool_trace(pool);
	if (!pool->partial && busy_hours_find(pool, POOL_WEEK))
		pool_trace(pool);
	shortage_find(pool, n_classes);
	if (!pool->partial)
		tail_find(pool, n_classes);
	timeline_free(&pool->waits);
}

static void
search_class(struct arena *scratch, struct pool *class, size_t n_classes)
{
	struct pool some = {
	    class->joint, class->server, class->runner_class, class->words, true, "some "};

	search_pool(class, n_classes);
	for (size_t i = 0; i < class->n_queues; i++) {
		struct pool_queue *queue = class->queues[i];

		if (!queue->rows->stands_out)
			continue;
		/*
		 * What is left of the class's busy hours must not be mistaken for busy hours of
		 * only some jobs.
		 */
		for (size_t row = 0; row < queue->rows->n_created; row++)
			queue->explained[row] = queue->explained[row] > 0;
		ARENA_PUSH(scratch, some.queues, some.n_queues, queue);
	}
	search_pool(&some, n_classes);
	for (size_t i = 0; i < some.n_queues && some.n_queues > 1; i++) {
		struct pool one = {class->joint, class->server, class->runner_class, class->words,
		    true, arena_printf(scratch, "%" PRId64 " ", some.queues[i]->project->project),
		    &some.queues[i], 1};

		if (!some.queues[i]->has_finding)
			search_pool(&one, n_classes);
	}
}

void
runners_join(struct joint *joint)
{
	struct arena scratch = {0};
	struct pool *classes = NULL;
	size_t count = pool_list(&scratch, joint->results, joint->n_results, &classes);

	for (size_t i = 0; i < count; i++) {
		classes[i].joint = joint;
		search_class(&scratch, &classes[i], count);
	}
	arena_free(&scratch);
}

/* `what` is the sentence without its subject, which depends on the jobs that a filter leaves. */
void
runners_word(struct arena *arena, Finding *finding)
{
	bool alone = finding->n_jobs == 1;
	const char *job = period_label(arena, finding->child, finding->job);

	if (finding->is_outage)
		finding->text = finding->what;
	else if (finding->kind != FINDING__KIND__RECURRING)
		finding->text = alone
		    ? arena_printf(arena, "The wait of `%s` %s", job, finding->what)
		    : arena_printf(arena, "The wait %s", finding->what);
	else if (alone)
		finding->text = arena_printf(
		    arena, "`%s` %s %s", job, finding->ongoing ? "waits" : "waited", finding->what);
	else
		finding->text = arena_printf(
		    arena, "Jobs %s %s", finding->ongoing ? "wait" : "waited", finding->what);
	finding->other_jobs = (uint32_t)GREATER(finding->n_jobs, 1) - 1;
	/* It may have ended after the search lost it. */
	if (shortage_is(finding) && !finding->ongoing)
		finding->advice = shortage_advice(finding);
	finding->detail = finding_join(arena,
	    arena_printf(arena, "Jobs spent %s %s in the queue.",
		text_duration(fabs(finding->lost)).text, finding->worse ? "more" : "less"),
	    finding->detail);
	finding_word_cost(arena, finding);
}
