/* The frame of every served page, and the links between them. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "proto/config.pb-c.h"

/*
 * A page's own address. Each string is a query parameter as it was given, and NULL or "" if none.
 */
struct site {
	struct arena *arena;
	const char *path; /* "/job" */
	const char *since, *until, *branch; /* which every link keeps */
	const char *server, *repo, *job, *id;
	const char *trace_url; /* with {trace_id} in it */
	bool timeless; /* the page has no period or branch to choose */
	unsigned refresh; /* seconds after which the browser asks again; 0 for never */
	const char *workflow, *origin; /* which every link keeps too */
	const char *by;
	const char *child; /* that the job is in */
	const char *suite, *test;
	char *const *teams; /* which every link keeps too */
	size_t n_teams;
	Team *const *known_teams; /* to choose from */
	size_t n_known_teams;

	const char *query; /* as it came */
	const char *pasted; /* the text in the input box */
	bool framed; /* only the contents are asked for, by the frame in which they refresh */
	bool paused; /* the reader wants no refresh */
};

/* Makes a whole page, with the header and an <h1>, of the contents that `page` holds. */
void site_wrap(struct buf *page, const struct site *, const char *title);

/* Addresses, not yet escaped for HTML. `server` may be "". */
const char *site_page(const struct site *, const char *path);
/* The overview of one team. */
const char *site_team(const struct site *, const char *team);
const char *site_project(const struct site *, const char *server, const char *repo);
const char *site_finding(const struct site *, const char *server, const char *repo, const char *id);
const char *site_pipeline(
    const struct site *, const char *server, const char *repo, const char *id);
/* The runners that a project uses, or with a `repo` of "" all of them. */
const char *site_runners(const struct site *, const char *server, const char *repo);
const char *site_child_job(
    const struct site *, const char *server, const char *repo, const char *child, const char *job);
/* The tests of a project, or unless `job` is "" of one of its jobs. */
const char *site_tests(
    const struct site *, const char *server, const char *repo, const char *child, const char *job);
const char *site_test(
    const struct site *, const char *server, const char *repo, const char *suite, const char *name);
/* This page's table as CSV. */
const char *site_csv(const struct site *);
/* For page_link(); "" without a trace_url or a trace. */
const char *site_trace(const struct site *, const char *trace_id);

/* A link to one of the site's addresses. */
void site_link(struct buf *, const char *address, const char *label);
