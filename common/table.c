/* FNV-1a. Users choose the strings, so the address of the basis serves as a secret seed. */
#include "common/table.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"

static uint64_t
hash_of(struct table_key key)
{
	static const uint64_t prime = 0x100000001b3;
	uint64_t hash = ((uintptr_t)&prime ^ key.number) * prime;

	for (size_t i = 0; i < key.n_strings; i++) {
		for (const char *c = key.strings[i]; *c != '\0'; c++)
			hash = (hash ^ (uint8_t)*c) * prime;
		hash *= prime;
	}
	return hash ^ hash >> 32;
}

static bool
same(struct table_key a, struct table_key b)
{
	if (a.number != b.number || a.n_strings != b.n_strings)
		return false;
	for (size_t i = 0; i < a.n_strings; i++)
		if (strcmp(a.strings[i], b.strings[i]) != 0)
			return false;
	return true;
}

static struct table_entry **
chain_of(const struct table *table, uint64_t hash)
{
	return &table->chains[hash & (table->n_chains - 1)];
}

void *
table_find(const struct table *table, struct table_key key)
{
	if (table->count == 0)
		return NULL;

	uint64_t hash = hash_of(key);
	struct table_entry *entry = *chain_of(table, hash);

	while (entry != NULL && (entry->hash != hash || !same(entry->key, key)))
		entry = entry->next;
	return entry;
}

static void
link_entry(struct table *table, struct table_entry *entry)
{
	entry->next = *chain_of(table, entry->hash);
	*chain_of(table, entry->hash) = entry;
}

void
table_add(struct table *table, struct table_entry *entry)
{
	if (table->count == table->n_chains) {
		struct table old = *table;

		table->n_chains = GREATER(2 * old.n_chains, 64);
		table->chains = base_calloc(table->n_chains, sizeof(struct table_entry *));
		for (size_t i = 0; i < old.n_chains; i++) {
			for (struct table_entry *moved; (moved = old.chains[i]) != NULL;) {
				old.chains[i] = moved->next;
				link_entry(table, moved);
			}
		}
		table_free(&old);
	}
	entry->hash = hash_of(entry->key);
	link_entry(table, entry);
	table->count++;
}

void
table_remove(struct table *table, const struct table_entry *entry)
{
	struct table_entry **link = chain_of(table, entry->hash);

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	table->count--;
}

void
table_free(struct table *table)
{
	free(table->chains);
	*table = (struct table){0};
}

uint64_t
table_fingerprint(struct table_key key)
{
	uint64_t hash = 0xcbf29ce484222325 ^ key.number;

	for (size_t i = 0; i < key.n_strings; i++)
		for (size_t k = 0, length = strlen(key.strings[i]); k <= length; k++)
			hash = (hash ^ (uint8_t)key.strings[i][k]) * 0x100000001b3;
	return hash ^ hash >> 29;
}
