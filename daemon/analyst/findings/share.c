#include "daemon/analyst/findings/share.h"

#include <math.h>
#include <string.h>

#include "common/model.h"
#include "common/pattern.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/findings/cause_table.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/settings.h"

#define ORIGINS (RUN_ORIGIN__OTHER + 1)

/* What one project's pipelines that pass the filter add to a finding. */
struct part {
	const Charges *charges;
	double wait, runner, lost;
	struct bill bill;
	int64_t pipelines;
};

static struct part
sum_charges(const Charges *charges, const Inquiry *inquiry, double by_origin[ORIGINS])
{
	struct part part = {charges};

	if (!filter_passes_project(inquiry, charges->server, charges->repo))
		return part;
	for (size_t i = 0; i < charges->n_created; i++) {
		const RunKind *kind = charges->kinds[charges->kind[i]];

		if (!filter_passes_run(inquiry, kind, charges->created[i]))
			continue;
		part.wait += charges->wait[i];
		part.runner += charges->runner[i];
		part.lost += charges->lost[i];
		bill_add(&part.bill, cost_bill_at(charges, i));
		part.pipelines++;
		by_origin[kind->origin] += 1 + fabsf(charges->lost[i]);
	}
	return part;
}

static int
by_cost(const void *a, const void *b)
{
	const struct part *x = a, *y = b;

	if (fabs(x->wait) != fabs(y->wait))
		return ORDER(fabs(y->wait), fabs(x->wait));
	return x->lost != y->lost ? ORDER(fabs(y->lost), fabs(x->lost))
				  : ORDER(x->charges->project, y->charges->project);
}

/* A finding of several projects names only those that pass, and the costliest is the chief one. */
static void
name_projects(struct arena *arena, Finding *share, const struct part *parts, size_t count)
{
	const Charges *chief = parts->charges;

	share->jobs = NULL;
	share->n_jobs = 0;
	for (const struct part *part = parts; part < parts + count; part++)
		for (size_t i = 0; i < part->charges->n_jobs; i++)
			finding_add_name(arena, share, part->charges->jobs[i]->name);
	if (chief->project != share->project) {
		share->links = arena_message(arena, &links__descriptor);
		share->links->pipeline = chief->pipeline_url;
		share->pipeline_id = chief->pipeline_id;
		share->trace_id = (ProtobufCBinaryData){0};
		share->branch = chief->kinds[chief->kind[0]]->branch;
		share->job = share->child = share->workflow = "";
		/* The evidence of a shared slowdown is that of the chief project's jobs. */
		share->n_evidence = share->is_shared ? 0 : share->n_evidence;
	}
	if (chief->project != share->project && chief->n_jobs > 0) {
		share->job = chief->jobs[0]->name;
		share->child = chief->jobs[0]->child;
		share->workflow = chief->jobs[0]->workflow;
	}
	share->project = chief->project;
	share->repo = chief->repo;
}

static void
add_jobs(struct arena *arena, struct share_jobs *jobs, const Finding *finding,
    const Charges *charges, const Inquiry *inquiry)
{
	bool has_own = charges->n_jobs > 0 || charges->project != finding->project;

	for (size_t i = 0; i < (has_own ? charges->n_jobs : finding->n_jobs); i++) {
		JobName *job = arena_message(arena, &job_name__descriptor);

		job->server = charges->server;
		job->repo = charges->repo;
		job->workflow = has_own ? charges->jobs[i]->workflow : finding->workflow;
		job->child = has_own ? charges->jobs[i]->child : finding->child;
		job->name = has_own ? charges->jobs[i]->name : finding->jobs[i];
		if (pattern_passes(inquiry->workflows, inquiry->n_workflows, job->workflow))
			ARENA_PUSH(arena, jobs->items, jobs->count, job);
	}
}

struct share_jobs
share_list_jobs(struct arena *arena, const Finding *finding, const Inquiry *inquiry)
{
	struct share_jobs jobs = {0};
	double by_origin[ORIGINS] = {0};

	for (size_t i = 0; i < finding->n_charges; i++)
		if (sum_charges(finding->charges[i], inquiry, by_origin).pipelines > 0)
			add_jobs(arena, &jobs, finding, finding->charges[i], inquiry);
	return jobs;
}

static bool
has_job_asked_for(
    struct arena *arena, const Finding *whole, const Finding *share, const Inquiry *inquiry)
{
	if (inquiry->job != NULL) {
		struct share_jobs jobs = share_list_jobs(arena, whole, inquiry);

		for (size_t i = 0; i < jobs.count; i++)
			if (filter_passes_name(
				inquiry, jobs.items[i]->child, jobs.items[i]->name, share->job))
				return true;
		return false;
	}
	for (size_t i = 0; i < share->n_jobs; i++)
		if (filter_passes_name(inquiry, share->child, share->jobs[i], share->job))
			return true;
	return inquiry->n_jobs == 0;
}

Finding *
share_of_finding(struct arena *arena, const Finding *finding, const Inquiry *inquiry)
{
	struct part *parts = NULL;
	size_t count = 0;
	double by_origin[ORIGINS] = {0};

	for (size_t i = 0; i < finding->n_charges; i++) {
		struct part part = sum_charges(finding->charges[i], inquiry, by_origin);

		if (part.pipelines > 0)
			ARENA_PUSH(arena, parts, count, part);
	}
	if (count == 0)
		return NULL;

	Finding *share = arena_copy(arena, finding, sizeof(*finding));

	SORT(parts, count, by_cost);
	share->wait = share->runner_seconds = share->lost = share->cost = share->unpriced_seconds =
	    0;
	share->currency = (char *)settings_currency();
	share->muted = settings_mutes(finding->id);
	share->pipelines = 0;
	share->n_charges = 0;
	for (const struct part *part = parts; part < parts + count; part++) {
		share->wait += part->wait;
		share->runner_seconds += part->runner;
		share->lost += part->lost;
		share->cost += part->bill.cost;
		share->unpriced_seconds += part->bill.unpriced;
		share->pipelines += part->pipelines;
		if (!model_among(share->repos, share->n_repos, part->charges->repo))
			ARENA_PUSH(arena, share->repos, share->n_repos, part->charges->repo);
	}
	for (RunOrigin origin = 0; origin < ORIGINS; origin++)
		if (by_origin[origin] > by_origin[share->origin])
			share->origin = origin;
	if (finding->n_charges > 1)
		name_projects(arena, share, parts, count);
	share->ongoing |= inquiry->until != 0 && share->ended > inquiry->until;
	if (cause_table[share->cause]->word != NULL && !share->is_unexplained)
		cause_table[share->cause]->word(arena, share);
	else
		finding_word_cost(arena, share);
	return has_job_asked_for(arena, finding, share, inquiry) ? share : NULL;
}

/* A branch that is broken now comes first, improvements late, and what is muted last. */
static int
tier(const Finding *finding)
{
	if (finding->muted)
		return 3;
	if (!finding->worse)
		return 2;
	return finding->cause == CAUSE_BROKEN && finding->ongoing && finding->wait > 0 ? 0 : 1;
}

static int
by_rank(const void *a, const void *b)
{
	const Finding *x = *(Finding *const *)a, *y = *(Finding *const *)b;

	if (tier(x) != tier(y))
		return ORDER(tier(x), tier(y));
	if (fabs(x->wait) != fabs(y->wait))
		return ORDER(fabs(y->wait), fabs(x->wait));
	return x->runner_seconds != y->runner_seconds
	    ? ORDER(fabs(y->runner_seconds), fabs(x->runner_seconds))
	    : strcmp(x->id, y->id);
}

struct list
share_of_list(struct arena *arena, struct list whole, const Inquiry *inquiry)
{
	struct list shares = {0};

	for (size_t i = 0; i < whole.count; i++) {
		Finding *share = share_of_finding(arena, whole.items[i], inquiry);

		if (share != NULL)
			ARENA_PUSH(arena, shares.items, shares.count, share);
	}
	SORT(shares.items, shares.count, by_rank);
	return shares;
}
