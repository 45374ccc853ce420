/* Reads one project's history from the database, and prepares it for study. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"

/* Runs this far around a period are needed to detect renames, flakes, hangs and replaced pushes. */
#define LOAD_CONTEXT_MS (28 * MS_PER_DAY)

/*
 * Loads the stopped pipelines that were created from `from` to `until`, newest first, for as long
 * as they fit in a fixed amount of memory. `period->older` says where to continue. The period must
 * be freed, after a failure too.
 */
void load_project(struct period *, struct query *, int64_t project, int64_t from, int64_t until);

/* When a project's newest stopped pipeline was created; 0 if it has none. */
int64_t load_latest(struct query *, int64_t project);

/* When a pipeline was created. One that is known only by its jobs began with the first of them. */
#define LOAD_CREATED_SQL \
	"iif(created, created, (SELECT min(coalesce(nullif(created, 0), nullif(started, 0), arrived))" \
	" FROM attempts_of(key)))"

struct load_choice {
	int64_t key, created;
	/* Unless 0, attempts that are queued or running count as if they ended then. */
	int64_t as_of;
};

/* Loads just these pipelines of one project, as one series, with their attempts' ids. */
void load_chosen(
    struct period *, struct query *, const struct load_choice *, size_t count, bool times_only);

/*
 * Loads what decides which push a root belongs to, and when that was replaced. Unfinished pipelines
 * are included. Children are not, so the pushes' waits are not to be used.
 */
void load_pushes_around(struct period *, struct query *, int64_t root);
