/* Records that other processes made, on their way into the spool. */
#pragma once

#include "common/base.h"
#include "proto/wire.pb-c.h"

#define ADMIT_RECORD_MAX (40 * MIB)

/* Whether each is of a usable size, and holds spans or a waterfall. */
bool admit_are_spans(Record *const *, size_t count);
size_t admit_size(Record *const *, size_t count);
/*
 * `other_bytes` is roughly what else the same change adds to the database. It may delete history,
 * so call it last.
 */
void admit_records(Record *const *, size_t count, size_t other_bytes);
