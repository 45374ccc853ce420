/*
 * Marks the pipelines that a comment may be about: those whose stop was reported live, to a
 * receiver with `comments`. The mark is the time of the latest update, and the analyst checks them
 * in that order.
 */
#pragma once

#include <stdint.h>

#include "proto/intake.pb-c.h"

void watched_note(int64_t key, const Commit *);
/* Call it when more is known about the pipeline, such as a job's steps. */
void watched_renew(int64_t key);
