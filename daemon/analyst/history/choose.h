/*
 * Picks a few pipelines of one workflow, with those that the usual times are based on, for
 * load_chosen().
 */
#pragma once

#include "daemon/analyst/history/load.h"

/* Set the first member, and zero the rest. */
struct choices {
	struct query *query;
	struct load_choice *items;
	size_t count;
	struct table chosen;
	struct choose_subject *subjects;
	size_t n_subjects;
	bool times_only; /* may be set: see struct period */
	bool running; /* a subject, or one of its children */
};

int64_t choose_root(struct query *, int64_t key);
/* If only a pipeline's job events have arrived, the jobs' names identify its workflow. */
char *choose_workflow(struct query *, int64_t root);
/* Adds a root to be studied. Unfinished attempts count up to `now`, or until their last event. */
void choose_subject(struct choices *, int64_t root, int64_t now, int64_t timeout);
/* Adds a stopped root, unless it is chosen already. */
void choose_stopped(struct choices *, int64_t root);
/* Adds the subjects' usual pipelines, and loads all. It frees the choices; free the period. */
void choose_load(struct choices *, struct period *);
/* Frees choices that are not to be loaded. */
void choose_free(struct choices *);
/* NULL if the period lacks it. */
const struct period_pipeline *choose_find(const struct period *, int64_t root);
