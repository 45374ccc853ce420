/* The runner's cache, from the lines of the sections that restore and save it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/arena.h"

#define CACHE_KEYS_MAX 48 /* GitLab allows four caches, each with five fallback keys */

enum cache_result { CACHE_UNTRIED, CACHE_HIT, CACHE_MISS, CACHE_UNKNOWN };

/* Times are nanoseconds, and 0 where the log has none. */
struct cache_use {
	bool saves; /* else it is a lookup */
	char *key;
	enum cache_result result;
	int64_t start, end;
	bool found, missed; /* what the helper said before the verdict */
};

struct cache {
	bool tells_local_misses; /* from Runner 16.10 */
	struct cache_use uses[CACHE_KEYS_MAX];
	size_t n_uses;
	struct cache_use *open;
};

/* Takes the log's first line. */
void cache_note_runner(struct cache *, const char *line);
/* Takes a stripped line. True if it was understood. */
bool cache_read(struct cache *, struct arena *, bool saving, const char *line, int64_t time);
