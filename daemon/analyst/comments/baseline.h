/* Loads a merge request's pipeline with those that it is compared to, and groups their runs. */
#pragma once

#include "daemon/analyst/comments/variation.h"
#include "daemon/analyst/history/query.h"
#include "daemon/analyst/history/usual.h"

/* Where a pipeline comes from: the target branch, another merge request, or this one. */
enum baseline_source { BASELINE_BRANCH, BASELINE_REQUESTS, BASELINE_OWN, BASELINE_SOURCES };

/* A family's run is that of its longest job, in a pipeline where all of them passed. */
struct baseline_family {
	struct variation_runs runs[BASELINE_SOURCES]; /* its own only up to the subject */
	const struct period_attempt *longest; /* in the subject, if it passed there */
	float stall; /* of that attempt's setup. The runs leave stalls out */
	bool present; /* in the subject, whatever its result */
	bool known; /* from any pipeline but the merge request's own */
	bool standard; /* nearly every comparable pipeline has it */
	double usual_queue;
	struct variation variation;
};

struct baseline {
	struct period period;
	const struct period_pipeline *subject;
	struct usual_basis usual;
	period_name branch; /* the merge request's target */
	struct baseline_family *families; /* by their index */
	size_t n_families;
	size_t n_earlier; /* merge requests that had a pipeline pass before this one began */
	bool beside_requests; /* there are enough others to set the scale */
	size_t compared;
	double standard_wait; /* until the last standard job usually ends */
};

/* False unless `root` is its merge request's last passed pipeline. Free the period either way. */
bool baseline_load(struct baseline *, struct query *, int64_t root);
