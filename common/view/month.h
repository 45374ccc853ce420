/* Compares a period with the one before. Each of these takes a view from month_view(). */
#pragma once

#include "common/view/view.h"
#include "proto/month.pb-c.h"

#define MONTH_ROWS 50 /* that people are shown */

/* The functions below require a month that passes this check. */
bool month_can_show(const Month *);
/* The same view, of the month in place of its report. */
struct view month_view(struct view, const Month *);

void month_text(struct buf *, const struct view *);
void month_json(struct buf *, const struct view *);
/* The heading and the sections, without a page around them. */
void month_html(struct buf *, const struct view *);
/* A whole page: one of the site's if the view has one, and else self-contained. */
void month_page(struct buf *, const struct view *);
