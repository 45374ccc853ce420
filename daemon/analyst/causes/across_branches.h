/* Long-lived branches are searched separately, but a cause that several show is one finding. */
#pragma once

#include "daemon/analyst/causes/finding.h"

/* Merges a project's findings that have the same id. Broken branches stay separate findings. */
void across_branches_join(struct search *);
