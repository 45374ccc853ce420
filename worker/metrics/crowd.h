/* Keeps the series of unfinished jobs within the limits that the counted series have. */
#pragma once

#include "common/arena.h"
#include "proto/metrics.pb-c.h"

/*
 * The analyst's series, folded. `counted`, the ledger's, says which runner classes each project
 * has, so that each scrape cannot bring new ones. Either may be NULL.
 */
const Tally *crowd_fold(struct arena *, const Tally *active, const Tally *counted);
