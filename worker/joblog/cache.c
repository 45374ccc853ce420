#include "worker/joblog/cache.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/model.h"
#include "common/text.h"

enum meaning { LOOKUP, SAVE, FOUND, MISSED, EXTRACTED, NOT_EXTRACTED, SAVED };

static const struct phrase {
	const char *text;
	enum meaning meaning;
	bool saving;
} phrases[] = {
    {"Checking cache for ", LOOKUP},
    {"Successfully extracted cache", EXTRACTED},
    {"Failed to extract cache", NOT_EXTRACTED},
    {"Downloading cache", FOUND},
    {"cache.zip is up to date", FOUND},
    {"WARNING: file does not exist", MISSED},
    {"FATAL: file does not exist", MISSED},
    {"WARNING: Cache file does not exist", MISSED},
    {"Creating cache ", SAVE, true},
    {"Created cache", SAVED, true},
    {"Failed to create cache", SAVED, true},
};

void
cache_note_runner(struct cache *cache, const char *line)
{
	const char *version = text_after(line, "Running with gitlab-runner ");
	char *rest;

	if (version == NULL)
		return;
	long major = strtol(version, &rest, 10),
	     minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
	cache->tells_local_misses = major > 16 || (major == 16 && minor >= 10);
}

static size_t
without_suffix(const char *text, size_t length, const char *suffix)
{
	size_t size = strlen(suffix);

	return length >= size && memcmp(text + length - size, suffix, size) == 0 ? length - size
										 : length;
}

static bool
begin(struct cache *cache, struct arena *arena, bool saves, const char *key, int64_t time)
{
	size_t whole = strlen(key), length = without_suffix(key, whole, "...");

	if (length == whole)
		return false;
	length = without_suffix(key, length, " (fallback)");
	cache->open = cache->n_uses < CACHE_KEYS_MAX ? &cache->uses[cache->n_uses++] : NULL;
	if (cache->open != NULL)
		*cache->open =
		    (struct cache_use){saves, text_clean(arena, key, length, MODEL_NAME_MAX),
			saves ? CACHE_UNTRIED : CACHE_UNKNOWN, time};
	return true;
}

/* An older runner reports success for a local cache whether or not it had one. */
static enum cache_result
verdict(const struct cache *cache, const struct cache_use *use, enum meaning meaning)
{
	if (meaning == SAVED)
		return CACHE_UNTRIED;
	if (meaning == NOT_EXTRACTED || use->missed)
		return CACHE_MISS;
	return use->found || cache->tells_local_misses ? CACHE_HIT : CACHE_UNKNOWN;
}

bool
cache_read(struct cache *cache, struct arena *arena, bool saving, const char *line, int64_t time)
{
	struct cache_use *use = cache->open;

	for (const struct phrase *phrase = phrases; phrase < phrases + COUNT(phrases); phrase++) {
		const char *rest = text_after(line, phrase->text);
		if (rest == NULL || phrase->saving != saving)
			continue;
		if (phrase->meaning == LOOKUP || phrase->meaning == SAVE)
			return begin(cache, arena, saving, rest, time);
		if (use == NULL || use->saves != saving)
			return true;
		use->found |= phrase->meaning == FOUND;
		use->missed |= phrase->meaning == MISSED;
		if (phrase->meaning >= EXTRACTED) {
			use->result = verdict(cache, use, phrase->meaning);
			use->end = time;
			cache->open = NULL;
		}
		return true;
	}
	return false;
}
