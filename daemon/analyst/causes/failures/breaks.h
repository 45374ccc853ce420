/* Reads a workflow's runs on a long-lived branch as red or green, and finds where it was broken. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/stats/rate.h"

/* The verdicts from `start` to before `end`. All are red. */
struct breaks_streak {
	size_t start, end;
	const struct period_family *family; /* that kept failing; NULL if no one family did */
};

/* Set the first three. Runs that pushes started are read apart from those of schedules. */
struct breaks {
	const struct period *period;
	const struct period_series *series;
	RunOrigin origin;
	struct arena arena;
	struct samples verdicts; /* 1 for a failed (red) run, and 0 for a passed (green) one */
	/* For each red verdict, the first later pass that left out its failed jobs; or NULL. */
	const struct period_pipeline **bypasses;
	struct rate_tally onsets; /* how often a red came after a green, or first */
	bool has_passed; /* on any branch */
	struct breaks_streak *streaks; /* oldest first */
	size_t count;
};

void breaks_find(struct breaks *);
void breaks_free(struct breaks *);

/* Whether it failed its pipeline, and the commit may be the reason. */
bool breaks_is_culprit(const struct period_attempt *);
/* When a run's result was known, in seconds. A late retry or a manual job does not move it. */
double breaks_verdict_time(const struct period_pipeline *);
/* The last run before a streak in which its family passed, or else the last green one; or NULL. */
const struct period_pipeline *breaks_last_good(const struct breaks *, const struct breaks_streak *);
/* Whether the commit of that run fails in the family too, so that no later commit is the cause. */
bool breaks_good_fails_too(
    const struct breaks *, const struct breaks_streak *, const struct period_pipeline *good);

static inline const struct period_pipeline *
breaks_run(const struct breaks *breaks, size_t verdict)
{
	return breaks->period->pipelines[breaks->verdicts.items[verdict].at];
}
