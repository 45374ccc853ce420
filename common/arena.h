/* Many allocations with one owner, freed together. A zeroed arena is ready to use. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stddef.h>

#include "common/base.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
	size_t used;
};

/* Uninitialized memory; exits when there is none. */
void *arena_alloc(struct arena *, size_t size) __attribute__((returns_nonnull));
void *arena_zero(struct arena *, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *, const void *data, size_t size);
char *arena_strndup(struct arena *, const char *text, size_t length);
char *arena_strdup(struct arena *, const char *text);
char *arena_printf(struct arena *, const char *format, ...) PRINTF(2, 3);
void arena_free(struct arena *);

/* Returns an array with room for one more item. `items` is NULL, or came from this function. */
void *arena_grow(struct arena *, void *items, size_t count, size_t size);

#define ARENA_PUSH(arena, items, count, item) \
	do { \
		(items) = arena_grow((arena), (items), (count), sizeof(__typeof__(*(items)))); \
		(items)[(count)] = (item); \
		(count)++; \
	} while (0)

#define ARENA_ARRAY(arena, type, count) ((type *)arena_zero((arena), (count), sizeof(type)))

/* Protobuf messages. Unpacking returns NULL if the bytes are invalid or need too much memory. */
void *arena_message(struct arena *, const ProtobufCMessageDescriptor *);
void *arena_unpack(struct arena *, const ProtobufCMessageDescriptor *, const void *, size_t);
ProtobufCBinaryData arena_pack(struct arena *, const void *message);

/* Whether two messages pack to the same bytes. */
bool arena_same(struct arena *, const void *one, const void *other);
/* A deep copy of a message. */
void *arena_clone(struct arena *, const void *message);
