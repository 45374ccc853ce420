/* Where a project's wait goes, along its pushes' critical paths. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "proto/report.pb-c.h"

/* Zeroed, it is empty. */
struct breakdown {
	struct lookup lookup;
	Breakdown *sums;
};

void breakdown_count(struct breakdown *, const struct period *);
/* NULL if the project had no push. It leaves the breakdown empty. */
Breakdown *breakdown_finish(struct arena *, struct breakdown *);
