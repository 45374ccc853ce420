/*
 * Reads a pipeline's test_report as it comes. It has one suite for all the latest attempts that
 * share a job's name, parallel ones included, and only its summary shows which attempts those are.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "proto/junit.pb-c.h"
#include "worker/json/json.h"
#include "worker/json/sieve.h"
#include "worker/junit/cases.h"

/* The suite of a single attempt. */
struct suite {
	char *name, *job_id;
	int64_t counts[CASES_OUTCOMES]; /* as the summary has them */
	TestReport *report; /* NULL until it has been read, with just those counts */
	const char *refusal; /* why it has not */
	struct arena arena;
};

/* Zeroed, it wants nothing. */
struct suites {
	struct suite *wanted;
	size_t n_wanted, held;
	size_t merged, unlisted; /* attempts that share a suite; that are in none */

	struct sieve sieve;
	struct suite open; /* its name comes with its end */
	struct cases *cases;
	struct arena refusals;
};

/* Wants the suites that belong to one of these attempts alone. */
void suites_choose(
    struct suites *, struct arena *, const cJSON *summary, char *const *job_ids, size_t count);
void suites_feed(struct suites *, const char *data, size_t size);
/* Drops the reports whose suites a later summary gives to other attempts. */
void suites_confirm(struct suites *, const cJSON *summary);
void suites_free(struct suites *);
