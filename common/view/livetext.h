/* Shows what runs now on a terminal. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "proto/live.pb-c.h"

void livetext_live(struct buf *, struct arena *, const Live *);

/* The words that the pages share. Users' text in them is not escaped yet. */
const char *livetext_time(struct arena *, double seconds);
const char *livetext_summary(struct arena *, const Live *);
const char *livetext_state(const LiveJob *);
/* What a job with this hold waits for: "an approval". */
const char *livetext_hold(const char *held_by);
const char *livetext_end(struct arena *, const LivePipeline *);
const char *livetext_class(const LiveQueue *);

/* Parts of a table on a terminal. */
void livetext_cell(struct buf *, const char *text, int width);
void livetext_last_cell(struct buf *, const char *text);
void livetext_left_out(struct buf *, uint32_t count);
