/*
 * The batch that the exporter holds. drop_oldest may shed its records, while the exporter still
 * delivers them. So they are stored as dropped, which is right if either process dies, but are not
 * reported as dropped while the exporter still has them.
 */
#pragma once

#include "daemon/ledger/spool/spool.h"

void loan_begin(struct spool_queue *, const Batch *);
/* The exporter no longer holds whatever it did not acknowledge. */
void loan_end(struct spool_queue *);

/*
 * The exporter is done with everything up to `seq`. Comes before the queue advances. True if that
 * turned drops into deliveries.
 */
bool loan_settle(struct spool_queue *, int64_t seq, bool delivered);

/* The spans that are dropped for certain. */
int64_t loan_dropped(const struct spool_queue *);
