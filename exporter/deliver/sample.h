/* Posts the samples of "pipetracectl notify --test", once each, bypassing the queues. */
#pragma once

#include "common/chan.h"

void sample_setup(void);
bool sample_is_busy(void);

/* The handler of SPOOL_GUEST. */
bool sample_on_guest(struct chan *, void *message);
