/* The search of one project. What it finds depends on no other project, filter or clock. */
#pragma once

#include "daemon/analyst/findings/ids.h"
#include "daemon/analyst/history/query.h"
#include "proto/result.pb-c.h"

/*
 * The result lives in `arena`. It is invalid if the query has failed. In case the search has lost
 * them, this also sets `ended` in the project's `previous` findings that are marked as ongoing.
 */
ProjectResult *project_search(
    struct arena *, struct query *, int64_t project, struct entries previous);
