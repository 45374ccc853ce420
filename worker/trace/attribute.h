/*
 * Adds attributes to a span, already encoded. They are most of a trace, and protobuf-c spends more
 * on walking their descriptors than on all the rest. It packs them as the span's unknown fields.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "proto/otlp.pb-c.h"

void attribute_text(struct arena *, Otlp__Span *, const char *key, const char *value);
void attribute_texts(
    struct arena *, Otlp__Span *, const char *key, char *const *values, size_t count);
void attribute_integer(struct arena *, Otlp__Span *, const char *key, int64_t value);
void attribute_real(struct arena *, Otlp__Span *, const char *key, double value);
void attribute_flag(struct arena *, Otlp__Span *, const char *key, bool value);
size_t attribute_count(const Otlp__Span *);
