/* Counts what was recently deleted to make room, for the status. */
#pragma once

#include <stdint.h>

#include "common/base.h"

struct toll {
	int64_t count, at;
};

/* It starts over after a day without a loss. */
static inline int64_t
toll_read(const struct toll *toll)
{
	return base_steady_ms() - toll->at < MS_PER_DAY ? toll->count : 0;
}

static inline void
toll_add(struct toll *toll, int64_t count)
{
	if (count > 0)
		*toll = (struct toll){toll_read(toll) + count, base_steady_ms()};
}
