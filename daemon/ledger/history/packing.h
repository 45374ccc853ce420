/*
 * Turns a finished pipeline's rows into one record, and back. The ledger changes only rows, so
 * whatever is about to change a pipeline's attempts or steps unpacks it first.
 */
#pragma once

#include "common/table.h"
#include "daemon/store/record.h"

/* A pipeline's rows in memory, on their way into its record. */
struct packing {
	int64_t key;
	bool has_rows; /* in the tables */
	struct arena arena;
	struct table keys;
	struct record_row **rows;
	size_t count;
};

/*
 * Reads the pipeline's rows, unless it `is_new`. False, with nothing to finish, if there would be
 * too many with `more` added.
 */
bool packing_begin(struct packing *, int64_t key, bool is_new, size_t more);
/*
 * An attempt replaces the one with its id, but a step is dropped if one with its name exists.
 * Returns whether it is new. Its texts must last until the end.
 */
bool packing_put(struct packing *, const struct record_row *);
/* Stores the record; or rows, if an attempt still awaits its export or the texts are too long. */
void packing_finish(struct packing *);

/* Returns how many rows it made: 0 if the pipeline has no record. */
int64_t packing_undo(int64_t key);
/* The same for the pipeline of a job that findable.h would find, if there is room for its rows. */
void packing_undo_job(const char *instance, const char *id);
/* To be called before a pipeline that has a record is deleted. */
void packing_forget_ids(int64_t key);

/* Packs some of the pipelines that have had no event for a while. True if there is more to do. */
bool packing_catch_up(void);
