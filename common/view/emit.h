/* Writes JSON, adding commas as needed. `name` is NULL inside an array and at the top. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buf.h"

void emit_open(struct buf *, const char *name, char bracket);
void emit_close(struct buf *, char bracket);
void emit_text(struct buf *, const char *name, const char *value);
void emit_integer(struct buf *, const char *name, int64_t value);
void emit_flag(struct buf *, const char *name, bool value);

/* These write null for a value that is not finite, and for a time of 0. */
void emit_real(struct buf *, const char *name, double value);
void emit_time(struct buf *, const char *name, int64_t unix_ms);
/* A numeric id is written as a JSON number. */
void emit_id(struct buf *, const char *name, const char *id);
