/* An agent's job log: its groups are steps, and its output shows cache results. */
#pragma once

#include "worker/joblog/joblog.h"

struct joblog *bklog_new(struct arena *, const Attempt *);
