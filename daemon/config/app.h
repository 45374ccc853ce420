/* api.app and comments.app: a GitHub App in place of a token. */
#pragma once

#include "daemon/config/loader.h"

/* Marks the receivers that have one, and checks what is given. */
void app_resolve(struct loader *);
/*
 * Call it once all listeners are known. A TLS key signs any digest for a worker, so a worker could
 * forge a JWT if an App had the same key.
 */
void app_check_keys(struct loader *);
