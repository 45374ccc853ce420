#include "daemon/analyst/causes/runners/joined.h"

#include <math.h>
#include <stdlib.h>

#include "common/model.h"
#include "daemon/analyst/causes/cost.h"

struct item {
	int64_t created;
	uint32_t kind;
	float wait, runner, lost;
	struct bill bill;
};

Example *
joined_example(struct search *search, const struct period_pipeline *pipeline)
{
	Example *example = arena_message(search->arena, &example__descriptor);
	Links links = LINKS__INIT;
	Finding shown = {.links = &links};

	finding_show_in(search, &shown, pipeline);
	example->created = pipeline->created;
	example->branch = shown.branch;
	example->id = shown.pipeline_id;
	example->url = links.pipeline;
	example->trace_id = shown.trace_id;
	return example;
}

static void
add_job(struct arena *arena, Charges *sum, const Charges__Job *job)
{
	for (size_t i = 0; i < sum->n_jobs; i++)
		if (model_same(sum->jobs[i]->name, job->name) &&
		    model_same(sum->jobs[i]->child, job->child) &&
		    model_same(sum->jobs[i]->workflow, job->workflow)) {
			sum->jobs[i]->seconds += job->seconds;
			return;
		}
	ARENA_PUSH(arena, sum->jobs, sum->n_jobs, arena_copy(arena, job, sizeof(*job)));
}

/* The items are sorted by age. Items of the same pipeline are merged. */
static void
set_items(struct arena *arena, Charges *sum, const struct item *items, size_t count)
{
	size_t kept = 0;

	sum->created = ARENA_ARRAY(arena, int64_t, count);
	sum->kind = ARENA_ARRAY(arena, uint32_t, count);
	sum->wait = ARENA_ARRAY(arena, float, count);
	sum->runner = ARENA_ARRAY(arena, float, count);
	sum->lost = ARENA_ARRAY(arena, float, count);
	sum->cost = ARENA_ARRAY(arena, float, count);
	sum->unpriced = ARENA_ARRAY(arena, float, count);
	for (const struct item *item = items; item < items + count; item++) {
		const RunKind *kind = sum->kinds[item->kind];
		size_t i = kept;

		for (size_t k = kept; k > 0 && sum->created[k - 1] == item->created; k--)
			if (model_same(sum->kinds[sum->kind[k - 1]]->workflow, kind->workflow) &&
			    model_same(sum->kinds[sum->kind[k - 1]]->ref, kind->ref))
				i = k - 1;
		kept += i == kept;
		sum->created[i] = item->created;
		sum->kind[i] = item->kind;
		sum->wait[i] += item->wait;
		sum->runner[i] += item->runner;
		sum->lost[i] += item->lost;
		sum->cost[i] += (float)item->bill.cost;
		sum->unpriced[i] += (float)item->bill.unpriced;
	}
	sum->n_created = sum->n_kind = sum->n_wait = sum->n_runner = sum->n_lost = kept;
	sum->n_cost = sum->n_unpriced = bill_has_prices() ? kept : 0;
}

/* One project's parts. Either all share one list of kinds, or each has its own. */
static Charges *
sum_parts(struct arena *arena, const struct joined_part *parts, size_t count)
{
	Charges *sum = arena_copy(arena, parts->charges, sizeof(Charges));
	bool share_kinds = parts[0].charges->kinds == parts[count - 1].charges->kinds;
	size_t n_items = 0;

	for (size_t p = 0; p < count; p++)
		n_items += parts[p].charges->n_created;

	struct item *items = base_calloc(n_items + 1, sizeof(*items)), *next = items;

	sum->n_jobs = 0;
	sum->n_kinds = share_kinds ? sum->n_kinds : 0;
	for (size_t p = 0; p < count; p++) {
		const Charges *part = parts[p].charges;
		uint32_t first_kind = share_kinds ? 0 : (uint32_t)sum->n_kinds;

		for (size_t i = 0; !share_kinds && i < part->n_kinds; i++)
			ARENA_PUSH(arena, sum->kinds, sum->n_kinds, part->kinds[i]);
		for (size_t i = 0; i < part->n_jobs; i++)
			if (part->jobs[i]->seconds != 0)
				add_job(arena, sum, part->jobs[i]);
		for (size_t i = 0; i < part->n_created; i++)
			*next++ = (struct item){part->created[i], first_kind + part->kind[i],
			    part->wait[i], part->runner[i], part->lost[i], cost_bill_at(part, i)};
	}
	if (count > 1)
		SORT(items, n_items, sample_by_time);
	cost_sort_jobs(sum);
	set_items(arena, sum, items, n_items);
	free(items);
	return sum;
}

static void
name_chief(struct arena *arena, Finding *finding, const Charges *chief, const Example *example)
{
	finding->project = chief->project;
	finding->repo = chief->repo;
	finding->branch = example->branch;
	finding->pipeline_id = example->id;
	finding->trace_id = example->trace_id;
	finding->links->pipeline = example->url;
	for (size_t i = 0; i < chief->n_jobs; i++)
		finding_add_name(arena, finding, chief->jobs[i]->name);
	if (chief->n_jobs > 0) {
		finding->job = chief->jobs[0]->name;
		finding->child = chief->jobs[0]->child;
		finding->workflow = chief->jobs[0]->workflow;
	}
}

Finding *
joined_add_finding(struct joint *joint, uint32_t cause, const char *subject,
    const struct joined_part *parts, size_t count)
{
	static const Example none = EXAMPLE__INIT;
	struct arena *arena = joint->arena;
	Finding *finding = arena_message(arena, &finding__descriptor);
	struct joined_part chief = {parts->charges, &none};
	double most = -1;

	for (size_t first = 0, end = 0; first < count; first = end) {
		const Example *example = &none;
		double earlier = finding->wait;

		for (; end < count && parts[end].charges->project == parts[first].charges->project;
		     end++)
			if (parts[end].example != NULL &&
			    parts[end].example->created > example->created)
				example = parts[end].example;

		Charges *sum = sum_parts(arena, parts + first, end - first);

		sum->pipeline_id = example->id;
		sum->pipeline_url = example->url;
		cost_attach(arena, finding, sum);
		if (fabs(finding->wait - earlier) > most) {
			most = fabs(finding->wait - earlier);
			chief = (struct joined_part){sum, example};
		}
	}
	finding->cause = cause;
	finding->server = chief.charges->server;
	finding->id = finding_id(arena, cause, finding->server, subject);
	finding->links = arena_message(arena, &links__descriptor);
	finding->worse = true;
	name_chief(arena, finding, chief.charges, chief.example);
	ARENA_PUSH(arena, joint->findings, joint->n_findings, finding);
	return finding;
}
