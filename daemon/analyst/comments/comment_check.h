/* The periodic check of merge requests: which pipelines are new, and what each comment says. */
#pragma once

#include "daemon/analyst/history/check.h"

int64_t comment_check_interval(const Config *);
void comment_check(struct check *);
