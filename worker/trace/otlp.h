/*
 * Builds OTLP spans for one resource, and packs them into spool records. Strings must stay valid.
 */
#pragma once

#include "proto/model.pb-c.h"
#include "proto/otlp.pb-c.h"
#include "proto/wire.pb-c.h"
#include "worker/trace/ids.h"

struct otlp_place {
	ids_bytes trace, span, parent;
	bool serves; /* its kind is SERVER, not INTERNAL */
};

struct otlp_span {
	struct otlp_place place;
	const char *name;
	int64_t start, end;
	uint8_t *data; /* encoded */
	size_t size;
	size_t n_attributes; /* with those of its links and events */
	char **captions; /* lines beneath it in a waterfall */
	size_t n_captions;
};

/* The newest span as it was before an event. */
struct otlp_event {
	size_t size, n_attributes;
};

/* Attributes go to the resource before the first span, and afterwards to the newest span. */
struct otlp {
	struct arena *arena;
	const char *trace_state;
	Otlp__Resource resource;
	struct otlp_span **spans, *newest;
	size_t n_spans;
	uint8_t *end; /* of the room in which the newest span grows */
	bool in_event;
};

void otlp_begin(struct otlp *, struct arena *, const char *trace_state);

/* `level` becomes pipetrace.level. */
void otlp_span(struct otlp *, const char *level, struct otlp_place, const char *name, int64_t start,
    int64_t end);

/* An empty text is left out. */
void otlp_text(struct otlp *, const char *key, const char *value);
/* These four are for spans alone. */
void otlp_texts(struct otlp *, const char *key, char *const *values, size_t count);
void otlp_integer(struct otlp *, const char *key, int64_t value);
void otlp_seconds(struct otlp *, const char *key, int64_t ns);
void otlp_flag(struct otlp *, const char *key, bool value);

/* An attribute as a message, for use outside spans. */
Otlp__KeyValue *otlp_pair(struct arena *, const char *key, const char *text);

/* Adds attributes to the resource, replacing any of the same key. Call it before any span. */
void otlp_override_resource(struct otlp *, Pair *const *attributes, size_t count);

/* For the newest span. `relation` becomes the link's pipetrace.link. */
void otlp_link(struct otlp *, const char *relation, ids_bytes trace, ids_bytes span);
void otlp_error(struct otlp *, const char *type);

/* Until its end, attributes go to the event. */
struct otlp_event otlp_event_begin(struct otlp *, const char *name, int64_t time);
/* Removes the event, and returns false, if the span would no longer fit in one request. */
bool otlp_event_end(struct otlp *, struct otlp_event, const Receiver *);
void otlp_events_dropped(struct otlp *, uint32_t count);

/* Appends as many records as the exporters' limits on size and attributes require. */
void otlp_pack(const struct otlp *, const Receiver *, Record ***records, size_t *n_records);
