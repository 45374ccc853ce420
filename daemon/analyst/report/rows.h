/* The report's figures: overall, and in rows by the grouping that was asked for. */
#pragma once

#include "daemon/analyst/findings/list.h"
#include "daemon/analyst/history/period.h"
#include "proto/report.pb-c.h"

struct rows *rows_new(const Inquiry *);
/* Counts a piece's selected runs. False if the report has grown too large. */
bool rows_count(struct rows *, const struct period *);
/* The report must have its period. The whole list of findings shows what slowdowns cost. */
void rows_finish(struct arena *, Report *, struct rows *, struct list);
void rows_free(struct rows *);
