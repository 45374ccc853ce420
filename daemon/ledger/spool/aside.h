/*
 * Records that a backend refused, or whose exporter was removed. They stay where they are in the
 * spool, named by a row here, until they are requeued, discarded or, if optional, dropped.
 */
#pragma once

#include "common/arena.h"
#include "daemon/ledger/spool/spool.h"
#include "proto/wire.pb-c.h"

/* `takes` says whether the database has room for requeued bytes, and counts them if so. */
void aside_setup(bool (*takes)(size_t bytes));

/* Sets aside the front of a queue, up to `seq`. */
void aside_add(struct spool_queue *, int64_t seq, const char *reason);

/* Sets aside one batch of a removed exporter's backlog. False if none is left. */
bool aside_take_retired(void);

/* All that is set aside, or about to be. */
struct spool_stretch aside_total(void);

/* The first batch of a range: few enough for one transaction. */
AsideList *aside_list(struct arena *, const AsideRange *);

/* Appends listed records to their queues, or to `to`. Returns NULL, or why none was moved. */
const char *aside_requeue(struct arena *, const AsideList *, const char *to);
void aside_discard(const AsideList *);

/*
 * Drops about `bytes` of an exporter's oldest, but none that lies after `last` in the spool.
 * Returns the number of spans, or -1 if there was nothing.
 */
int64_t aside_shed(const char *exporter, int64_t bytes, int64_t last);
