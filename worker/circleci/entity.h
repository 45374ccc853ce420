/* What CircleCI's webhooks and its API share. Its workflow is the model's pipeline. */
#pragma once

#include "common/url.h"
#include "proto/config.pb-c.h"
#include "worker/json/json.h"

/* What precedes the slug in a project's URL. */
#define ENTITY_PAGES "/pipelines/"

bool entity_is_uuid(const char *text);

/* The pages are on app.HOST, and the API and the jobs' own links on HOST. */
char *entity_instance(const struct url *);

/* `site` is the scheme and host of the pages. NULL without an id or a slug. */
Project *entity_project(
    struct arena *, const Receiver *, const cJSON *project, const char *owner, const char *site);

/* Returns the fault, or NULL. */
const char *entity_workflow(struct arena *, Pipeline *, const cJSON *workflow);
/* Adds what CircleCI's own pipeline says, to a workflow that has its project. */
void entity_around(struct arena *, const Receiver *, Pipeline *, const cJSON *around);
/* Of that, only the ref and the commit. */
void entity_revision(struct arena *, const Receiver *, Pipeline *, const cJSON *around);

/* NULL without an id. `ended` is used for a job that is over but has no end time. */
Attempt *entity_attempt(struct arena *, const Pipeline *, const cJSON *job, Source, int64_t ended);

/* "Rerun from failed" makes a new workflow, which lists the jobs that had passed in the old one. */
bool entity_is_carried_over(const Pipeline *, const Attempt *);
