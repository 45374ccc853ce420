/* Reads the attempts of a root and of its children into one pipeline, on one clock. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/store/cursor.h"

/* A stored pipeline. Each of the period's pipelines is the first member of one. */
struct fold_part {
	struct period_pipeline pipeline;
	period_name parent_id, trigger_id;
	ProtobufCBinaryData record; /* if it has one, and that is at hand */
	int64_t as_of; /* see struct load_choice */
	struct fold_part **children; /* oldest first */
	size_t n_children;
};

/* Each of the period's jobs is the first member of one. */
struct fold_job {
	struct period_job job;
	struct period_series *series;
	const struct period_pipeline *root, *chained_in; /* where it was last seen */
	const struct fold_part *part;
	uint32_t last; /* its last attempt there */
};

/* Set the first two members, and zero the rest. Its memory is kept from one root to the next. */
struct folder {
	struct period *period;
	struct cursor cursor;
	struct period_pipeline *root;
	struct draft *drafts;
	struct ranking *order; /* of the drafts that are kept */
	size_t order_capacity;
	size_t n_drafts, capacity, first_draft, next_draft;
	struct draft_step *steps; /* of one attempt */
	size_t n_steps, steps_capacity;
	period_name recent[RECORD_COLUMNS];
};

/* The jobs that it makes are in no family yet. */
void fold_pipeline(struct folder *, struct fold_part *root);
/* Returns an SQLite code. */
int fold_free(struct folder *);
/* A hash of an id, enough to distinguish a project's attempts. */
uint64_t fold_digest(const char *id);
