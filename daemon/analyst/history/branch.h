/*
 * A branch is long-lived if it is the default one, or if it has pipelines of its own and several
 * merge requests target it. The base of a stacked merge request has too few of those.
 */
#pragma once

#include "daemon/analyst/history/period.h"

/* For a pipeline joined with its project. A fork's branch may have the same name. */
#define BRANCH_ON_DEFAULT_SQL "ref = default_branch AND coalesce(branch, '') IN ('', ref)"

/* Call it for all of the period's pipelines, before any call to branch_of(). */
void branch_note(struct period *, const struct period_pipeline *);
/* The long-lived branch that a pipeline ran on or targets; the default one if none is known. */
period_name branch_of(struct period *, const struct period_pipeline *);
/* Whether it tested a commit of that branch. */
bool branch_has(period_name branch, const struct period_pipeline *);
