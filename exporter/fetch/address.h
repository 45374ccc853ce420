/* Builds every URL that the token may be sent to. */
#pragma once

#include "common/buf.h"
#include "common/ci_api.h"
#include "proto/config.pb-c.h"
#include "proto/tasks.pb-c.h"

/* NULL for a query that names nothing. */
const struct ci_api_route *address_of(struct buf *url, const Receiver *, const Query *);
