/* The one list of findings, over all projects and all history. Every view reads it. */
#pragma once

#include "daemon/analyst/findings/ids.h"
#include "daemon/analyst/history/query.h"
#include "proto/result.pb-c.h"

struct list {
	Finding **items; /* with their charges: share.h makes one fit to show */
	size_t count;
};

/*
 * Searches again the projects whose history has changed, and no other. The list is valid until the
 * next call to this module, and empty if the query has failed.
 */
struct list list_refresh(struct query *);
/* The same list as it is stored, with the findings that the search has lost. */
struct entries list_entries(void);

/* False until a refresh has succeeded. */
bool list_is_loaded(void);
/* It moves whenever the list may have changed. */
uint64_t list_version(void);
/* Each result of a search can be taken once, to be stored. */
bool list_has_new_result(void);
const ProjectResult *list_take_new_result(void);

/* Forgets all that it keeps in memory, as when the database may be another. */
void list_clear(void);
