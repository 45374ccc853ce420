/* Each CI system's and repository host's name, and the addresses of their pages. */
#pragma once

#include "common/arena.h"
#include "proto/model.pb-c.h"

/* A page is what follows a project's URL, and precedes an id. NULL where there is none such. */
struct system {
	const char *name;
	const char *pipeline_page, *job_page;
	bool hosts_repositories;
	const char *job_in_pipeline; /* like a page, but it follows the pipeline's URL */
	const char *script_step; /* the step that holds all of a job's own sections, or NULL */
	bool tests_merges; /* a merge request's pipeline may name its merge as its commit */
};

struct system_repository {
	const char *url, *provider; /* "" if unknown */
	const char *commit_page, *compare_page;
};

struct system_events {
	const char *header; /* that names a webhook's kind of event */
	const char *pipeline; /* the kind of event that reports a pipeline's stop */
	bool tells_of_starts; /* that kind is also sent when a pipeline begins */
};

/* Advice on reducing waste, in the CI system's own terms. Each is a whole sentence. */
struct system_cures {
	const char *cancel; /* runs that a newer push has replaced */
	const char *cancel_all; /* where only some of them, or of their jobs, are canceled */
	const char *build_once; /* a commit that is both a branch's and a merge request's */
	const char *rerun_failed; /* and not the jobs that passed */
	const char *timeout; /* only the name of the setting */
};

const struct system *system_of(System);
const struct system_cures *system_cures(System);
const struct system_events *system_events(System);

/* From a project's `url`, `repository` and `provider`. */
struct system_repository system_repository(
    System, const char *url, const char *repository, const char *provider);

/* Returns `told`, the URL that the source sent; or else one derived from `base`; or else "". */
const char *system_page(
    struct arena *, const char *told, const char *base, const char *page, const char *id);

/* What people call a pipeline: the number in its page's address, or else its id. */
char *system_pipeline_number(struct arena *, const char *id, const char *url);

/* A job's page, or "" where it does not follow from the attempt's id. */
const char *system_job_page(
    struct arena *, System, const char *project_url, const char *pipeline_url, const char *id);
