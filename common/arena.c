#include "common/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under the address sanitizer each allocation gets its own block, so overruns are caught. */
#ifdef SANITIZED
#define BLOCK_SIZE 0
#define ALIGN 1
#else
#define BLOCK_SIZE (32 * KIB)
#define ALIGN alignof(int64_t)
#endif

/* An empty submessage takes two bytes on the wire and some hundreds in memory. */
#define UNPACK_BUDGET(size) (MIB + 16 * (size))

struct arena_block {
	struct arena_block *next;
	alignas(max_align_t) char data[];
};

struct budget {
	struct arena *arena;
	size_t left;
};

void *
arena_alloc(struct arena *arena, size_t size)
{
	size = (GREATER(size, 1) + ALIGN - 1) & ~(size_t)(ALIGN - 1);
	arena->used += size;
	if (size > arena->left) {
		bool own_block = size > BLOCK_SIZE / 4;
		struct arena_block *block =
		    base_realloc(NULL, sizeof(*block) + (own_block ? size : BLOCK_SIZE));

		block->next = arena->blocks;
		arena->blocks = block;
		if (own_block)
			return block->data;
		arena->next = block->data;
		arena->left = BLOCK_SIZE;
	}
	arena->left -= size;
	arena->next += size;
	return arena->next - size;
}

void *
arena_zero(struct arena *arena, size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		base_die("allocation overflows");
	return memset(arena_alloc(arena, total), 0, total);
}

void *
arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size > 0 ? memcpy(copy, data, size) : copy;
}

char *
arena_strndup(struct arena *arena, const char *text, size_t length)
{
	char *copy = memcpy(arena_alloc(arena, length + 1), text, length);

	copy[length] = '\0';
	return copy;
}

char *
arena_strdup(struct arena *arena, const char *text)
{
	return arena_strndup(arena, text, strlen(text));
}

char *
arena_printf(struct arena *arena, const char *format, ...)
{
	char small[256];
	va_list args;

	va_start(args, format);
	size_t length = (size_t)vsnprintf(small, sizeof(small), format, args);
	va_end(args);
	if (length < sizeof(small))
		return arena_strndup(arena, small, length);

	char *text = arena_alloc(arena, length + 1);
	va_start(args, format);
	vsnprintf(text, length + 1, format, args);
	va_end(args);
	return text;
}

void
arena_free(struct arena *arena)
{
	while (arena->blocks != NULL) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){0};
}

void *
arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
	/* The capacity is implied: eight, then each power of two. */
	if (count == 0)
		return arena_alloc(arena, 8 * size);
	if (count < 8 || (count & (count - 1)) != 0)
		return items;
	return memcpy(arena_alloc(arena, 2 * count * size), items, count * size);
}

void *
arena_message(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
	void *message = arena_alloc(arena, type->sizeof_message);

	protobuf_c_message_init(type, message);
	return message;
}

static void *
budget_alloc(void *context, size_t size)
{
	struct budget *budget = context;

	if (size > budget->left)
		return NULL;
	budget->left -= size;
	return arena_alloc(budget->arena, size);
}

static void
budget_free(void *context, void *memory)
{
}

void *
arena_unpack(
    struct arena *arena, const ProtobufCMessageDescriptor *type, const void *data, size_t size)
{
	struct budget budget = {arena, UNPACK_BUDGET(size)};
	ProtobufCAllocator allocator = {budget_alloc, budget_free, &budget};

	return protobuf_c_message_unpack(type, &allocator, size, data);
}

ProtobufCBinaryData
arena_pack(struct arena *arena, const void *message)
{
	uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message));

	return (ProtobufCBinaryData){protobuf_c_message_pack(message, data), data};
}

void *
arena_clone(struct arena *arena, const void *message)
{
	ProtobufCBinaryData packed = arena_pack(arena, message);

	return arena_unpack(
	    arena, ((const ProtobufCMessage *)message)->descriptor, packed.data, packed.len);
}

bool
arena_same(struct arena *arena, const void *one, const void *other)
{
	ProtobufCBinaryData a = arena_pack(arena, one), b = arena_pack(arena, other);

	return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}
