/* The changes in one project's jobs, gathered into one event for each cause. */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/causes/slower/track.h"

/* One change in one track, as the lane that shows it best has it. */
struct shift {
	struct track *track;
	size_t lane;
	struct change *change;
	int64_t start, time, end; /* of the runs compared; `end` is after the last */
	int64_t after, until; /* it came after `after`, and no later than `until` */
	int64_t over; /* when another lane shows that it was undone; else INT64_MAX */
	const struct track *step; /* in which most of it lies; NULL if unknown */
	bool is_common; /* that step changed in another family too */
	period_name class_before, class_after; /* of runners; NULL unless the job moved */
	bool reverts; /* it only brings back the level before the previous change */
	bool worse;
	int64_t ended; /* 0 while it is ongoing */
	double seconds, critical; /* that it added to its job's runs, and on critical paths */
};

struct shift_event {
	struct shift **shifts; /* the first is the one that dates the event */
	size_t n_shifts;
	const struct period_pipeline *first;
	struct blame blame; /* set where the default branch shows when it came */
	uint32_t doubt;
};

struct shift_list {
	struct arena *arena;
	struct shift **items;
	size_t count;
};

/* The sum of the weights by which a project's tracks share its false alarms. */
double shift_weights(struct track *const *tracks, size_t n_jobs);
/* Adds one track's shifts to the list. */
void shift_find(struct shift_list *, struct track *, double all_weights);
/*
 * The shift by which `track` also changed with an event, if too small to be found alone; or NULL.
 */
struct shift *shift_confirm(
    struct arena *, struct track *, const struct shift_event *, double false_alarm);
/* A track's typical value just before or after a shift; for a creep, in its first or last quarter.
 */
double shift_level(const struct track *, const struct shift *, bool after);
/* The pipeline of a shift's sample. */
const struct period_pipeline *shift_pipeline(const struct shift *, size_t index);
