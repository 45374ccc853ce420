/*
 * Finds where a rate changed, and holds every binomial test of chance. A sample's `weight` is its
 * tries, and its `value` the share of them that hit. Evidence is a log-likelihood ratio.
 */
#pragma once

#include "daemon/analyst/stats/change.h"
#include "daemon/analyst/stats/sample.h"

struct rate_tally {
	double hits, tries;
};

/* The latest stretch of samples in which something kept going wrong. */
struct rate_episode {
	struct change rise; /* `at` is 0 if none was seen. `after` is the rate from `at` to `end` */
	bool ongoing; /* then `rise.end` is the number of samples */
};

/*
 * Returns the number of rises and falls, in order. An episode is one of each. `false_alarm` is the
 * accepted chance of finding a change in a steady series.
 */
size_t rate_find(struct change[CHANGE_MAX], const struct samples *, double false_alarm);
/* Some sample must have a hit. */
struct rate_episode rate_latest_episode(const struct samples *, double false_alarm);

struct rate_tally rate_tally(const struct samples *, size_t start, size_t end);
/* NaN without tries. */
double rate_of(struct rate_tally);
/* Minus the log likelihood of the hits, at their own rate. */
double rate_entropy(double hits, double tries);
/* The evidence that the first has the higher rate; negative if it has the lower. */
double rate_evidence(struct rate_tally, struct rate_tally other);
/* The same against a known rate, which is between 0 and 1. */
double rate_evidence_above(struct rate_tally, double share);
/* Whether chance gives this much evidence with a probability below `false_alarm`. */
bool rate_is_sure(double evidence, double false_alarm);
/* Whether this many hits in a row are beyond chance, where `streaks` has how often others began. */
bool rate_is_streak(size_t length, struct rate_tally streaks, double false_alarm);
