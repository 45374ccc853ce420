#include "daemon/analyst/causes/slower/mixed_causes.h"

#include "common/base.h"

static bool
coincide(const struct shift *a, const struct shift *b)
{
	return a->worse == b->worse && a->change->creeps == b->change->creeps &&
	    a->after < b->until && b->after < a->until;
}

/* A step has less noise than its job, so it is the better guide to when a change came. */
static bool
explains(const struct shift *step, const struct shift *shift)
{
	return coincide(step, shift) &&
	    (step->change->creeps || (step->after < shift->time && shift->time <= step->until));
}

static bool
explains_all(const struct shift_list *found, const struct track *step)
{
	for (size_t i = 0; i < found->count; i++) {
		bool is_explained = false;

		for (size_t k = 0; k < found->count; k++)
			is_explained |= found->items[k]->track == step &&
			    explains(found->items[k], found->items[i]);
		if (!is_explained)
			return false;
	}
	return true;
}

/* The rest of a job is unknown in runs that lack one of the steps that are taken out of it. */
static bool
can_be_apart(const struct track *track)
{
	return track->kind == TRACK_STEP && !track_is_gone(track);
}

/* A step that changed along with a larger one may lie within it. */
static bool
may_be_nested(const struct shift_list *found, const struct shift *shift)
{
	for (size_t i = 0; i < found->count; i++)
		if (found->items[i]->track->kind == TRACK_STEP &&
		    coincide(found->items[i], shift) &&
		    change_size(found->items[i]->change) > change_size(shift->change))
			return true;
	return false;
}

/* Returns the time from which the rest of the job is known, or 0 if no step is apart. */
static int64_t
set_apart(const struct shift_list *found)
{
	int64_t known_from = 0;

	for (size_t i = 0; i < found->count; i++) {
		struct track *track = found->items[i]->track;

		if (can_be_apart(track) && !may_be_nested(found, found->items[i])) {
			track->is_apart = true;
			known_from = GREATER(known_from, track_pipeline(track, 0, 0)->created);
		}
	}
	return known_from;
}

bool
mixed_causes_separate(struct shift_list *found)
{
	bool is_mixed = false, has_inner = false;

	for (size_t i = 0; i < found->count; i++) {
		const struct track *track = found->items[i]->track;

		is_mixed |= can_be_apart(track) && !explains_all(found, track);
		has_inner |= can_be_apart(track) && !track_is_script(track);
	}
	if (!is_mixed)
		return false;

	size_t kept = 0;

	/* The script holds the other steps, and so mixes their causes as the job does. */
	for (size_t i = 0; i < found->count; i++)
		if (!has_inner || !track_is_script(found->items[i]->track))
			found->items[kept++] = found->items[i];
	found->count = kept;

	int64_t known_from = set_apart(found);

	if (known_from == 0)
		return false;
	kept = 0;
	for (size_t i = 0; i < found->count; i++) {
		const struct shift *shift = found->items[i];

		if (shift->track->kind != TRACK_DURATION ||
		    (shift->change->creeps ? shift->end : shift->after) < known_from)
			found->items[kept++] = found->items[i];
	}
	found->count = kept;
	return true;
}
