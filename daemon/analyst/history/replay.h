/* Runs a recorded pipeline or push again, on its job graph, with some attempts changed. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/push.h"

struct replay_edit {
	const struct period_attempt *attempt;
	float less_queue, less_run; /* negative for more. Neither time goes below 0 */
	bool vanishes; /* it takes no time at all, nor does the pause before it */
	float sooner; /* it is queued so much earlier, whatever it waited for */
};

/* Zeroed, it is empty. Its memory is kept from one replay to the next. */
struct replay {
	struct replay_edit *edits;
	size_t n_edits, capacity;
	float *scratch;
	size_t scratch_size;
	struct push_spans spans;
};

/* These gather edits. Those of one attempt add up. */
static inline void
replay_add(struct replay *replay, struct replay_edit edit)
{
	PUSH(replay->edits, replay->n_edits, replay->capacity, edit);
}

static inline void
replay_shorten(
    struct replay *replay, const struct period_attempt *attempt, float less_queue, float less_run)
{
	replay_add(replay, (struct replay_edit){attempt, less_queue, less_run});
}

void replay_advance(struct replay *, const struct period_attempt *, float sooner);
void replay_remove(struct replay *, const struct period_attempt *);
/* As if `failed` had ended like its job's last attempt, and needed no retry. */
void replay_pass_at_once(struct replay *, const struct period_attempt *failed);

/* What the edits would have saved, negative if they add time. Both forget the edits. */
double replay_saving(struct replay *, const struct period_pipeline *);
/* The same for a push's wait. It is 0 for a NULL push. */
double replay_push_saving(struct replay *, const struct period_push *);
void replay_free(struct replay *);
