/* Adds to each `slower` finding the tests that account for its change. */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/tests/test_record.h"

/* A slowed test that moves between shards gets one finding, in place of each shard's. */
void slower_names_add(struct search *, struct test_record *);
