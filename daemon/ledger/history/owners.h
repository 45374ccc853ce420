/*
 * Which receiver owns which history, so that one secret can never change another's data. An
 * instance belongs to one CI system. A project, with its path and its pipelines, belongs to the
 * receiver that first received it. Both claims last only while the configuration would still accept
 * those events.
 */
#pragma once

#include "common/arena.h"
#include "proto/config.pb-c.h"
#include "proto/intake.pb-c.h"

/* Why the commit's receiver may not write it, for the reply and the log; or NULL if it may. */
const char *owners_refusal(struct arena *, const Commit *);

/* The same for all that a CI system may say of an instance. */
const char *owners_refusal_of_system(struct arena *, System, const char *instance);

/* The receiver that holds the project with this key, or NULL. */
const Receiver *owners_of_project(int64_t key);
