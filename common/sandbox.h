/* Confines this process permanently, by its role's entry in policy.c. */
#pragma once

#include "common/base.h"

/* Exits if the system cannot filter calls, unless `waived`. */
void sandbox_enter(const char *role, bool waived);

/* Whether a file that the role may read was replaced, which puts it out of this process's reach. */
bool sandbox_outdated(void);
