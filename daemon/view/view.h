/* Shows a report: for a terminal, as JSON, or as one self-contained page. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "proto/report.pb-c.h"

struct view {
	struct arena *arena; /* for the words */
	const Inquiry *inquiry;
	const Report *report;
};

/* Indexed by Inquiry.By. */
extern const char *const view_groupings[4];

void view_text(struct buf *, const struct view *);
void view_json(struct buf *, const struct view *);
void view_html(struct buf *, const struct view *);
