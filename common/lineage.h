/* Works out which attempt retries which, among a pipeline's attempts of the same name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LINEAGE_NONE UINT32_MAX

struct lineage {
	uint32_t mark; /* of its own id */
	uint32_t repeats, round; /* as an Attempt's */
	bool passed;
	uint32_t previous, next; /* the result: indexes, or LINEAGE_NONE */
};

/*
 * A hash of an id, to distinguish jobs of the same name: 31 bits, and never 0. It is stored: never
 * change it.
 */
uint32_t lineage_mark(const char *id);

/* They must be in order, oldest first. */
void lineage_link(struct lineage *, size_t count);
