/* What was measured of a job run by run: its duration, its steps and its caches. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/stats/level.h"
#include "daemon/analyst/stats/sample.h"

/*
 * Lane 0 is the default branch. The others are branch labels, and the last lane takes all further
 * labels. If a job's scheduled runs on the default branch do other work than its pushes, one of the
 * two kinds has a lane of its own.
 */
#define TRACK_LANES 5

enum track_kind { TRACK_DURATION, TRACK_CACHE, TRACK_STEP };

struct track_lane {
	struct samples samples;
	struct change **changes;
	size_t n_changes;
};

struct track {
	const struct period *period;
	const struct period_job *job;
	enum track_kind kind;
	period_name name; /* of the step or the cache */
	struct track *duration; /* the job's whole duration */
	struct track *next;
	bool is_subtracted; /* a step that the job's rest leaves out */
	bool was_reshaped; /* a step that gave work to the rest of its job, or took some over */
	float first_level; /* of a subtracted step; it counts for runs that lack the step */
	period_name labels[TRACK_LANES]; /* this and the next are in `duration` alone */
	enum track_split { TRACK_UNSPLIT, TRACK_SCHEDULES_ASIDE, TRACK_PUSHES_ASIDE } split;
	struct track_lane lanes[TRACK_LANES];
};

/* Returns the job's first track. All of them live in the arena. */
struct track *track_gather(struct arena *, const struct period *, const struct period_job *);
/* Takes a step out of its job's rest. */
void track_subtract(struct track *step);
/* A job's duration without the subtracted steps. It can stand in for the job's first track. */
struct track *track_rest(struct arena *, const struct track *duration);
/* Whether it is the runner's own section, which holds the job's other steps. */
bool track_is_script(const struct track *);
/* Whether it is a step that the default branch's latest runs lack. */
bool track_is_gone(const struct track *);
/* Whether an attempt did all of its job's work. */
bool track_counts(const struct period_attempt *);
size_t track_lane_of(const struct track *, const struct period_pipeline *);
/* Seconds, or a hit rate; negative if the attempt has neither. */
float track_value(const struct track *, const struct period_attempt *);
/* The first sample whose pipeline was created at `time` or later; else their count. */
size_t track_index(const struct track *, size_t lane, int64_t time);
/* The samples from one time to before another, still owned by the track. */
struct samples track_between(const struct track *, size_t lane, int64_t from, int64_t until);

/* The job's first attempt in a sample's pipeline. */
const struct period_attempt *track_attempt(const struct track *, size_t lane, size_t index);

static inline const struct period_pipeline *
track_pipeline(const struct track *track, size_t lane, size_t index)
{
	return track->period->pipelines[track->lanes[lane].samples.items[index].at];
}

static inline bool
track_is_rest(const struct track *track)
{
	return track->kind == TRACK_DURATION && track != track->duration;
}

static inline Finding__Subject
track_subject(const struct track *track)
{
	return track->kind == TRACK_CACHE ? FINDING__SUBJECT__CACHE : FINDING__SUBJECT__DURATION;
}
