/*
 * What the fixes of a period saved. In each later run, a fix saves what its finding cost per run,
 * but never more than the project's runs really improved.
 */
#pragma once

#include "daemon/analyst/findings/list.h"
#include "proto/month.pb-c.h"

/* Wait is counted per push, and the other two per pipeline. */
enum savings_measure { SAVINGS_WAIT, SAVINGS_RUNNER, SAVINGS_COST, SAVINGS_MEASURES };

/* A selected pipeline of either period. */
struct savings_run {
	int64_t created;
	float of[SAVINGS_MEASURES];
	bool is_push; /* it is the one that counts its push */
};

struct savings {
	const Inquiry *both; /* the filters, over both periods */
	struct list findings; /* unfiltered */
	MonthFix **fixes; /* oldest first; their findings are still unfiltered */
	size_t n_fixes;
};

/* Lists the fixes from `since` on. The first two members must be set. */
void savings_find(struct arena *, struct savings *, int64_t since);
/* Adds to the fixes' `saved`, and to `sum`. It alters the runs, which may be in any order. */
void savings_reckon(
    const struct savings *, int64_t project, struct savings_run *, size_t count, MonthSums *sum);
