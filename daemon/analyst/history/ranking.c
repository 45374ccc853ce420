#include "daemon/analyst/history/ranking.h"

#include "common/base.h"

#define INSERTED_MAX 128 /* insertion saves qsort()'s overhead, but its time is quadratic */

static int
by_time(const void *a, const void *b)
{
	const struct ranking *x = a, *y = b;

	return x->time != y->time ? ORDER(x->time, y->time) : ORDER(x->index, y->index);
}

void
ranking_sort(struct ranking *items, size_t count)
{
	if (count > INSERTED_MAX) {
		SORT(items, count, by_time);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		struct ranking item = items[i];
		size_t place = i;

		for (; place > 0 && items[place - 1].time > item.time; place--)
			items[place] = items[place - 1];
		items[place] = item;
	}
}
