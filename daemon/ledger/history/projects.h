/* The projects that history is about. Each is its instance and its id, whatever its path. */
#pragma once

#include "common/arena.h"
#include "proto/model.pb-c.h"

/*
 * Returns the project's key, adding it if it is new. Its path replaces the stored one unless that
 * dates from after `as_of`, in milliseconds. The project passes to `receiver`, so check with
 * owners.h first.
 */
int64_t projects_note(const char *instance, const Project *, const char *receiver, int64_t as_of);
/* For what the API says now, of a project that may have no history. */
void projects_correct(const char *instance, const Project *);
/* "" if it is not known. */
char *projects_default_branch(struct arena *, const char *instance, const char *id);
/* Whether what another process says of a project may be stored. */
bool projects_is_valid(const Project *);
