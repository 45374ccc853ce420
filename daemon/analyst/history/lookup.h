/* Records that are found by a number and some names. */
#pragma once

#include "common/arena.h"
#include "common/table.h"

/* Zeroed, it is empty. */
struct lookup {
	struct arena arena;
	struct table table;
	void **records; /* in the order in which they were made; the owner may sort them */
	size_t count;
};

#define LOOKUP_KEY(number, ...) \
	((struct table_key){(uint64_t)(number), (char *const *)(const char *[]){__VA_ARGS__}, \
	    sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})

/* The record under a key, zeroed if it is new. */
void *lookup_record(struct lookup *, struct table_key, size_t size);
/* NULL if there is none. */
void *lookup_find(const struct lookup *, struct table_key);
/* The lookup's own copies of the names in a record's key. */
char *const *lookup_names(const void *record);
void lookup_free(struct lookup *);
