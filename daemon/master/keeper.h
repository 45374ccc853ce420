/*
 * A keeper is forked for each role while the launcher is still root, and becomes that role's user.
 * It lets the unprivileged master start and kill one fixed executable, and have the role's
 * configuration read again. It takes no path or argument from anyone.
 */
#pragma once

#include "daemon/master/account.h"
#include "daemon/master/spawn.h"

enum keeper_verb {
	KEEPER_SPAWN, /* with the child's channel; `value` is 1 to use the trial configuration */
	KEEPER_KILL,
	KEEPER_CONFIGURE, /* read a trial configuration */
	KEEPER_SETTLE, /* adopt it if `value` is 1, else forget it */

	KEEPER_STARTED, /* `value` is the pid */
	KEEPER_EXITED, /* `value` is the wait status */
	KEEPER_CONFIGURED, /* `value` is a keeper_outcome; the master's own part is attached */
};

enum keeper_outcome { KEEPER_REFUSED, KEEPER_CHANGED, KEEPER_UNCHANGED };

struct keeper_message {
	uint32_t verb;
	uint32_t child;
	int32_t value;
	char text[1024]; /* what pipetrace-config printed */
};

#define KEEPER_ASSETS_MAX 17

/* What each of a role's processes finds open, from ROLE_FD_ASSET on. */
struct keeper_assets {
	int fds[KEEPER_ASSETS_MAX];
	int count;
};

struct keeper_plan {
	enum role role;
	struct account account;
	struct spawn_config config;
	struct os_program program;
	int config_fd; /* -1 until a reload, if the role is not needed at the start */
	struct keeper_assets assets;
};

/* Returns the master's end of a packet socket. */
int keeper_fork(const struct keeper_plan *);
