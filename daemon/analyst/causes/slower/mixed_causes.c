#include "daemon/analyst/causes/slower/mixed_causes.h"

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

/* A step that changed along with a larger one may lie within it. */
static bool
may_be_nested(const struct shift_list *found, const struct track *step)
{
	for (size_t i = 0; i < found->count; i++)
		for (size_t k = 0; k < found->count && found->items[i]->track == step; k++) {
			const struct shift *own = found->items[i], *other = found->items[k];

			if (other->track->kind == TRACK_STEP && !track_is_script(other->track) &&
			    coincide(own, other) &&
			    change_size(other->change) > change_size(own->change))
				return true;
		}
	return false;
}

/* Work that went elsewhere in the job, as under a new name, would look like a change in the rest.
 */
static bool
can_be_subtracted(const struct shift_list *found, const struct track *track)
{
	return track->kind == TRACK_STEP && !track_is_gone(track) && !track->was_reshaped &&
	    !may_be_nested(found, track);
}

bool
mixed_causes_separate(struct shift_list *found)
{
	bool is_mixed = false, has_inner = false;
	size_t kept = 0;

	for (size_t i = 0; i < found->count; i++) {
		const struct track *track = found->items[i]->track;

		if (can_be_subtracted(found, track)) {
			is_mixed |= !explains_all(found, track);
			has_inner |= !track_is_script(track);
		}
	}
	if (!is_mixed)
		return false;
	for (size_t i = 0; i < found->count; i++) {
		struct track *track = found->items[i]->track;

		if (can_be_subtracted(found, track) && !(has_inner && track_is_script(track)))
			track_subtract(track);
	}
	/* The script holds the other steps, and so mixes their causes as the job does. */
	for (size_t i = 0; i < found->count; i++) {
		const struct track *track = found->items[i]->track;

		if (track->kind != TRACK_DURATION && !(has_inner && track_is_script(track)))
			found->items[kept++] = found->items[i];
	}
	found->count = kept;
	return true;
}
