/* Where the money goes, whatever the rows are: by runner class, and by family of jobs. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "proto/report.pb-c.h"

/* Zeroed, it is empty. Without prices it stays so. */
struct spending {
	struct lookup priced, unpriced, jobs; /* of Expense */
	double rounding;
};

void spending_count(struct spending *, const struct period *);
void spending_finish(struct arena *, Report *, struct spending *, size_t limit);
void spending_free(struct spending *);
