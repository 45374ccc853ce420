/*
 * The requests that use a comment token. Their address and body are derived from the remark alone.
 */
#pragma once

#include <curl/curl.h>

#include "common/ci_api.h"
#include "proto/config.pb-c.h"

/* Points the query at its remark's merge request. Returns why it may not be sent, or NULL. */
const char *posting_aim(const Receiver *, Query *);
/* Sets the method and the body. */
void posting_prepare(CURL *, const struct ci_api_route *, const Remark *);
