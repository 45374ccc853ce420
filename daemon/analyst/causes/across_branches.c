#include "daemon/analyst/causes/across_branches.h"

#include "common/model.h"
#include "daemon/analyst/causes/cost.h"

/*
 * The ongoing finding, or else the costlier, keeps its sentences and takes over the other's cost.
 */
static Finding *
join(struct arena *arena, Finding *a, Finding *b)
{
	bool first_leads = a->ongoing != b->ongoing ? a->ongoing : a->wait >= b->wait;
	Finding *chief = first_leads ? a : b, *other = first_leads ? b : a;

	for (size_t i = 0; i < other->n_charges; i++)
		cost_attach(arena, chief, other->charges[i]);
	for (size_t i = 0; i < other->n_jobs; i++)
		finding_add_name(arena, chief, other->jobs[i]);
	chief->flakes += other->flakes;
	chief->runs += other->runs;
	chief->detail = finding_join(
	    arena, chief->detail, "Another branch shows it too, and counts in the cost.");
	return chief;
}

void
across_branches_join(struct search *search)
{
	Finding **findings = search->findings;
	size_t kept = 0;
	bool has_others = false;

	for (size_t i = 0; i < search->period->n_series; i++)
		has_others |=
		    search->period->series[i]->branch != search->period->project.default_branch;
	if (!has_others)
		return;
	for (size_t i = 0; i < search->n_findings; i++) {
		size_t same = findings[i]->cause == CAUSE_BROKEN ? kept : 0;

		while (same < kept && !model_same(findings[same]->id, findings[i]->id))
			same++;
		if (same < kept)
			findings[same] = join(search->arena, findings[same], findings[i]);
		else
			findings[kept++] = findings[i];
	}
	search->n_findings = kept;
}
