/* What the month's page and its text both say. As in words.h, users' text is not escaped yet. */
#pragma once

#include "common/view/view.h"
#include "proto/month.pb-c.h"

#define MONTH_FIGURES 3

/* One sum of a row, in both periods. */
struct month_figure {
	const char *title, *after, *before;
	const char *change; /* "+12%"; "" where the two cannot be compared */
	double growth; /* the same as a share, or NaN */
};

extern const char month_words_method[];

/* The hours waited, the wait of a push, and money or else runner minutes. */
void month_words_figures(const struct view *, const MonthRow *, struct month_figure[MONTH_FIGURES]);
/* "November 2026", or the period's dates. */
const char *month_words_title(const struct view *);
/* Which runs of which periods are compared. */
const char *month_words_scope(const struct view *);
/* Why some figures are incomplete; "" if none is. */
const char *month_words_caveats(const struct view *);
const char *month_words_row(const struct view *, const MonthRow *);
const char *month_words_hours(const struct view *, double seconds);
/* Money, or else runner minutes with their unit. */
const char *month_words_bill(const struct view *, double cost, double unpriced, double seconds);
/* "3.5 h of wait and $12.00"; "" if that is nothing. */
const char *month_words_saved(const struct view *, const MonthSums *);
/* When it came, and what it saved, as sentences. */
const char *month_words_fix(const struct view *, const MonthFix *);
/* "3.5 h of added wait and $12.00" */
const char *month_words_cost(const struct view *, const Finding *);
/* The projects that a finding concerns. */
const char *month_words_where(const struct view *, const Finding *);
