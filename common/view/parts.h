/* Accessors for a report's optional parts, which supply defaults, and values derived from them. */
#pragma once

#include "common/view/view.h"

#define PARTS_SHARES_MAX 9

/* One share of a pipeline's mean wait. */
struct parts_share {
	enum { PARTS_JOB, PARTS_OTHER_JOBS, PARTS_QUEUE, PARTS_RETRIES, PARTS_BETWEEN } kind;
	const char *name;
	double seconds, fraction;
	const Breakdown__Part *job; /* for PARTS_JOB */
};

const Measure *parts_measure(const Measure *);
const Failures *parts_failures(const Failures *);
int64_t parts_failed(const Failures *);
/* Each is "" unless it is an http or https URL. */
Links parts_links(const Finding *);
/* What a finding's chart shows, or NULL. */
const Evidence *parts_charted(const Finding *);
double parts_lost(const Row *);
/* NAN where jobs ran, and none has a known queue time. */
double parts_lost_waiting(const Row *);
double parts_flake_rate(const Row *);
/* The longest jobs, then the rest of the wait. Shares too small to see are left out. */
size_t parts_shares(const Breakdown *, struct parts_share[PARTS_SHARES_MAX]);

/* The wait of pushes; where none passed, as in a project of schedules, the pipelines' duration. */
const Measure *parts_headline(const Report *);
/* The time that stands for a row: its pushes' wait, or its pipelines' or attempts' duration. */
const Measure *parts_row_time(const Row *);

/* Whether a commit is blamed with enough confidence to name it alone, with its author. */
bool parts_is_sure(const Finding *);
/* "" unless parts_is_sure(). */
const char *parts_author(const Finding *);
