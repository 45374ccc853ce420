/* Checks that several keys share. An error refers to the key of the last loader_seek(). */
#pragma once

#include "daemon/config/loader.h"
#include "proto/model.pb-c.h"

/* Fails unless these can be sent as HTTP headers. Values may be secrets, and are never shown. */
void check_headers(struct loader *, Pair *const *headers, size_t count);
void check_header_value(struct loader *, const char *value);

/* Fails unless `url` is http(s). Warns if credentials would leave this host in the clear. */
void check_url(struct loader *, const char *url, bool has_credentials);
void check_networks(struct loader *, char *const *networks, size_t count);
void check_path(struct loader *, const char *path);

/* A host or a URL, as the instance that url_parse() would make of it. */
char *check_instance(struct loader *, const char *text);
