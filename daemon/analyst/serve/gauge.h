/* The live view and the ongoing findings as series, which is all that metrics may learn of them. */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/live.pb-c.h"
#include "proto/metrics.pb-c.h"

Tally *gauge_make(struct query *, const Live *);
