#include "daemon/analyst/causes/runners/timeline.h"

#include <stdlib.h>

#include "common/base.h"

#define UNMERGED_MAX 4096
#define SLOTS_MAX 65536 /* seven years of hours; a wild date widens the slots */

struct timeline_slot {
	int64_t time;
	float sum, weight;
};

void
timeline_begin(struct timeline *timeline, size_t count, int64_t first, int64_t last)
{
	timeline_free(timeline);
	if (count > UNMERGED_MAX) {
		timeline->first = first - first % MS_PER_HOUR - MS_PER_HOUR;
		timeline->width = MS_PER_HOUR * (1 + (last - first) / MS_PER_HOUR / SLOTS_MAX);
		count = timeline->n_slots =
		    (size_t)((last - timeline->first) / timeline->width) + 1;
	}
	timeline->slots = base_calloc(count + 1, sizeof(*timeline->slots));
}

void
timeline_add(struct timeline *timeline, int64_t time, float sum, float weight)
{
	struct timeline_slot *slot = timeline->width == 0
	    ? &timeline->slots[timeline->n_slots++]
	    : &timeline->slots[(time - timeline->first) / timeline->width];

	slot->time = slot->weight == 0 ? time : LESSER(slot->time, time);
	slot->sum += sum;
	slot->weight += weight;
}

static int
by_time(const void *a, const void *b)
{
	const struct timeline_slot *x = a, *y = b;

	return x->time != y->time ? ORDER(x->time, y->time) : ORDER(x->sum, y->sum);
}

void
timeline_finish(struct timeline *timeline)
{
	if (timeline->width == 0)
		SORT(timeline->slots, timeline->n_slots, by_time);
	timeline->times = base_calloc(timeline->n_slots + 1, sizeof(int64_t));
	for (size_t i = 0; i < timeline->n_slots; i++) {
		const struct timeline_slot *slot = &timeline->slots[i];
		uint32_t at = (uint32_t)timeline->samples.count;

		if (slot->weight == 0)
			continue;
		timeline->times[at] = slot->time;
		sample_add(&timeline->samples,
		    (struct sample){at, slot->sum / slot->weight, slot->weight});
	}
}

void
timeline_free(struct timeline *timeline)
{
	sample_free(&timeline->samples);
	free(timeline->times);
	free(timeline->slots);
	*timeline = (struct timeline){0};
}
