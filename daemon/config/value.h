/* Turns text into the typed value of a key. A bad value fails the load. */
#pragma once

#include "daemon/config/keys.h"

/* Replaces ${env:NAME}, ${env:NAME:-default}, ${NAME}, ${file:PATH} and $$. */
char *value_expand(struct loader *, const char *text);

/* Sets a scalar in `message`, or appends to a list. */
void value_set(struct loader *, void *message, const struct key *, const char *text);

/* Adds an entry to a map. */
void value_put(
    struct loader *, void *message, const struct key *, const char *name, const char *text);

/* Sets the defaults of a table's keys, for the roles being loaded. */
void value_defaults(struct loader *, void *message, const struct key *table);

/* Appends an exporter that has its defaults. */
Exporter *value_new_exporter(struct loader *, const char *name, Exporter__Type);
