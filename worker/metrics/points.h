/* Metrics as OTLP requests, with cumulative temporality. */
#pragma once

#include "common/arena.h"
#include "proto/config.pb-c.h"
#include "proto/metrics.pb-c.h"
#include "worker/metrics/snapshot.h"

/* Adds as many bodies to the parcel as `max_size` requires. */
void points_pack(
    struct arena *, Parcel *, const struct snapshot *, const Config *, size_t max_size);
