/* One event's exchange with the ledger: what to look up, and then what to commit. */
#pragma once

#include "common/arena.h"
#include "common/outcome.h"
#include "proto/config.pb-c.h"
#include "proto/intake.pb-c.h"
#include "proto/wire.pb-c.h"

enum update_mode {
	UPDATE_LIVE,
	UPDATE_BACKFILL, /* traces are sent, but nothing is counted */
	UPDATE_QUIET, /* history alone */
};

struct update {
	Commit *commit;
	enum outcome outcome;
	const char *reply; /* one line, for GitLab's delivery log */
	bool needless; /* the commit would change nothing */
};

/* NULL if the event passes the configured filters; else the reply. */
const char *update_filter(struct arena *, const Receiver *, const Event *);

/*
 * What a child's stop says about its parent: a trigger as long as the child, in case no event ever
 * reports it. To be applied before the event itself. NULL for any other event.
 */
Event *update_for_parent(struct arena *, const Event *);

/*
 * For a filtered event: the commit that releases the attempts that were kept before the pipeline's
 * ref was known. NULL if there can be none.
 */
Commit *update_give_up(struct arena *, const Receiver *, const Event *);

/* For an unfinished job's event, which needs no lookup. For any other the commit is NULL. */
struct update update_progress(struct arena *, const Receiver *, const Event *);

Lookup update_lookup(const Event *);
struct update update_make(
    struct arena *, const Receiver *, const Event *, const Known *, enum update_mode);

/* What an event brings if its pipeline has yet to stop. Without a commit, it needs a lookup. */
struct update update_blind(struct arena *, const Receiver *, const Event *);
