/*
 * The index of attempts by their id alone. Only /steps and /tests look for a job without its
 * pipeline, so an attempt is entered only while some receiver has a jobs.token. Building a whole
 * index when one is added would hold webhooks up; recent attempts are entered in small steps
 * instead.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/store/columns.h"

#define FINDABLE_ATTEMPTS " attempts INDEXED BY attempts_findable"
#define FINDABLE " flags & 4096"

_Static_assert(ATTEMPT_FINDABLE == 4096, "the index and its queries spell this flag out");

/* A walk over the pipelines that have had an event since some time, newest first. */
struct findable_walk {
	int64_t since, lowest, key; /* the pipeline that it is at; 0 at the end */
};

struct findable_walk findable_begin(int64_t since);
/*
 * Enters up to `rows` attempts of the walk's pipeline, and moves on if that was all. Returns how
 * many it entered.
 */
int64_t findable_enter(struct findable_walk *, int64_t rows);
