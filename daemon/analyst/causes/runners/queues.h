/* Summarizes how one project's jobs waited for runners, for runners_join(). */
#pragma once

#include "daemon/analyst/causes/finding.h"

void queues_summarize(struct search *);
