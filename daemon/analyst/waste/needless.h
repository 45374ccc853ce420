/* Finds which seconds of a pipeline's attempts were needless, and gives each just one reason. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/waste/twins.h"
#include "proto/waste.pb-c.h"

/* A kind of waste has several reasons where they have different remedies. */
enum needless_reason {
	NEEDLESS_NOT,
	NEEDLESS_RAN_ON, /* after a newer push */
	NEEDLESS_OUTLASTED, /* the same, while that push canceled other jobs of its pipeline */
	NEEDLESS_TWICE,
	NEEDLESS_BEFORE_OPENING, /* twice, the first time before there was a merge request */
	NEEDLESS_FLAKED,
	NEEDLESS_RUNNER_FAILED,
	NEEDLESS_PASSED, /* and was run again */
	NEEDLESS_RETRIED, /* for any other reason */
	NEEDLESS_HUNG,
	NEEDLESS_WORKFLOW_FAILS,
	NEEDLESS_JOB_FAILS,
	NEEDLESS_REASONS
};

/* An attempt ran for one reason until `cut`, in seconds from its start, and then for another. */
struct needless_attempt {
	enum needless_reason before, after;
	double cut;
};

struct needless_run {
	const struct twins *twins;
	struct lookup twin_jobs; /* the caller frees it */
	uint32_t unasked; /* attempts before the first that a person started after the newer push */
	bool replaced; /* while it was unfinished */
	bool canceled; /* by that */
};

struct needless_run needless_begin(const struct period_pipeline *, const struct twins *);
struct needless_attempt needless_judge(const struct needless_run *, const struct period_attempt *);
extern const Waste__Kind needless_kinds[NEEDLESS_REASONS];
