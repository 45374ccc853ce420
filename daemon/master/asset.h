/* What must be acquired before root is dropped. These exit on failure. */
#pragma once

#include "daemon/master/account.h"

/* Binds host:port and listens. */
int asset_listen(const char *endpoint);

/* The socket that the service manager passed, or -1. */
int asset_inherited_listener(void);

/* host:port of a listener. The caller frees it. */
char *asset_address(int listener);

/* Creates the state directory for `owner`, and locks it for as long as the descriptor is open. */
int asset_state_dir(const char *path, const struct account *owner);
