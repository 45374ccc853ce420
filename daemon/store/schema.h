/* The database's format, and the migration from each older one. */
#pragma once

#include "common/base.h"

#define SCHEMA_FORMAT 5

/* Brings the open database to the present format. Exits on a newer one. Returns an SQLite code. */
int schema_migrate(void);

/* A random number that names this database. */
uint64_t schema_epoch(void);
