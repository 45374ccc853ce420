#include "daemon/analyst/history/period.h"

#include <stdlib.h>
#include <string.h>

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

const char PERIOD_EMPTY[] = "";

struct name {
	struct table_entry entry;
	char *key;
	period_name follower; /* see period_intern_after() */
	char text[];
};

struct period_entry {
	struct period_entry *next;
	struct period_key key;
	int64_t record[];
};

period_name
period_intern(struct period *period, const char *text)
{
	if (text == NULL || text[0] == '\0')
		return PERIOD_EMPTY;

	struct name *name = table_find(&period->names, (struct table_key){0, (char **)&text, 1});

	if (name == NULL) {
		size_t size = strlen(text) + 1;

		name = arena_alloc(&period->arena, sizeof(*name) + size);
		*name = (struct name){{.key = {0, &name->key, 1}}, name->text};
		memcpy(name->text, text, size);
		table_add(&period->names, &name->entry);
	}
	return name->text;
}

period_name
period_intern_after(struct period *period, period_name *last, const char *text)
{
	if (text == NULL || text[0] == '\0')
		return PERIOD_EMPTY;
	if (*last == NULL)
		return *last = period_intern(period, text);

	struct name *before = (struct name *)(*last - offsetof(struct name, text));

	if (before->follower == NULL || strcmp(before->follower, text) != 0)
		before->follower = period_intern(period, text);
	return *last = before->follower;
}

static struct period_entry **
chain_of(const struct period *period, struct period_key key)
{
	uint64_t hash = ((uintptr_t)key.what ^ key.number) * GOLDEN;

	hash = (hash ^ hash >> 32 ^ (uintptr_t)key.first) * GOLDEN;
	hash = (hash ^ hash >> 32 ^ (uintptr_t)key.second) * GOLDEN;
	return &period->chains[(hash >> 32) & (period->n_chains - 1)];
}

static void
link_entry(struct period *period, struct period_entry *entry)
{
	struct period_entry **chain = chain_of(period, entry->key);

	entry->next = *chain;
	*chain = entry;
}

static void
add_chains(struct period *period)
{
	struct period_entry **old = period->chains;
	size_t n_old = period->n_chains;

	period->n_chains = GREATER(4 * n_old, 1024);
	period->chains = base_calloc(period->n_chains, sizeof(struct period_entry *));
	for (size_t i = 0; i < n_old; i++) {
		for (struct period_entry *moved; (moved = old[i]) != NULL;) {
			old[i] = moved->next;
			link_entry(period, moved);
		}
	}
	free(old);
}

void *
period_find(const struct period *period, struct period_key key)
{
	struct period_entry *entry = period->n_chains > 0 ? *chain_of(period, key) : NULL;

	while (entry != NULL &&
	    (entry->key.first != key.first || entry->key.second != key.second ||
		entry->key.what != key.what || entry->key.number != key.number))
		entry = entry->next;
	return entry != NULL ? entry->record : NULL;
}

void *
period_record(struct period *period, struct period_key key, size_t size)
{
	void *record = period_find(period, key);

	if (record != NULL)
		return record;
	if (period->n_entries++ == period->n_chains)
		add_chains(period);

	struct period_entry *entry = arena_zero(&period->arena, 1, sizeof(*entry) + size);

	entry->key = key;
	link_entry(period, entry);
	return entry->record;
}

void **
period_slot(struct period *period, struct period_key key)
{
	return period_record(period, key, sizeof(void *));
}

RunOrigin
period_origin(RunOrigin stored, const char *branch)
{
	if (stored != RUN_ORIGIN__UNTOLD)
		return stored;
	return strcmp(branch, "merge_request") == 0 ? RUN_ORIGIN__MERGE_REQUEST
						    : RUN_ORIGIN__BRANCH;
}

char *
period_label(struct arena *arena, period_name place, const char *name)
{
	return place[0] != '\0' ? arena_printf(arena, "%s > %s", place, name)
				: arena_strdup(arena, name);
}

void
period_free(struct period *period)
{
	table_free(&period->names);
	free(period->chains);
	arena_free(&period->arena);
	period->chains = NULL;
	period->n_chains = period->n_entries = 0;
}
