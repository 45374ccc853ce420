#include "daemon/analyst/causes/runners/timeline.h"

#include "common/base.h"

#define UNMERGED_MAX 4096

struct timeline_slot {
	int64_t time;
	float sum, weight;
};

static void
add_to(struct lookup *slots, uint64_t key, struct timeline_slot own)
{
	struct timeline_slot *slot = lookup_record(slots, (struct table_key){key}, sizeof(*slot));

	slot->time = slot->weight == 0 ? own.time : LESSER(slot->time, own.time);
	slot->sum += own.sum;
	slot->weight += own.weight;
}

void
timeline_add(struct timeline *timeline, int64_t time, float sum, float weight)
{
	struct timeline_slot own = {time, sum, weight};

	if (timeline->singles.count <= UNMERGED_MAX)
		add_to(&timeline->singles, timeline->singles.count, own);
	add_to(&timeline->hours, (uint64_t)(time / MS_PER_HOUR), own);
}

static int
by_time(const void *a, const void *b)
{
	const struct timeline_slot *x = *(void *const *)a, *y = *(void *const *)b;

	return x->time != y->time ? ORDER(x->time, y->time) : ORDER(x->sum, y->sum);
}

void
timeline_finish(struct timeline *timeline)
{
	struct lookup *slots =
	    timeline->singles.count > UNMERGED_MAX ? &timeline->hours : &timeline->singles;

	SORT(slots->records, slots->count, by_time);
	timeline->times = ARENA_ARRAY(&slots->arena, int64_t, slots->count);
	for (uint32_t i = 0; i < slots->count; i++) {
		const struct timeline_slot *slot = slots->records[i];

		timeline->times[i] = slot->time;
		sample_add(
		    &timeline->samples, (struct sample){i, slot->sum / slot->weight, slot->weight});
	}
}

void
timeline_free(struct timeline *timeline)
{
	sample_free(&timeline->samples);
	lookup_free(&timeline->singles);
	lookup_free(&timeline->hours);
}
