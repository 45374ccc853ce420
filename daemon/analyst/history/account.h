/*
 * Splits the change in one project's mean wait, between two windows, into parts. Both sides are
 * replayed down to what they have in common: without retries, then with each job's queue, duration
 * and share of the pushes cut to the lesser side's. A part is what a cut saves after, less what it
 * saves before. What is left is `other`, so the parts add up.
 */
#pragma once

#include "daemon/analyst/history/bill.h"
#include "daemon/analyst/history/period.h"
#include "daemon/analyst/stats/rate.h"
#include "proto/report.pb-c.h"

#define ACCOUNT_KINDS COMPARISON__KIND__OTHER /* those that a family has */

enum account_side { ACCOUNT_BEFORE, ACCOUNT_AFTER, ACCOUNT_SIDES };

/* Its time is that of its longest shard. */
struct account_family {
	char *workflow, *place, *name;
	/* One for each push that passed and ran it: */
	struct samples queues[ACCOUNT_SIDES], runs[ACCOUNT_SIDES];
	struct rate_tally retried[ACCOUNT_SIDES];
	/* One for each pipeline, whoever started it: */
	struct samples passes[ACCOUNT_SIDES];
	struct rate_tally flakes[ACCOUNT_SIDES];
	struct bill bills[ACCOUNT_SIDES];
	double cuts[ACCOUNT_KINDS][ACCOUNT_SIDES], saved[ACCOUNT_KINDS][ACCOUNT_SIDES];
};

/* What all pipelines of one side took, whoever started them. */
struct account_usage {
	int64_t pipelines;
	double runner_seconds;
	struct bill bill;
};

/* Set the first three. */
struct account {
	int64_t at, window; /* `at` is where the later window begins */
	const Inquiry *filter; /* NULL: what a scan has selected */
	struct lookup families; /* of struct account_family */
	struct samples waits[ACCOUNT_SIDES]; /* of people's pushes that passed */
	struct account_usage usage[ACCOUNT_SIDES];
};

/* Every piece of the history must be counted before any is replayed. */
void account_count(struct account *, const struct period *);
void account_replay(struct account *, const struct period *);

/* ACCOUNT_SIDES for a push that is not compared. */
enum account_side account_side_of(const struct account *, const struct period_push *);
/* NaN without pushes. */
double account_mean(const struct account *, enum account_side);
/* Seconds of the mean wait. These two need pushes on both sides. */
double account_part(const struct account *, const struct account_family *, Comparison__Kind);
double account_other(const struct account *);
void account_free(struct account *);
