/* Spans are encoded as they are described: protobuf-c would cost more than everything else. */
#include "worker/trace/otlp.h"

#include <string.h>

#include "common/arena.h"
#include "proto/model.pb-c.h"
#include "worker/trace/field.h"

#define SCHEMA_URL "https://opentelemetry.io/schemas/1.44.0"
#define SCOPE "pipetrace"
#define CHUNK_SIZE (8 * KIB)
#define AFTER_EVENTS 128 /* bytes kept free, as is one attribute, to count those left out */
#define LITERAL(text) (text), sizeof(text) - 1

/* Field numbers, as in proto/otlp.proto. A group is a ResourceSpans or a ScopeSpans. */
enum { REQUEST_GROUP = 1, GROUP_OWNER = 1, GROUP_MEMBER, GROUP_SCHEMA };
enum { RESOURCE_ATTRIBUTE = 1, SCOPE_NAME = 1, SCOPE_VERSION };
enum { SPAN_TRACE = 1, SPAN_ID, SPAN_STATE, SPAN_PARENT, SPAN_NAME, SPAN_KIND, SPAN_START };
enum { SPAN_END = 8, SPAN_ATTRIBUTE, SPAN_EVENT = 11, SPAN_DROPPED_EVENTS, SPAN_LINK };
enum { SPAN_STATUS = 15, EVENT_TIME = 1, EVENT_NAME, EVENT_ATTRIBUTE };
enum { LINK_TRACE = 1, LINK_SPAN, LINK_ATTRIBUTE = 4, STATUS_MESSAGE = 2, STATUS_CODE };
enum { PAIR_KEY = 1, PAIR_VALUE, ARRAY_VALUE = 1 };
enum { VALUE_STRING = 1, VALUE_BOOL, VALUE_INT, VALUE_DOUBLE, VALUE_ARRAY };

/* Field 16, a fixed32 of flags, with the value 1. */
static const uint8_t sampled[] = {0x85, 0x01, 1, 0, 0, 0};

void
otlp_begin(struct otlp *otlp, struct arena *arena, const char *trace_state)
{
	*otlp = (struct otlp){arena, trace_state, OTLP__RESOURCE__INIT};
}

/* The end of the newest span, with room for `size` bytes. After writing them, call written(). */
static uint8_t *
reserve(struct otlp *otlp, size_t size)
{
	struct otlp_span *span = otlp->newest;

	if ((size_t)(otlp->end - span->data) < span->size + size) {
		size_t room = GREATER(2 * (span->size + size), CHUNK_SIZE);

		span->data = memcpy(arena_alloc(otlp->arena, room), span->data, span->size);
		otlp->end = span->data + room;
	}
	return span->data + span->size;
}

static void
written(struct otlp *otlp, const uint8_t *end)
{
	otlp->newest->size = (size_t)(end - otlp->newest->data);
}

static size_t
pair_size(size_t key_length, size_t value_size)
{
	return field_size(key_length) + field_size(value_size);
}

/* A KeyValue, whose value of exactly `size` bytes must follow. */
static uint8_t *
open_pair(uint8_t *at, int number, const char *key, size_t key_length, size_t size)
{
	at = field_open(at, number, pair_size(key_length, size));
	return field_open(field_bytes(at, PAIR_KEY, key, key_length), PAIR_VALUE, size);
}

static size_t
text_pair_size(const char *key, const char *text)
{
	return field_size(pair_size(strlen(key), field_size(strlen(text))));
}

static uint8_t *
put_text_pair(uint8_t *at, int number, const char *key, const char *text)
{
	size_t length = strlen(text);

	at = open_pair(at, number, key, strlen(key), field_size(length));
	return field_bytes(at, VALUE_STRING, text, length);
}

static uint8_t *
open_attribute(struct otlp *otlp, const char *key, size_t size)
{
	size_t length = strlen(key);

	otlp->newest->n_attributes++;
	return open_pair(reserve(otlp, field_size(pair_size(length, size))),
	    otlp->in_event ? EVENT_ATTRIBUTE : SPAN_ATTRIBUTE, key, length, size);
}

Otlp__KeyValue *
otlp_pair(struct arena *arena, const char *key, const char *text)
{
	struct {
		Otlp__KeyValue pair;
		Otlp__AnyValue value;
	} *attribute = arena_alloc(arena, sizeof(*attribute));

	attribute->pair = (Otlp__KeyValue)OTLP__KEY_VALUE__INIT;
	attribute->pair.key = (char *)key;
	attribute->pair.value = &attribute->value;
	attribute->value = (Otlp__AnyValue)OTLP__ANY_VALUE__INIT;
	attribute->value.value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
	attribute->value.string_value = (char *)text;
	return &attribute->pair;
}

void
otlp_text(struct otlp *otlp, const char *key, const char *value)
{
	size_t length = strlen(value);

	if (length > 0 && otlp->newest != NULL)
		written(otlp,
		    field_bytes(open_attribute(otlp, key, field_size(length)), VALUE_STRING, value,
			length));
	else if (length > 0)
		ARENA_PUSH(otlp->arena, otlp->resource.attributes, otlp->resource.n_attributes,
		    otlp_pair(otlp->arena, key, value));
}

void
otlp_texts(struct otlp *otlp, const char *key, char *const *values, size_t count)
{
	size_t size = 0;

	if (count == 0)
		return;
	for (size_t i = 0; i < count; i++)
		size += field_size(field_size(strlen(values[i])));

	uint8_t *at = field_open(open_attribute(otlp, key, field_size(size)), VALUE_ARRAY, size);

	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(values[i]);

		at = field_open(at, ARRAY_VALUE, field_size(length));
		at = field_bytes(at, VALUE_STRING, values[i], length);
	}
	written(otlp, at);
}

void
otlp_integer(struct otlp *otlp, const char *key, int64_t value)
{
	uint8_t *at = open_attribute(otlp, key, 1 + field_varint_size((uint64_t)value));

	written(otlp, field_integer(at, VALUE_INT, (uint64_t)value));
}

void
otlp_seconds(struct otlp *otlp, const char *key, int64_t ns)
{
	double seconds = (double)ns / 1e9;
	uint64_t bits;

	memcpy(&bits, &seconds, sizeof(bits));
	written(
	    otlp, field_fixed64(open_attribute(otlp, key, 1 + sizeof(bits)), VALUE_DOUBLE, bits));
}

void
otlp_flag(struct otlp *otlp, const char *key, bool value)
{
	written(otlp, field_integer(open_attribute(otlp, key, 2), VALUE_BOOL, value));
}

void
otlp_override_resource(struct otlp *otlp, Pair *const *attributes, size_t count)
{
	Otlp__Resource *resource = &otlp->resource;

	for (size_t i = 0; i < count; i++) {
		for (size_t k = 0; k < resource->n_attributes; k++)
			if (strcmp(resource->attributes[k]->key, attributes[i]->key) == 0)
				resource->attributes[k] =
				    resource->attributes[--resource->n_attributes];
		otlp_text(otlp, attributes[i]->key, attributes[i]->value);
	}
}

void
otlp_span(struct otlp *otlp, const char *level, struct otlp_place place, const char *name,
    int64_t start, int64_t end)
{
	struct otlp_span *span = arena_alloc(otlp->arena, sizeof(*span));

	*span =
	    (struct otlp_span){place, name[0] != '\0' ? name : level, start, GREATER(start, end)};
	if (otlp->newest != NULL)
		span->data = otlp->newest->data + otlp->newest->size;
	else
		span->data = otlp->end = arena_alloc(otlp->arena, 0);
	otlp->newest = span;
	ARENA_PUSH(otlp->arena, otlp->spans, otlp->n_spans, span);

	size_t state_length = strlen(otlp->trace_state), name_length = strlen(span->name);
	uint8_t *at = reserve(otlp,
	    field_size(place.trace.len) + field_size(place.span.len) + field_size(state_length) +
		field_size(place.parent.len) + field_size(name_length) +
		(size_t)3 * FIELD_NUMBER_MAX + sizeof(sampled));

	at = field_bytes(at, SPAN_TRACE, place.trace.data, place.trace.len);
	at = field_bytes(at, SPAN_ID, place.span.data, place.span.len);
	if (state_length > 0)
		at = field_bytes(at, SPAN_STATE, otlp->trace_state, state_length);
	if (place.parent.len > 0)
		at = field_bytes(at, SPAN_PARENT, place.parent.data, place.parent.len);
	at = field_bytes(at, SPAN_NAME, span->name, name_length);
	at = field_integer(
	    at, SPAN_KIND, place.serves ? OTLP__SPAN__KIND__SERVER : OTLP__SPAN__KIND__INTERNAL);
	at = field_fixed64(at, SPAN_START, (uint64_t)span->start);
	at = field_fixed64(at, SPAN_END, (uint64_t)span->end);
	written(otlp, (uint8_t *)memcpy(at, sampled, sizeof(sampled)) + sizeof(sampled));
	otlp_text(otlp, "pipetrace.level", level);
}

void
otlp_link(struct otlp *otlp, const char *relation, ids_bytes trace, ids_bytes span)
{
	static const char key[] = "pipetrace.link";
	size_t size = field_size(trace.len) + field_size(span.len) + text_pair_size(key, relation);
	uint8_t *at = field_open(reserve(otlp, field_size(size)), SPAN_LINK, size);

	at = field_bytes(at, LINK_TRACE, trace.data, trace.len);
	at = field_bytes(at, LINK_SPAN, span.data, span.len);
	written(otlp, put_text_pair(at, LINK_ATTRIBUTE, key, relation));
	otlp->newest->n_attributes++;
}

void
otlp_error(struct otlp *otlp, const char *type)
{
	size_t length = strlen(type), size = (length > 0 ? field_size(length) : 0) + 2;
	uint8_t *at = field_open(reserve(otlp, field_size(size)), SPAN_STATUS, size);

	if (length > 0)
		at = field_bytes(at, STATUS_MESSAGE, type, length);
	written(otlp, field_integer(at, STATUS_CODE, OTLP__STATUS__CODE__ERROR));
	otlp_text(otlp, "error.type", length > 0 ? type : "_OTHER");
}

static size_t
scope_size(void)
{
	return field_size(strlen(SCOPE)) + field_size(strlen(VERSION));
}

static size_t
group_size(size_t owner, size_t members)
{
	return field_size(owner) + members + field_size(strlen(SCHEMA_URL));
}

/* Of the ResourceSpans around a resource and spans of these sizes. */
static size_t
outer_size(size_t resource, size_t spans)
{
	return group_size(resource, field_size(group_size(scope_size(), spans)));
}

static ProtobufCBinaryData
make_request(const struct otlp *otlp, size_t resource_size, struct otlp_span *const *spans,
    size_t count, size_t spans_size)
{
	size_t size = outer_size(resource_size, spans_size);
	uint8_t *data = arena_alloc(otlp->arena, field_size(size)), *at;

	at = field_open(field_open(data, REQUEST_GROUP, size), GROUP_OWNER, resource_size);
	for (size_t i = 0; i < otlp->resource.n_attributes; i++) {
		const Otlp__KeyValue *pair = otlp->resource.attributes[i];

		at = put_text_pair(at, RESOURCE_ATTRIBUTE, pair->key, pair->value->string_value);
	}
	at = field_open(at, GROUP_MEMBER, group_size(scope_size(), spans_size));
	at = field_open(at, GROUP_OWNER, scope_size());
	at = field_bytes(at, SCOPE_NAME, LITERAL(SCOPE));
	at = field_bytes(at, SCOPE_VERSION, LITERAL(VERSION));
	for (size_t i = 0; i < count; i++)
		at = field_bytes(at, GROUP_MEMBER, spans[i]->data, spans[i]->size);
	at = field_bytes(at, GROUP_SCHEMA, LITERAL(SCHEMA_URL)); /* of the inner group */
	at = field_bytes(at, GROUP_SCHEMA, LITERAL(SCHEMA_URL));
	return (ProtobufCBinaryData){(size_t)(at - data), data};
}

static size_t
size_of_resource(const struct otlp *otlp)
{
	size_t size = 0;

	for (size_t i = 0; i < otlp->resource.n_attributes; i++) {
		const Otlp__KeyValue *pair = otlp->resource.attributes[i];

		size += text_pair_size(pair->key, pair->value->string_value);
	}
	return size;
}

static bool
fits(const Receiver *receiver, size_t attributes, size_t resource_size, size_t spans_size)
{
	return attributes <= (size_t)receiver->max_attributes &&
	    field_size(outer_size(resource_size, spans_size)) <= (size_t)receiver->max_request_size;
}

struct otlp_event
otlp_event_begin(struct otlp *otlp, const char *name, int64_t time)
{
	struct otlp_event event = {otlp->newest->size, otlp->newest->n_attributes};
	uint8_t *at = reserve(otlp, FIELD_NUMBER_MAX + field_size(strlen(name)));

	at = field_fixed64(at, EVENT_TIME, (uint64_t)time);
	written(otlp, field_bytes(at, EVENT_NAME, name, strlen(name)));
	otlp->in_event = true;
	return event;
}

/* Only now is its length known, so the event moves up to make room for that. */
bool
otlp_event_end(struct otlp *otlp, struct otlp_event event, const Receiver *receiver)
{
	struct otlp_span *span = otlp->newest;
	size_t length = span->size - event.size, header = field_size(length) - length;
	uint8_t *start = reserve(otlp, header) - length;

	otlp->in_event = false;
	memmove(start + header, start, length);
	written(otlp, field_open(start, SPAN_EVENT, length) + length);
	if (!receiver->sends_spans ||
	    fits(receiver, otlp->resource.n_attributes + span->n_attributes + 1,
		size_of_resource(otlp), field_size(span->size + AFTER_EVENTS)))
		return true;
	span->size = event.size;
	span->n_attributes = event.n_attributes;
	return false;
}

void
otlp_events_dropped(struct otlp *otlp, uint32_t count)
{
	written(otlp, field_integer(reserve(otlp, FIELD_NUMBER_MAX), SPAN_DROPPED_EVENTS, count));
}

void
otlp_pack(const struct otlp *otlp, const Receiver *receiver, Record ***records, size_t *n_records)
{
	size_t resource_size = size_of_resource(otlp);

	for (size_t first = 0, count; first < otlp->n_spans; first += count) {
		size_t attributes = otlp->resource.n_attributes, size = 0;

		for (count = 0; first + count < otlp->n_spans; count++) {
			const struct otlp_span *span = otlp->spans[first + count];
			size_t grown = size + field_size(span->size);

			attributes += span->n_attributes;
			if (count > 0 && !fits(receiver, attributes, resource_size, grown))
				break;
			size = grown;
		}
		Record *record = arena_message(otlp->arena, &record__descriptor);
		record->spans = (uint32_t)count;
		record->body = make_request(otlp, resource_size, otlp->spans + first, count, size);
		ARENA_PUSH(otlp->arena, *records, *n_records, record);
	}
}
