/* The SQL function attempts_of(key), which lists a pipeline's attempts from its rows or record. */
#pragma once

#include <sqlite3.h>

/* Gives a connection that function. Returns an SQLite code. */
int attempts_of_register(sqlite3 *);
