/* Everything that is stored, its share of storage.max_size, and how it is evicted. */
#pragma once

#include "daemon/ledger/size_limit/share.h"

extern const struct share stored_shares[SHARE_COUNT];
