/* The daily limit on notices about old problems, for each destination. */
#pragma once

#include "daemon/analyst/history/check.h"
#include "proto/memo.pb-c.h"

struct allowance {
	NewsMemo__Allowance *stored;
	bool all_is_old; /* the destination or its settings are new, or a backfill brings history */
};

/* `before` is the stored memo, or NULL. The destination's part is added to `next`. */
struct allowance allowance_open(
    struct check *, const NewsMemo *before, NewsMemo *next, const Exporter *, bool backfills);
/* Returns false if today's allowance is used up. */
bool allowance_spend(const struct check *, struct allowance);
