/* The frame of the report's page, and the one way in which users' text gets into it. */
#pragma once

#include "common/buf.h"

void page_begin(struct buf *, const char *title);
void page_end(struct buf *);
/* For an element's contents, never an attribute. */
void page_text(struct buf *, const char *text);
