/* Every configuration key: its type, its default, and the roles that may learn its value. */
#pragma once

#include "daemon/config/loader.h"

enum key_type {
	KEY_STRING,
	KEY_FILE, /* a path, whose contents become the value */
	KEY_BOOL,
	KEY_INTEGER,
	KEY_DURATION,
	KEY_SIZE,
	KEY_REAL,
	KEY_CHOICE, /* the index in `choices` */
	KEY_LIST, /* of strings; one string is a list too */
	KEY_MAP, /* of strings */
};

struct key {
	const char *path; /* NULL ends a table */
	enum key_type type;
	unsigned roles;
	const char *field; /* in proto/config.proto */
	const char *fallback;
	const char *least, *most;
	const char *choices; /* separated by "|" */
	unsigned exporters; /* the types of exporter that have this key */
};

#define KEYS_EXPORTER(type) (1U << EXPORTER__TYPE__##type)

struct keys_exporter_type {
	const char *name; /* NULL ends the table */
	Exporter__Type type;
};

extern const struct key keys_config[];
extern const struct key keys_exporter[]; /* under exporters.NAME */
extern const struct keys_exporter_type keys_exporter_types[];

const struct key *keys_find(const struct key *table, const char *path);
