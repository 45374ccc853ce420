/* GITLAB_TRACING, as LabKit v2 reads it: scheme://host:port[/path][?option=value&...] */
#pragma once

#include <stddef.h>

#include "common/arena.h"
#include "proto/model.pb-c.h"

struct labkit {
	const char *url; /* for traces, complete; NULL if the variable is unset or unusable */
	const char *service_name, *ratio; /* or NULL */
	Pair **headers;
	size_t n_headers;
};

/* `text` may hold credentials, and is never shown. Returns NULL, or why it is unusable. */
const char *labkit_parse(struct arena *, struct labkit *, const char *text);
