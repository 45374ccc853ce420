#include "common/lineage.h"

#include "common/base.h"
#include "common/text.h"

#define LOOK_BACK 512 /* two rounds of GitHub's largest matrix */

uint32_t
lineage_mark(const char *id)
{
	uint32_t mark = text_digest(id) >> 1;

	return GREATER(mark, 1);
}

static bool
names_origin(const struct lineage *own)
{
	return own->repeats != 0 && own->round == 0;
}

static bool
may_repeat(const struct lineage *own, const struct lineage *other)
{
	return other->next == LINEAGE_NONE &&
	    (names_origin(own) ? other->mark == own->repeats
			       : own->round == 0 || other->round < own->round);
}

/* Links an attempt to the one it retries: the latest that did not pass, or else the latest. */
static void
link_one(struct lineage *all, size_t at)
{
	struct lineage *own = &all[at];

	if (own->round == 1 || (names_origin(own) && own->repeats == own->mark))
		return;
	for (size_t i = at; i-- > at - LESSER(at, LOOK_BACK);) {
		if (!may_repeat(own, &all[i]))
			continue;
		if (own->previous == LINEAGE_NONE || !all[i].passed)
			own->previous = (uint32_t)i;
		if (!all[i].passed)
			break;
	}
	if (own->previous != LINEAGE_NONE)
		all[own->previous].next = (uint32_t)at;
}

void
lineage_link(struct lineage *all, size_t count)
{
	for (size_t i = 0; i < count; i++)
		all[i].previous = all[i].next = LINEAGE_NONE;
	for (size_t i = 0; i < count; i++)
		if (names_origin(&all[i]))
			link_one(all, i);
	/*
	 * A round's failed attempts are linked first, so that a job that fails again is not taken
	 * for a flake.
	 */
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && all[first].round != 0 && all[end].round == all[first].round)
			end++;
		for (int passed = 0; passed < 2; passed++)
			for (size_t i = first; i < end; i++)
				if (!names_origin(&all[i]) && all[i].passed == (passed != 0))
					link_one(all, i);
	}
}
