/* Shows the answer about tests as JSON or CSV, and has the words that its text and pages share. */
#pragma once

#include "common/view/view.h"
#include "proto/tests.pb-c.h"

#define TESTS_VIEW_NO_REPORTS "There is no test report for this period and these filters."
#define TESTS_VIEW_HOW \
	"To send one, give the receiver a jobs.token, and end each test job by posting its " \
	"JUnit XML, whether it passed or not. On GitLab, in after_script:"
#define TESTS_VIEW_CURL \
	"curl -sS -H \"Authorization: Bearer $PIPETRACE_TOKEN\" --data-binary @junit.xml " \
	"\"$PIPETRACE_URL/tests?job=$CI_JOB_URL\""
#define TESTS_VIEW_MANUAL \
	"With an API token, GitLab's own reports are read instead. For that and for the other CI " \
	"systems, see docs/tests.md."

struct tests_view {
	struct view view; /* its report has only the period, and whether servers are several */
	const TestsInquiry *asked;
	const Tests *tests;
};

/* The functions below require an answer that passes this check. */
bool tests_view_can_show(const Tests *);
/* `site` is NULL unless a page is served. */
struct tests_view tests_view_make(
    struct arena *, const struct site *, const TestsInquiry *, const Tests *);

void tests_view_json(struct buf *, const struct tests_view *);
void tests_view_csv(struct buf *, const struct tests_view *);

/* Users' text in these is not escaped yet, and names are in backticks. */
const char *tests_view_scope(const struct tests_view *);
/* "`e2e` of acme/shop" */
const char *tests_view_job(const struct tests_view *, const TestRow *);
/* "since commit 1a2b3c4 on 2026-07-01"; "" without a change. */
const char *tests_view_since(const struct tests_view *, const Finding *);
/* A test's figures and changes, as sentences. */
const char *tests_view_summary(const struct tests_view *, const TestRow *);
/* "flaked", "failed" or "failed in an outage" */
const char *tests_view_result(const TestFailure *);
/* A note that some reports had too many failures to count; "" if none had. */
const char *tests_view_outages(const struct tests_view *);
