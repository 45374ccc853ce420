#include "daemon/analyst/history/lookup.h"

void *
lookup_record(struct lookup *lookup, struct table_key key, size_t size)
{
	struct table_entry *entry = table_find(&lookup->table, key);

	if (entry == NULL) {
		char **names = ARENA_ARRAY(&lookup->arena, char *, key.n_strings);

		for (size_t i = 0; i < key.n_strings; i++)
			names[i] = arena_strdup(&lookup->arena, key.strings[i]);
		entry = arena_zero(&lookup->arena, 1, sizeof(*entry) + size);
		entry->key = (struct table_key){key.number, names, key.n_strings};
		table_add(&lookup->table, entry);
		ARENA_PUSH(&lookup->arena, lookup->records, lookup->count, entry + 1);
	}
	return entry + 1;
}

void *
lookup_find(const struct lookup *lookup, struct table_key key)
{
	struct table_entry *entry = table_find(&lookup->table, key);

	return entry != NULL ? entry + 1 : NULL;
}

char *const *
lookup_names(const void *record)
{
	return ((const struct table_entry *)record - 1)->key.strings;
}

void
lookup_free(struct lookup *lookup)
{
	table_free(&lookup->table);
	arena_free(&lookup->arena);
	*lookup = (struct lookup){0};
}
