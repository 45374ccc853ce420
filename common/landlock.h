/* Linux's Landlock, which limits the files, ports and signals within a process's reach. */
#pragma once

#include "common/base.h"
#include "common/policy.h"

/* Returns false if the kernel lacks it. Needs no_new_privs. */
bool landlock_apply(const struct policy *);

/* A number that changes when one of the policy's readable paths names another file. */
uint64_t landlock_fingerprint(const struct policy *);
