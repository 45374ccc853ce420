/* The rules that span several keys, and the values that follow from others. */
#pragma once

#include "daemon/config/loader.h"
#include "proto/model.pb-c.h"

void check_config(struct loader *);

/* Fails unless these can be sent as HTTP headers. Values may be secrets, and are never shown. */
void check_headers(struct loader *, Pair *const *headers, size_t count);

/* Fails unless `url` is http(s). Warns if credentials would leave this host in the clear. */
void check_url(struct loader *, const char *url, bool has_credentials);
void check_networks(struct loader *, const char *key, char *const *networks, size_t count);
