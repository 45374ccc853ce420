/*
 * What a finding cost. A cause edits `search->replay` for any attempts of the project, and notes
 * here what no replay gives. cost_settle() then replays each push once, with all of its edits.
 */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/history/bill.h"
#include "daemon/analyst/history/lookup.h"

/* Seconds; negative for time won. */
struct cost {
	double wait; /* beyond what the replay finds. It counts only if somebody waits */
	double runner;
	double lost; /* by the job, on any path */
	struct bill bill; /* for `runner` */
};

/* Counts the pipeline as one that the cause touched. `job` may be NULL. */
void cost_add(
    struct search *, const struct period_pipeline *, const struct period_job *job, struct cost);
/* Takes all edits and costs since the last call. NULL if there are none. */
Charges *cost_settle(struct search *);
/* One pipeline's. Charges that were made without prices have none for their runner time. */
struct bill cost_bill_at(const Charges *, size_t index);
/* Adds charges, which may be NULL, to a finding and to its sums. */
void cost_attach(struct arena *, Finding *, Charges *);

/* These make charges by hand. New ones name only the project. */
Charges *cost_new_charges(struct search *);
/* Lists a pipeline's kind if it is new. The lookup must serve only these charges. */
uint32_t cost_kind_index(
    struct arena *, Charges *, struct lookup *, const struct period_pipeline *);
void cost_list_job(struct arena *, Charges *, const struct period_job *, double seconds);
/* Those that lost most come first. */
void cost_sort_jobs(Charges *);
