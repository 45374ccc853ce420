/* Authenticates webhooks. Each check returns NULL for a pass, or the reason for a 401. */
#pragma once

#include "common/network.h"
#include "proto/config.pb-c.h"
#include "worker/http/request.h"

/* Whether allow_from lets this address post to the receiver. */
bool auth_allows(const Receiver *, const struct network *address);

/* All that can be checked before the body is read. `proven` says whether that is enough. */
const char *auth_check_head(const Receiver *, const struct request *, int64_t now_s, bool *proven);

/* The signature, if one is configured. */
const char *auth_check_body(const Receiver *, const struct request *);
