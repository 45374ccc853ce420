/*
 * Read-only descriptors of the database's files. They are never closed: closing any descriptor of
 * a file drops every lock that SQLite holds on it in this process.
 */
#pragma once

#include <sys/types.h>

#include "daemon/store/walfile.h"

extern int files_fd[WALFILE_COUNT];

/* Call it once the database is open and will not be reopened. Exits on failure. */
void files_open(void);

/*
 * The pid of another process that has locked one of `count` bytes of the index, or -1. It is 0 if
 * that process has no pid in this namespace.
 */
pid_t files_locker(int index_fd, int first, int count);
