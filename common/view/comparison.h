/* Shows what changed between two windows: as JSON, as text, and in a sentence or two. */
#pragma once

#include "common/view/view.h"

/* These may be given only one that passes view_can_show_comparison(). */
void comparison_json(struct buf *, const Comparison *);
void comparison_text(struct buf *, struct arena *, const Comparison *);
/* The sentence that opens a report; "" if it has no pushes to compare. */
const char *comparison_opening(const struct view *);

/* Reads a commit or a moment, and a duration. Each returns NULL, or what is wrong with the text. */
const char *comparison_read_at(CompareInquiry *, char *text);
const char *comparison_read_window(CompareInquiry *, const char *text);
