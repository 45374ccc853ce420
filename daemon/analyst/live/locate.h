/* Finds the pipeline or the push that a person means by an id or a pasted URL. */
#pragma once

#include "daemon/analyst/history/stored_push.h"
#include "proto/show.pb-c.h"

/* Sets the answer's `push`. Or finds none, and sets its outcome, sentence and candidates. */
struct stored_push locate_pipelines(struct query *, const ShowInquiry *, Shown *);
