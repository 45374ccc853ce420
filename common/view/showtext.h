/* Shows one pipeline or push on a terminal. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "proto/show.pb-c.h"

#define SHOWTEXT_FEW_JOBS 30 /* among more, the ones that matter come first */

/* The outcome must be FOUND. */
void showtext_write(struct buf *, struct arena *, const Shown *);

/* The words that the page and the sentence share. Users' text in them is not escaped yet. */
const char *showtext_facts(struct arena *, const Shown *);
const char *showtext_title(struct arena *, const Shown *);
const char *showtext_result(const char *result);
const char *showtext_state(const ShownJob *);
/* "" where there is only one pipeline. */
const char *showtext_workflow(const Shown *, const ShownJob *);
const char *showtext_failure(struct arena *, const Shown *, const ShownFailure *);
/* Never NULL. */
const FailedTests *showtext_tests(const ShownFailure *);
/* "new", "known flake" or "fails on main too" */
const char *showtext_mark(struct arena *, const ShownFailure *, const FailedTests__Test *);
const char *showtext_note(struct arena *, const ShownJob *);
const char *showtext_step(struct arena *, const ShownStep *);
bool showtext_failed(const ShownJob *);
/* It is critical, added wait, failed, or is late or held. */
bool showtext_matters(const ShownJob *);
/* The seconds that a waterfall's axis spans. */
double showtext_span(const Shown *);
