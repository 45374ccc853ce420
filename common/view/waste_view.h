/* Wasted runner time, and the merge queue: the parts of a report's views. */
#pragma once

#include "common/view/view.h"

bool waste_view_can_show(const Report *);
/* Each adds nothing if there is nothing to say. */
void waste_view_text(struct buf *, const struct view *);
void waste_view_html(struct buf *, const struct view *);
/* Members of the report's object. */
void waste_view_json(struct buf *, const struct view *);
