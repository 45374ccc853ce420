/* Reads the stored list, and each project's stored result. save.h has them written. */
#pragma once

#include "daemon/analyst/findings/ids.h"
#include "daemon/analyst/history/query.h"
#include "proto/result.pb-c.h"

struct entries rows_read_list(struct arena *, struct query *);

/* NULL unless the stored result is of this revision and this release, and is whole. */
ProjectResult *rows_read_result(struct arena *, struct query *, int64_t project, int64_t revision);
