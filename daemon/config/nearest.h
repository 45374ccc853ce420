/* Finds the valid word that is nearest to a mistyped one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NEAREST_WORD_MAX 64

/* Starts zeroed. */
struct nearest {
	char word[NEAREST_WORD_MAX];
	size_t distance;
};

/* Compares the first component of the dotted `path` with `typed`. True if it is the best so far. */
bool nearest_consider(struct nearest *best, const char *typed, const char *path);
