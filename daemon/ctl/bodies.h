/* The webhook bodies in a file: one, or a recorded run with one on each line. */
#pragma once

#include <stdbool.h>

#include "common/buf.h"

/* `name` is the file's, and the line's number if there are several. */
typedef bool bodies_visit(void *context, const char *name, const struct buf *body);

/* "-" is stdin. Returns false if reading fails, which is logged, or if any visit returned false. */
bool bodies_each(const char *path, bodies_visit *, void *context);
