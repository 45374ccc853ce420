/*
 * Shows a report: for a terminal, as JSON or CSV, or as one self-contained page. This folder builds
 * on common/ and proto/ alone, so that a process of any trust may use it.
 */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "proto/report.pb-c.h"

struct view {
	struct arena *arena; /* for the words */
	const Inquiry *inquiry;
	const Report *report;
	size_t limit; /* of each list that people read; what to do first is chosen from them all */
	const struct site *site; /* NULL unless the page is served; then names are links */
	size_t weeks; /* this many leading rows have their week on the same page */
	const struct Month *month; /* for month.h */
	struct buf *opening; /* markup that comes before the page's own heading, or NULL */
};

/* Indexed by Inquiry.By. */
extern const char *const view_groupings[9];
/* Indexed by RunOrigin. */
extern const char *const view_origins[7];
#define VIEW_ORIGINS "merge_request, merge_queue, branch, bot, schedule and other"
/* UNTOLD if there is none by that name. */
RunOrigin view_origin(const char *name);

bool view_has_prices(const struct view *);
/* For the words of money where there is no report. */
struct view view_of_currency(struct arena *, const char *currency);
/* A `cost` as it is shown: NaN without prices, or if none of its runner time has one. */
double view_cost(const struct view *, double cost, double unpriced_seconds);

/* The functions below require a report that passes this check. */
bool view_can_show(const Report *);
bool view_can_show_comparison(const Comparison *);

void view_text(struct buf *, const struct view *);
void view_json(struct buf *, const struct view *);
/* The same and one finding of it, as members of another object. */
void view_json_report(struct buf *, const char *name, const struct view *);
void view_json_finding(struct buf *, const char *name, const struct view *, const Finding *);
void view_csv(struct buf *, const struct view *);
void view_csv_evidence(struct buf *, const Finding *);
void view_html(struct buf *, const struct view *);
