/* The projects whose API is read: what the API says about each, and catch-up on missed events. */
#pragma once

#include <stdint.h>

#include "common/arena.h"
#include "proto/config.pb-c.h"
#include "proto/tasks.pb-c.h"

/* Starts the periodic catch-up. */
void catchup_setup(void);
/* Catch-up starts at `since` for a project that is new. From now on this receiver reads it. */
void catchup_note(const Receiver *, const Project *, int64_t since);
/* For a project as the API itself describes it. One that is known keeps its receiver. */
void catchup_confirm(const Receiver *, const Project *);
/* The receiver whose token is used for a project, or NULL if its instance has no API. */
const Receiver *catchup_reader(struct arena *, const char *instance, const char *id);
/* Adds its project to a task, with the path that the API has recently confirmed. */
void catchup_describe(struct arena *, Task *);
/* Every change before `time` has been listed. */
void catchup_advance(const char *instance, const char *id, int64_t time);
/* Stops catch-up for a project until its next webhook. */
void catchup_forget(const char *instance, const char *id);
int64_t catchup_count(const char *instance);
