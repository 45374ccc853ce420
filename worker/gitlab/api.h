/* Answers of GitLab's APIs, read into the model. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "proto/config.pb-c.h"
#include "proto/model.pb-c.h"
#include "worker/json/json.h"

/* Then "IID/head", "IID/merge" or "IID/train", where a Pipeline Hook has the source branch. */
#define API_REQUEST_REFS "refs/merge-requests/"

/* NULL without an id and a URL. */
Project *api_project(struct arena *, const cJSON *);
/*
 * A pipeline, whole or as lists give it. `project` may be NULL. NULL without an id and a project.
 */
Pipeline *api_pipeline(struct arena *, const Receiver *, const cJSON *, Project *project);
/* NULL without an id. */
Attempt *api_attempt(struct arena *, const cJSON *job, bool trigger);
/* The path of the project's page, by a pipeline's own URL; or "". */
char *api_page_path(struct arena *, const cJSON *pipeline);
/*
 * Adds the jobs of one GraphQL page, each with its id, needs and whether it is manual. `cursor` is
 * "" on the last page. False for any other answer.
 */
bool api_graph(struct arena *, const cJSON *answer, Attempt ***jobs, size_t *count, char **cursor);
/*
 * Gives a merge request's pipeline the fields that its hook would have. False without a source
 * branch.
 */
bool api_merge_request(struct arena *, const cJSON *request, Pipeline *);
/* Takes a 403's body, or NULL. Returns the reason if the token is of no use for any project. */
const char *api_token_refusal(struct arena *, const cJSON *answer, bool comments);
/* Whether a job of a list uploaded artifacts:reports:junit, and that has not expired. */
bool api_has_test_report(const cJSON *job);
