#include "worker/trace/attribute.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/arena.h"

/* Field numbers, as in proto/otlp.proto. Each tag is one byte. */
enum { SPAN_ATTRIBUTES = 9, PAIR_KEY = 1, PAIR_VALUE = 2, ARRAY_VALUES = 1 };
enum { VALUE_STRING = 1, VALUE_BOOL, VALUE_INT, VALUE_DOUBLE, VALUE_ARRAY };

#define TAG(number, type) ((uint8_t)((number) << 3 | PROTOBUF_C_WIRE_TYPE_##type))

static size_t
varint_size(uint64_t value)
{
	size_t size = 1;

	while ((value >>= 7) != 0)
		size++;
	return size;
}

static size_t
field_size(size_t length)
{
	return 1 + varint_size(length) + length;
}

static uint8_t *
put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static uint8_t *
open_field(uint8_t *at, int number, size_t length)
{
	*at = TAG(number, LENGTH_PREFIXED);
	return put_varint(at + 1, length);
}

static uint8_t *
put_field(uint8_t *at, int number, const void *bytes, size_t length)
{
	return (uint8_t *)memcpy(open_field(at, number, length), bytes, length) + length;
}

/* Returns the place for a value of exactly `size` bytes. */
static uint8_t *
add(struct arena *arena, Otlp__Span *span, const char *key, size_t size)
{
	size_t key_length = strlen(key), pair_size = field_size(key_length) + field_size(size);
	ProtobufCMessageUnknownField field = {SPAN_ATTRIBUTES, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
	    varint_size(pair_size) + pair_size};

	field.data = arena_alloc(arena, field.len);
	ARENA_PUSH(arena, span->base.unknown_fields, span->base.n_unknown_fields, field);
	return open_field(put_field(put_varint(field.data, pair_size), PAIR_KEY, key, key_length),
	    PAIR_VALUE, size);
}

void
attribute_text(struct arena *arena, Otlp__Span *span, const char *key, const char *value)
{
	size_t length = strlen(value);

	put_field(add(arena, span, key, field_size(length)), VALUE_STRING, value, length);
}

void
attribute_texts(
    struct arena *arena, Otlp__Span *span, const char *key, char *const *values, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += field_size(field_size(strlen(values[i])));

	uint8_t *at = open_field(add(arena, span, key, field_size(size)), VALUE_ARRAY, size);

	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(values[i]);

		at = put_field(open_field(at, ARRAY_VALUES, field_size(length)), VALUE_STRING,
		    values[i], length);
	}
}

static void
add_varint(struct arena *arena, Otlp__Span *span, const char *key, int number, uint64_t value)
{
	uint8_t *at = add(arena, span, key, 1 + varint_size(value));

	*at = TAG(number, VARINT);
	put_varint(at + 1, value);
}

void
attribute_integer(struct arena *arena, Otlp__Span *span, const char *key, int64_t value)
{
	add_varint(arena, span, key, VALUE_INT, (uint64_t)value);
}

void
attribute_flag(struct arena *arena, Otlp__Span *span, const char *key, bool value)
{
	add_varint(arena, span, key, VALUE_BOOL, value);
}

void
attribute_real(struct arena *arena, Otlp__Span *span, const char *key, double value)
{
	uint8_t *at = add(arena, span, key, 1 + sizeof(value));
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	*at++ = TAG(VALUE_DOUBLE, 64BIT);
	for (size_t i = 0; i < sizeof(bits); i++)
		at[i] = (uint8_t)(bits >> 8 * i);
}

size_t
attribute_count(const Otlp__Span *span)
{
	return span->base.n_unknown_fields;
}
