/* The links behind a report's names. Without a site, each address is NULL. */
#pragma once

#include "common/view/view.h"

const char *link_project(const struct view *, const char *server, const char *repo);
/*
 * Without a name it leads to the project. `branch` may be "", and the page's own branch overrides
 * it.
 */
const char *link_job(const struct view *, const JobName *, const char *branch);
const char *link_runners(const struct view *, const char *server, const char *repo);
const char *link_pipeline(
    const struct view *, const char *server, const char *repo, const char *id);
/* Without a name, the tests of the whole project. */
const char *link_tests(const struct view *, const JobName *);
const char *link_test(const struct view *, const char *server, const char *repo,
    const char *workflow, const TestName *);
const char *link_finding(const struct view *, const Finding *);
const char *link_what_if(const struct view *, const WhatIf *);
const char *link_row(const struct view *, const Row *);

/* The pattern that matches only this name. */
char *link_literal(struct arena *, const char *name);

/* These write a link, or without an address its text alone. */
void link_text(struct buf *, const char *address, const char *text);
void link_sentence(struct buf *, const char *address, const char *text);
