/* The vocabulary of proto/model.proto that more than one program speaks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base.h"
#include "proto/model.pb-c.h"

#define MODEL_NAME_MAX 255 /* bytes in a name or a label; GitLab's own limit, in characters */
#define MODEL_TEXT_MAX 2048 /* bytes in any other value */
#define MODEL_RESULTS 8
#define MODEL_TRACE_ID_SIZE 16

/* The conventions' word; "unknown" for anything else. */
const char *model_result_name(Result);
bool model_result_failed(Result);

/* NONE for a state that is no stop. */
Result model_result_of(State);

/* Whether a text has the form of a project's or a group's path or id. */
bool model_is_scope(const char *text);

/* When an attempt began: its start, or its end if it never started. */
int64_t model_began(const Attempt *);

/* When it entered the queue, if that is known; else when it began. */
int64_t model_enqueued(const Attempt *);
