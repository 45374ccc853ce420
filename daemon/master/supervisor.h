/* Keeps the configured processes running, and takes them through start, reload and shutdown. */
#pragma once

#include "common/role.h"

struct supervisor_plan {
	int keepers[ROLE_COUNT];
	const Config *config;
	int notify_fd; /* connected to the service manager, or -1 */
};

/* How many processes of a role a configuration needs, the master aside. */
int supervisor_wanted(enum role, const Config *);
/* Acquires what supervisor_run() needs. */
void supervisor_setup(const struct supervisor_plan *);
_Noreturn void supervisor_run(void);
