/*
 * Notices in the spool. A record is the body to post, a NUL and its finding's id if it has one, and
 * a NUL and the projects that it names. The exporter sends only the first part.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/ledger/spool/spool.h"
#include "proto/notice.pb-c.h"

void letters_append(const Letter *);

/*
 * The first notice after `after` that may go ahead of its turn, because no earlier one is about
 * the same finding. NULL if there is none near the front of the queue.
 */
Record *letters_next_independent(struct arena *, const struct spool_queue *, int64_t after);

/*
 * Drops one batch of the notices that name a project by one of its paths. `*after` is 0 at first.
 * True if there are more to check.
 */
bool letters_withdraw(const char *server, char *const *paths, size_t count, int64_t *after);
