/*
 * Keeps a notice that always fails from blocking those behind it. At its retry limit, one later
 * notice is tried. The first is rejected only if that one is accepted and the first then reaches
 * the limit again, so a destination that accepts nothing loses nothing.
 */
#pragma once

#include "daemon/ledger/spool/spool.h"

/* About the first notice of one queue. It starts zeroed. */
struct retry_limit {
	int64_t first; /* its sequence number */
	int64_t failures, failing_since; /* on the steady clock */
	bool is_reached;
	bool was_overtaken; /* a later notice was delivered */
	int64_t later; /* the later notice that was tried last */
	bool is_trying_later;
};

/* Leaves in a batch only the notice to try next. */
void retry_limit_choose(struct retry_limit *, struct arena *, const struct spool_queue *, Batch *);

/*
 * Counts a failed try. Unless it was `denied` it may be an outage, and the limit is not reached
 * before max_denied_time. True if the first notice is to be rejected.
 */
bool retry_limit_count_failure(struct retry_limit *, const struct spool_queue *, bool denied);

void retry_limit_note_delivery(struct retry_limit *, int64_t seq);
