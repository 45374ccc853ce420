/*
 * What a finding cost. A cause edits `search->replay` for any attempts of the project, and adds
 * here any cost that a replay cannot compute. cost_settle() then replays each push once, with all
 * of its edits.
 */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/history/bill.h"
#include "daemon/analyst/history/lookup.h"

/* Seconds; negative for time saved. */
struct cost {
	double wait; /* in addition to what the replay finds; counts only if somebody waits */
	double runner;
	double lost; /* by the job, on any path */
	struct bill bill; /* for `runner` */
};

/* Counts the pipeline as one that the cause affected. `job` may be NULL. */
void cost_add(
    struct search *, const struct period_pipeline *, const struct period_job *job, struct cost);
/* Takes all edits and costs since the last call. NULL if there are none. */
Charges *cost_settle(struct search *);
/* The bill of one pipeline. In charges made without prices, all runner time is unpriced. */
struct bill cost_bill_at(const Charges *, size_t index);
/* Adds charges, which may be NULL, to a finding and to its sums. */
void cost_attach(struct arena *, Finding *, Charges *);

/* These build charges without a replay. New charges name only the project. */
Charges *cost_new_charges(struct search *);
/*
 * Returns the index of a pipeline's kind, adding it if new. Use one lookup for each set of charges.
 */
uint32_t cost_kind_index(
    struct arena *, Charges *, struct lookup *, const struct period_pipeline *);
void cost_list_job(struct arena *, Charges *, const struct period_job *, double seconds);
/* Sorts the jobs by time lost, most first. */
void cost_sort_jobs(Charges *);
