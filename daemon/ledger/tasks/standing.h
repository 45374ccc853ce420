/* How the lanes' work stands and what it waits for, in words for `status` and `backfill`. */
#pragma once

#include "common/arena.h"
#include "common/chan.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

/* NULL if no API is configured or waited for. */
Status__Api *standing_of_apis(struct arena *);
/* NULL if no receiver writes comments. */
Status__Api *standing_of_comments(struct arena *);
/* Of tasks that no receiver's API can serve; NULL if there are none. */
char *standing_of_stranded(struct arena *);
/* For a client that backfill_attach() has not refused. Valid as long as backfill_progress(). */
Progress standing_of_backfill(struct arena *, const struct chan *client);
