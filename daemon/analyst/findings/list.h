/* The one list of findings, over all projects and all history. Every view reads it. */
#pragma once

#include "daemon/analyst/findings/ids.h"
#include "daemon/analyst/history/query.h"
#include "proto/result.pb-c.h"

struct list {
	Finding **items; /* with their charges: share.h prepares one for display */
	size_t count;
};

/*
 * Repeats the search for only those projects whose history has changed. The list is valid until the
 * next call to this module, and empty if the query has failed.
 */
struct list list_refresh(struct query *);
/* The same list as it is stored, with the findings that the search has lost. */
struct entries list_entries(void);

/* False until a refresh has succeeded. */
bool list_is_loaded(void);
/* A number that changes whenever the list may have changed. */
uint64_t list_version(void);
/* Each result of a search can be taken once, to be stored. */
bool list_has_new_result(void);
const ProjectResult *list_take_new_result(void);

/* Frees all that is kept in memory, for example when the database may have been replaced. */
void list_clear(void);
