/* Finds where a workflow or family changed in how often it runs, in size, or in order. */
#pragma once

#include "daemon/analyst/causes/finding.h"

/*
 * What a push may show of a family: that it runs where its workflow does, has `jobs` jobs, or
 * starts after `other`. Without a family, that the workflow runs.
 */
struct layout_trait {
	enum layout_kind { LAYOUT_RUNS, LAYOUT_SIZE, LAYOUT_FOLLOWS } kind;
	const struct period_series *series;
	const struct period_family *family, *other;
	uint32_t jobs;
};

struct layout_change {
	struct layout_trait trait;
	size_t key; /* see layout_key() */
	struct blame blame; /* all of its runs have a push */
	const struct period_pipeline *start, *last; /* of the runs compared */
	const struct period_pipeline *undone; /* the first after it was over; or NULL */
	bool reverts; /* it ended an earlier change */
	bool is_lapse; /* it began or ended an episode that was shorter than what came before */
	/* Before and after: the trait's share of the pushes, and medians near the change. */
	struct layout_side {
		double share, jobs, longest, seconds;
		double lag; /* from the end of `other` */
		double blocked; /* the share of runs that were waiting for `other` to end */
	} before, after;
};

struct layout {
	struct arena arena; /* owns all of it */
	const struct period *period;
	struct layout_history *histories; /* by layout_key() */
	const uint32_t *openers; /* see push.h */
	period_name branch;
	bool of_requests; /* the changes show in the branch's merge requests, and not on it */
	struct layout_change *changes; /* oldest first */
	size_t n_changes;
};

/* A number below `n_jobs + n_series`: the family's, or without one, the workflow's. */
static inline size_t
layout_key(const struct layout *layout, const struct period_series *series,
    const struct period_family *family)
{
	return family != NULL ? family->jobs[0]->index : layout->period->n_jobs + series->index;
}

void layout_read(struct layout *, const struct period *);
/* A branch's own changes must be found before those of its merge requests. */
void layout_find_changes(struct layout *, period_name branch, bool of_requests);
/* Whether a push is of the branch, or with `of_requests`, of a merge request to it. */
bool layout_covers(const struct layout *, const struct period_push *);
/* 1 if a pipeline has the trait, 0 if not, and NaN if that is unknown. */
float layout_shows(
    const struct layout *, const struct layout_trait *, const struct period_pipeline *);
/* A push's pipeline of a workflow, if possible one that passed; or else its first. */
const struct period_pipeline *layout_pipeline_for(
    const struct period_push *, const struct period_series *);
