/* What the search for each cause shares: the findings, and how they name commits and pipelines. */
#pragma once

#include "common/cause.h"
#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"
#include "daemon/analyst/history/replay.h"
#include "daemon/analyst/stats/change.h"
#include "daemon/analyst/stats/sample.h"
#include "proto/result.pb-c.h"

#define FINDING_LIST_SHOWN 3 /* items, in a sentence */
#define FINDING_TESTS_SHOWN FINDING_LIST_SHOWN

/* The search of one project's whole history. */
struct search {
	struct arena *arena; /* what the result points to may live here, or in the period */
	const struct period *period;
	ProjectResult *result; /* for what a cause's join needs */
	struct query *query; /* for what the period does not hold */
	Finding **findings;
	size_t n_findings;
	struct replay replay;
	struct arena scratch; /* this and the items are cost.c's */
	struct cost_item *items;
	size_t n_items;
};

/*
 * The state of the join across all projects. The findings are shallow copies of theirs, to change,
 * remove or add to.
 */
struct joint {
	struct arena *arena;
	const ProjectResult **results;
	size_t n_results;
	Finding **findings;
	size_t n_findings;
};

/* What a row of common/cause.h does. Any of the functions may be NULL. */
struct cause {
	/* Finds it in one project's series, and gives the edits for its replay to cost.h. */
	void (*search)(struct search *);
	/* Works on all projects' results, for what several of them share. */
	void (*join)(struct joint *);
	/*
	 * Completes the sentences, once the filtered cost is known. NULL means finding_word_cost().
	 */
	void (*word)(struct arena *, Finding *);
};

/* `subject` should stay the same for as long as the cause does, and differ from any other's. */
char *finding_id(struct arena *, uint32_t cause, const char *server, const char *subject);
/* Adds a finding about a series. Its id is made of the project, the cause and `subject`. */
Finding *finding_add(
    struct search *, uint32_t cause, const struct period_series *, const char *subject);
/* Adds a job that shows the finding. The first also becomes `job`, unless that is set. */
void finding_add_job(struct search *, Finding *, const struct period_job *);
/* The same for a further job, of which only the name is at hand. The name is not copied. */
void finding_add_name(struct arena *, Finding *, const char *job);
/* Sets the branch, the pipeline and its trace, with their links. */
void finding_show_in(struct search *, Finding *, const struct period_pipeline *example);
/* Runs of what changed, on the branch whose commit is blamed, in order. */
struct blame {
	const struct period_pipeline *good; /* the change certainly came after this run */
	const struct period_pipeline *previous; /* the run before `likeliest` */
	const struct period_pipeline *likeliest, *bad; /* it had certainly come by `bad` */
	double chance; /* that `likeliest` is the first run with the change */
	bool is_gradual;
};

/* The blame for a sudden change in these samples. */
struct blame finding_blame_of(const struct period *, const struct sample *, const struct change *);
/*
 * Sets the commit, the range, the confidence, the title and their links. Commits between two runs
 * are in the range too, and share the chance.
 */
void finding_blame(struct search *, Finding *, struct blame);
/* Whether a commit is in its range. */
bool finding_may_blame(const Finding *, const char *sha);
/* Whether its commit is certain enough to name an author, or to advise a revert. */
bool finding_is_sure(const Finding *);
/* `times` has the time of each sample's `at`. Both may be NULL. The first series is the chart. */
Evidence *finding_add_evidence(struct arena *, Finding *, const char *label, Evidence__Unit,
    double before, double after, const struct samples *, const int64_t *times);

/* For sentences: "commit 1a2b3c4" with its title, or the range if unsure; and "2026-07-28". */
const char *finding_commit_words(struct arena *, const Finding *);
const char *finding_date(struct arena *, int64_t unix_ms);
/* Two sentences, either of which may be "". */
char *finding_join(struct arena *, const char *first, const char *second);
/* "a, b and c", or "a, b, c and 2 more". It reads only the items that it shows. */
const char *finding_list_words(struct arena *, const char *const *items, size_t count);
/* The same for names, each in backticks. */
const char *finding_name_words(struct arena *, char *const *names, size_t count);
/* "runner `a`", or "runners `a` and `b`". */
const char *finding_runner_words(struct arena *, const Finding *);
/* "`pays` in `Cart`", with long names cut; and "test `pays` in `Cart`", or a list of tests. */
const char *finding_test_label(struct arena *, const TestName *);
const char *finding_test_words(struct arena *, const Finding *);
/* Opens the detail with "It added 2h of wait in 80 pipelines.", and with the money. */
void finding_word_cost(struct arena *, Finding *);
