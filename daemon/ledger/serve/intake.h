/* The ledger's side of the workers' channels: lookups and commits. */
#pragma once

#include "common/role.h"

void intake_accept(enum role peer, uint32_t id, int fd);

/* Tells the workers why events cannot be stored, or with "" that they can. */
void intake_set_trouble(const char *trouble);

/* Hands a connection to a worker, which serves it without authentication. Takes `fd`. */
bool intake_refer(int fd);

/*
 * Workers stop first, but the loop may read a later role's last request before their last messages.
 * This reads those.
 */
void intake_catch_up(void);
