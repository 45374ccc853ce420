#include "daemon/analyst/causes/slower/slower.h"

#include "daemon/analyst/causes/slower/added_time.h"
#include "daemon/analyst/causes/slower/event.h"
#include "daemon/analyst/causes/slower/mixed_causes.h"
#include "daemon/analyst/causes/slower/sentences.h"
#include "daemon/analyst/causes/slower/shift.h"
#include "daemon/analyst/causes/slower/track.h"

static bool
is_revert(const struct shift_event *event)
{
	for (size_t i = 0; i < event->n_shifts; i++)
		if (event->shifts[i]->reverts)
			return true;
	return false;
}

/* A job whose duration mixes several causes gets a track for the rest of it, at the front. */
static void
find_in_job(struct shift_list *shifts, struct track **tracks, double weights)
{
	struct shift_list found = {shifts->arena};

	for (struct track *track = *tracks; track != NULL; track = track->next)
		shift_find(&found, track, weights);
	if (mixed_causes_separate(&found)) {
		*tracks = track_rest(found.arena, *tracks);
		shift_find(&found, *tracks, weights);
	}
	for (size_t i = 0; i < found.count; i++)
		ARENA_PUSH(shifts->arena, shifts->items, shifts->count, found.items[i]);
}

/* One commit may slow jobs in several of a project's workflows. */
void
slower_find(struct search *search)
{
	const struct period *period = search->period;
	struct arena arena = {0};
	struct track **tracks = ARENA_ARRAY(&arena, struct track *, period->n_jobs);
	struct shift_list shifts = {&arena};
	struct shift_event *events = NULL;

	for (size_t i = 0; i < period->n_jobs; i++)
		tracks[i] = track_gather(&arena, period, period->jobs[i]);

	double weights = shift_weights(tracks, period->n_jobs);

	for (size_t i = 0; i < period->n_jobs; i++)
		find_in_job(&shifts, &tracks[i], weights);

	size_t count = event_gather(&arena, &events, shifts.items, shifts.count, tracks);

	for (size_t i = 0; i < count; i++) {
		const struct shift *chief = added_time_charge(search, &events[i]);
		Charges *charges = cost_settle(search);

		/* A slowdown that was undone is one finding, which has ended. */
		if (charges != NULL && (chief->worse || !is_revert(&events[i])))
			sentences_write(search, &events[i], chief, charges);
	}
	arena_free(&arena);
}
