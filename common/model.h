/* Limits and helpers for proto/model.proto that several programs share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "proto/model.pb-c.h"

#define MODEL_NAME_MAX 255 /* bytes in a name or a label; GitLab's own limit, in characters */
#define MODEL_TEXT_MAX 2048 /* bytes in any other value */
#define MODEL_ID_MAX 64
#define MODEL_LIST_MAX 256 /* stages of a pipeline, or jobs that one needs */
#define MODEL_ROUNDS_MAX 100 /* later ones count as this one */
#define MODEL_RESULTS 8
#define MODEL_TRACE_ID_SIZE 16

/* The name in OpenTelemetry's conventions; "unknown" for anything else. */
const char *model_result_name(Result);
bool model_result_failed(Result);

/* NONE for a state in which the work has not stopped. */
Result model_result_of(State);

/* Whether a text has the form of a project's or a group's path or id. */
bool model_is_scope(const char *text);

/* Whether a text may be an id: short, and safe in a URL's path. "" is not a valid id. */
bool model_is_id(const char *text);
/* The number that an id spells in plain decimal digits, or 0. */
int64_t model_id_number(const char *id);
/* Orders numbers by value, and any other ids in some fixed way. */
int model_id_order(const char *a, const char *b);
bool model_same(const char *a, const char *b);
bool model_among(char *const *names, size_t count, const char *name);

/* How far an attempt has come. The ledger stores these: never renumber them. */
enum model_progress {
	MODEL_CREATED,
	MODEL_HELD, /* skipped, manual or under a Hold; it may still run */
	MODEL_QUEUED,
	MODEL_RUNNING,
	MODEL_ENDED
};
enum model_progress model_progress(const Attempt *);
/* "resource", "delay", "approval" or "manual"; "" for anything else. */
const char *model_hold_name(Hold);

/* The pipeline that a child belongs to, or "". */
char *model_parent_of(const Pipeline *);
/* The attempt of its parent that started a child, or "". */
char *model_trigger_of(const Pipeline *);
/* The first line of its commit's message, which is opt-in; or "". */
char *model_title(struct arena *, const Pipeline *);

/* When an attempt began: its start, or its end if it never started. */
int64_t model_began(const Attempt *);

/* When it entered the queue, even if it ended there; where that is unknown, when it began. */
int64_t model_enqueued(const Attempt *);

/*
 * Marks an attempt that waits for a person for an unknown time. It counts as held until it starts,
 * and has no queue time.
 */
void model_gate(Attempt *);

/* For a started attempt that is `queued_on_arrival`: the queue time since `arrived`, or -1. */
int64_t model_queued_since(const Attempt *, int64_t arrived);

/* With less confidence in its commit, a finding gives the range and names no author. */
#define MODEL_CONFIDENCE_SURE 0.8
/* Whether a step, by its name, prepares the runner, fetches the code or clears up after the job. */
bool model_step_is_setup(const char *name);
