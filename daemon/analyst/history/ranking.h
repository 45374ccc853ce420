/* Sorts the attempts of one pipeline by a time. They are few, and often nearly in order. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ranking {
	double time;
	uint32_t index;
};

/* The indexes must ascend, and among equal times they still do afterwards. */
void ranking_sort(struct ranking *, size_t count);
