/* Shared by hangs, flakes and infrastructure failures, which all waste attempts. */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/stats/rate.h"

/* An attempt is of one kind at most, so no cost is counted twice. */
enum mishap_kind { MISHAP_NONE, MISHAP_HANG, MISHAP_FLAKE, MISHAP_INFRASTRUCTURE };

/* The attempts that one cause wasted. */
struct mishaps {
	const struct period_attempt **attempts; /* by their pipelines' age */
	size_t count;
	double usual; /* the seconds that a hung attempt would have needed anyway */
};

/* The waste of one kind in one family. */
struct mishap_family {
	const struct period_family *family;
	struct mishaps waste;
	struct samples runs; /* the pipelines in which it ran: 1 with waste, and 0 without */
	struct rate_episode episode;
	double older; /* the probability that its rise is chance, if the rate test found none */
};

static inline enum mishap_kind
mishap_kind_of(const struct period_attempt *attempt)
{
	if (attempt->infrastructure)
		return MISHAP_INFRASTRUCTURE;
	return attempt->hung ? MISHAP_HANG : attempt->flaked ? MISHAP_FLAKE : MISHAP_NONE;
}

/* Whether it alone would fail its pipeline, and somebody waits for it. */
bool mishap_is_fatal(const struct period_attempt *);
/* Whether its failure says nothing about its commit. */
bool mishap_is_blameless(const struct period_attempt *);

/* Gives the edits and costs to cost.h. Returns how many pipelines failed only through waste. */
size_t mishap_charge(struct search *, const struct mishaps *);
/*
 * Returns the job with the most attempts, or NULL. A finding, if given, gets all the jobs in that
 * order.
 */
const struct period_job *mishap_name_jobs(struct search *, Finding *, const struct mishaps *);
/* Sets `failed_step`, if most attempts ended at one. Returns the last of those, or else of all. */
const struct period_attempt *mishap_name_step(struct search *, Finding *, const struct mishaps *);
/* Whether all of these jobs have stopped running, or their workflow has for runs like `last`. */
bool mishap_is_gone(
    const struct period *, const struct mishaps *, const struct period_pipeline *last);

/* Whether this many pipelines with waste, out of this many, are worth a finding. */
typedef bool mishap_pattern_fn(struct rate_tally);
/* Visits each family whose waste of this kind makes a pattern, overall or in an episode. */
void mishap_visit_families(struct search *, enum mishap_kind, mishap_pattern_fn *,
    void (*visit)(struct search *, struct mishap_family *));
/* Sets the times, the rates and the chart with its `label`, and opens the detail with them. */
void mishap_set_course(struct arena *, Finding *, const struct rate_episode *,
    const struct samples *, const int64_t *times, const char *label);
/* Names the commit at which the episode of `runs` began, if any fits. */
void mishap_blame(struct search *, Finding *, const struct mishap_family *);
/* Adds a finding with all but its text and advice. `verb` is for its chart: "flaked". */
Finding *mishap_add_finding(
    struct search *, uint32_t cause, struct mishap_family *, const char *verb);

/* For sentences: "12%", and "12 of 100 pipelines on record (12%)". */
const char *mishap_percent(struct arena *, double share);
const char *mishap_count_words(struct arena *, const Finding *);
/* "the example's log", or "the log of step `Test` in the example". */
const char *mishap_log_words(struct arena *, const Finding *);
void mishap_add_detail(struct arena *, Finding *, const char *sentence);
/* Returns the remedy. If the problem has ended, a note that says so comes first. */
char *mishap_advice(struct arena *, const Finding *, const char *remedy);
