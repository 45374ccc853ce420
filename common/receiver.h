/* Finds receivers in a configuration. An instance is spelled as url_parse() gives it. */
#pragma once

#include <stdbool.h>

#include "proto/config.pb-c.h"

#define RECEIVERS_MAX 32
#define RECEIVER_ENDPOINTS_MAX 16

/* These return NULL where there is none. */
const Receiver *receiver_named(const Config *, const char *name);
/* The first of those that have such a token for it. */
const Receiver *receiver_with_api(const Config *, const char *instance);
const Receiver *receiver_with_comments(const Config *, const char *instance);

/* Whether it has api.token, or comments.token, for that instance. NULL has neither. */
bool receiver_reads(const Receiver *, const char *instance);
bool receiver_comments_on(const Receiver *, const char *instance);

/*
 * For an event that did not come through a receiver: the first receiver that lists the instance, or
 * else the first that receiver_speaks_for() it.
 */
const Receiver *receiver_for_instance(const Config *, System, const char *instance);
/* The first that has this instance in its `instances`, or NULL. */
const Receiver *receiver_listing(const Config *, const char *instance);

/*
 * Whether the receiver lists the instance. A receiver that lists none covers every instance that no
 * other receiver lists.
 */
bool receiver_speaks_for(const Config *, const Receiver *, const char *instance);

/* Whether any receiver has its waterfalls printed. */
bool receiver_any_prints(const Config *);
