#include "daemon/analyst/report/breakdown.h"

#define PARTS_MAX 8

/* A family, under its workflow, place and name. */
struct breakdown_part {
	double seconds;
	int64_t pushes, last_push;
};

static void
count_attempt(struct breakdown *breakdown, const struct period_attempt *attempt)
{
	const struct period_family *family = attempt->job->family;
	Breakdown *sums = breakdown->sums;
	struct breakdown_part *part = lookup_record(&breakdown->lookup,
	    LOOKUP_KEY(0, family->series->workflow, family->place, family->name), sizeof(*part));

	part->pushes += part->last_push != sums->pushes;
	part->last_push = sums->pushes;
	*(attempt->next != PERIOD_NONE ? &sums->retries : &part->seconds) += attempt->awaited_run;
	sums->queue += attempt->awaited_queue;
	sums->between -= attempt->awaited_queue + attempt->awaited_run;
}

static void
count_pipeline(struct breakdown *breakdown, const struct period_pipeline *pipeline)
{
	Breakdown *sums = breakdown->sums;

	sums->pipelines++;
	sums->between += pipeline->awaited;
	sums->graph_inferred |= !pipeline->graph_known && pipeline->n_attempts > 1;
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		sums->queue_unknown &= !(attempt->ran && attempt->queue_known);
		if (attempt->awaited_queue + attempt->awaited_run > 0)
			count_attempt(breakdown, attempt);
	}
}

void
breakdown_count(struct breakdown *breakdown, const struct period *period)
{
	struct arena *arena = &breakdown->lookup.arena;

	for (size_t i = 0; i < period->n_pushes; i++) {
		const struct period_push *push = period->pushes[i];

		if (push->selected == NULL)
			continue;
		if (breakdown->sums == NULL) {
			breakdown->sums = arena_message(arena, &breakdown__descriptor);
			breakdown->sums->server = arena_strdup(arena, period->project.server);
			breakdown->sums->repo = arena_strdup(arena, period->project.repo);
			breakdown->sums->queue_unknown = true;
		}
		breakdown->sums->pushes++;
		breakdown->sums->wait += push->wait;
		for (size_t k = 0; k < push->n_pipelines; k++)
			count_pipeline(breakdown, push->pipelines[k]);
	}
}

static int
by_seconds(const void *a, const void *b)
{
	return ORDER((*(struct breakdown_part *const *)b)->seconds,
	    (*(struct breakdown_part *const *)a)->seconds);
}

static Breakdown *
take_means(struct arena *arena, const struct breakdown *breakdown)
{
	Breakdown *whole = arena_clone(arena, breakdown->sums);
	double *sums[] = {
	    &whole->wait, &whole->queue, &whole->retries, &whole->between, &whole->other_jobs};

	for (size_t i = 0; i < breakdown->lookup.count; i++) {
		const struct breakdown_part *counted = breakdown->lookup.records[i];
		char *const *names = lookup_names(counted);

		if (i >= PARTS_MAX || counted->seconds <= 0) {
			whole->other_jobs += counted->seconds;
			continue;
		}
		Breakdown__Part *part = arena_message(arena, &breakdown__part__descriptor);

		part->workflow = arena_strdup(arena, names[0]);
		part->child = arena_strdup(arena, names[1]);
		part->name = arena_strdup(arena, names[2]);
		part->job = period_label(arena, names[1], names[2]);
		part->seconds = counted->seconds / (double)whole->pushes;
		part->share = (double)counted->pushes / (double)whole->pushes;
		ARENA_PUSH(arena, whole->jobs, whole->n_jobs, part);
	}
	for (size_t i = 0; i < COUNT(sums); i++)
		*sums[i] = GREATER(*sums[i], 0) / (double)whole->pushes;
	whole->workflow = whole->n_jobs > 0 ? whole->jobs[0]->workflow : "";
	whole->queue_unknown &= whole->queue == 0;
	return whole;
}

Breakdown *
breakdown_finish(struct arena *arena, struct breakdown *breakdown)
{
	SORT(breakdown->lookup.records, breakdown->lookup.count, by_seconds);

	Breakdown *whole = breakdown->sums != NULL ? take_means(arena, breakdown) : NULL;

	lookup_free(&breakdown->lookup);
	*breakdown = (struct breakdown){0};
	return whole;
}
