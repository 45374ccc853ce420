/* The CI system's pages about a pipeline. Each lasts as long as the arena, and is "" if unknown. */
#pragma once

#include "daemon/analyst/history/period.h"

char *links_to_pipeline(struct arena *, const struct period_pipeline *);
char *links_to_commit(struct arena *, const struct period_pipeline *);
/* The changes from one commit to another. */
char *links_to_changes(
    struct arena *, const struct period_project *, const char *after, const char *until);
