/* What a project's wait would become, found by replaying its recorded pushes with a change. */
#pragma once

#include "daemon/analyst/findings/list.h"
#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "proto/report.pb-c.h"

/* Set the first two. */
struct whatif {
	struct list findings;
	struct query *query;
	struct list muted; /* the shares of those that affect this project */
	struct lookup lookup; /* of struct whatif_target */
	size_t current; /* pushes of current code in the newest piece */
	size_t pieces; /* of history so far, which come newest first */
};

void whatif_count(struct whatif *, const struct period *, const Inquiry *);
/* Adds the project's what-ifs to the report, unless it has no breakdown, and empties the rest. */
void whatif_finish(struct arena *, Report *, struct whatif *, const Breakdown *);
