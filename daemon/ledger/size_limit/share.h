/* Each kind of stored data, and its share of storage.max_size. cleanup/stored.c has the table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the order in which they are evicted. */
enum share_id {
	SHARE_TASKS,
	SHARE_STRAYS,
	SHARE_PROJECTS,
	SHARE_FINDINGS,
	SHARE_SERIES,
	SHARE_HISTORY,
	SHARE_TESTS,
	SHARE_SPOOL,
	SHARE_PUSHED,
	SHARE_BOOKKEEPING,
	SHARE_COUNT
};

#define SHARE_TABLES_MAX 8

struct share_table {
	const char *name;
	/* SQL that estimates a row's bytes, with `@` for the row. NULL if not weighed. */
	const char *weight;
};

struct share {
	const char *name;
	int divisor; /* of storage.max_size; 0 for what has no fixed share */
	const char *policy; /* how it is evicted, in words for the operator */
	/*
	 * Deletes one batch when space is short. False if nothing may be deleted; NULL if nothing
	 * ever may.
	 */
	bool (*give_way)(void);
	struct share_table tables[SHARE_TABLES_MAX];
};

/* Once the database is open, and before anything else here. */
void share_setup(const struct share table[SHARE_COUNT]);
/* After a rollback. */
void share_weigh_again(void);

const struct share *share_of(enum share_id);
/* In bytes of the file, with indexes and the gaps in pages. */
int64_t share_limit(enum share_id);
/* What its weighed tables hold now, the open transaction included. It costs nothing. */
int64_t share_held(enum share_id);

/* Deletes one batch of the first kind that can be evicted. False if none can. */
bool share_give_way(void);
