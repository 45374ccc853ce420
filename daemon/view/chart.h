/* Line charts for the page. The lines stretch to any width; the labels around them do not. */
#pragma once

#include <stdbool.h>

#include "common/buf.h"
#include "daemon/view/view.h"
#include "proto/report.pb-c.h"

/* Each of these appends markup, and no text of a user's but through page_text(). */
void chart_finding(struct buf *, const struct view *, const Finding *);
/* Marks the sudden changes among the report's findings whose subjects are in the bit set. */
void chart_overall(
    struct buf *, const struct view *, const Measure *, bool share, unsigned subjects);
void chart_spark(struct buf *, const Measure *, bool share);
