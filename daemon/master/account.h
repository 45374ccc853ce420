/* The user that each role runs as. */
#pragma once

#include <sys/types.h>

#include "common/role.h"

#define ACCOUNT_GROUPS_MAX 32

struct account {
	uid_t uid;
	gid_t gid;
	gid_t groups[ACCOUNT_GROUPS_MAX];
	int n_groups;
};

/* Fills one account per role. Without root, each is the present user. Exits on a bad user. */
void account_resolve(struct account accounts[ROLE_COUNT], const Config *, bool warn_of_sharing);

/* Gives up root permanently, or exits. Without root it does nothing. */
void account_become(const struct account *);
