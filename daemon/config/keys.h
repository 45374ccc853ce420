/* Every configuration key: its type, its default, and the roles that may read its value. */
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
	KEY_MAP_OF_LISTS,
	KEY_LIST_OF_MAPS,
};

/* What a key under a receiver belongs to. Receivers that share an owner must agree on its keys. */
enum key_owner { KEY_OWN, KEY_LISTENER, KEY_DAEMON, KEY_OWNERS };

struct key {
	const char *path; /* NULL ends a table */
	enum key_type type;
	unsigned roles;
	const char *field; /* in proto/config.proto */
	const char *fallback;
	const char *least, *most;
	const char *choices; /* separated by "|" */
	unsigned types; /* of the receivers or exporters that have this key; 0 for all */
	enum key_owner owner;
	/*
	 * If set, it is used instead of `field`, and is called with each value and its name in a
	 * map. In a list of maps, a call with neither starts a new map.
	 */
	void (*take)(struct loader *, const char *name, const char *text);
};

#define KEYS_SYSTEM(system) (1U << SYSTEM__##system)
#define KEYS_EXPORTER(type) (1U << EXPORTER__TYPE__##type)

struct keys_exporter_type {
	const char *name; /* NULL ends the table */
	Exporter__Type type;
};

struct keys_receiver_type {
	const char *name; /* NULL ends the table, whose first is the default */
	System system;
	const char *url_path; /* of the receiver with no /name; NULL for "/" and the type */
};

extern const struct key keys_config[];
extern const struct key keys_receiver[]; /* under receivers.NAME */
extern const struct keys_receiver_type keys_receiver_types[];
extern const struct key keys_exporter[]; /* under exporters.NAME */
extern const struct keys_exporter_type keys_exporter_types[];
extern const struct key keys_destination[]; /* under notify.NAME */
extern const struct keys_exporter_type keys_destination_types[];

const struct key *keys_find(const struct key *table, const char *path);
