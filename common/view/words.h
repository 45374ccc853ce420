/*
 * What a report says, in the same words for every view. Users' text in them is not escaped yet, and
 * sentences put names in backticks, as the analyst's do.
 */
#pragma once

#include "common/view/view.h"

#define WORDS_SHA 7 /* digits shown */
#define WORDS_CENT 0.005 /* less money is not worth a sentence */

const char *words_date(const struct view *, int64_t unix_ms);
/* "12,345" */
/* With the time of day. The next two have it only if the report's period is short. */
const char *words_minute(const struct view *, int64_t unix_ms);
const char *words_moment(const struct view *, int64_t unix_ms);
const char *words_tick(const struct view *, int64_t unix_ms); /* brief, for an axis */
const char *words_job(const struct view *, const char *child, const char *name);
/* "name (suite)", unless the name says its suite. */
const char *words_test(struct arena *, const char *suite, const char *name);
/* A test's name for a sentence, which a very long one would swamp. */
const char *words_test_briefly(struct arena *, const char *name);
const char *words_number(const struct view *, int64_t);
/* "1 pipeline", "12,345 pipelines" */
const char *words_count(const struct view *, int64_t, const char *noun);
/* "1 push", "12,345 pushes" */
const char *words_pushes(const struct view *, int64_t);
/* These give "-" for NaN. */
const char *words_time(const struct view *, double seconds);
const char *words_rate(const struct view *, double rate);
/* "$1,234.50" or "1,234.50 EUR". Without prices it is "-" too. */
const char *words_money(const struct view *, double amount);
/* The same for a `cost` and its `unpriced_seconds`: "$12.30+" if a part has no price. */
const char *words_cost(const struct view *, double cost, double unpriced_seconds);
const char *words_value(const struct view *, double value, Evidence__Unit);
/* From a measure's first third to its last: "+32%", or for a rate "-12 pt". "" if unknown. */
const char *words_trend(const struct view *, const Measure *, Evidence__Unit);
/* "9 script, 1 timeout, 2 infrastructure" */
const char *words_failures(const struct view *, const Failures *);
/* The same of all attempts, as a sentence; "" if none failed. */
const char *words_failed_attempts(const struct view *);

/* What the report covers, or why it is empty. */
const char *words_scope(const struct view *);
/* How many findings there are, and then what words_unjudged() says. */
const char *words_verdict(const struct view *);
/* Names what had too few runs to analyze; "" if nothing did. */
const char *words_unjudged(const struct view *);
/* A note that the job graph had to be inferred; "" if it was known. */
const char *words_inferred(const struct view *);

const char *words_series(struct arena *, const char *repo, const char *workflow);
/* A project's path, after its server if the report has several, and before its workflow. */
const char *words_project(
    const struct view *, const char *server, const char *repo, const char *workflow);
/* " and 2 other projects" for a finding that several share, or "". */
const char *words_others(const struct view *, const Finding *);
const char *words_row(const struct view *, const Row *);
/* The project and the branch of a row, as far as its name does not say them. */
const char *words_row_scope(const struct view *, const Row *);
/* A row's wait or runner time, of which a cache has none. */
const char *words_row_time(const struct view *, const Row *, double seconds);
const char *words_row_cost(const struct view *, const Row *);
/* Why there are no rows. */
const char *words_no_rows(const struct view *);

/* As JSON names it. */
const char *words_cause(const Finding *);
/* "ongoing", "ended", "improved" or "muted" */
const char *words_state(const Finding *);
/* What its wait is: "of added wait", "of wait saved" or "red". */
const char *words_cost_kind(const Finding *);
/* Its cost in money, for a list; "" if that is negligible. */
const char *words_finding_cost(const struct view *, const Finding *);
/* Details of the blamed commit that the finding's sentence omits; "" if there are none. */
const char *words_commit(const struct view *, const Finding *);
/* The example's trace id; "" if it has none. */
const char *words_trace(const struct view *, const Finding *);

/* "Make `unit` twice as fast" */
const char *words_what_if(const struct view *, const WhatIf *);
/* What that would do to the wait, as a sentence. */
const char *words_saving(const struct view *, const WhatIf *);
/* For a list: "muted; saves $12.30 in all", or either, or "". */
const char *words_what_if_aside(const struct view *, const WhatIf *);
const char *words_what_if_advice(const WhatIf *);
