#include "worker/translate/otlp_json.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/log.h"
#include "common/text.h"
#include "proto/otlp.pb-c.h"

static void write_message(struct buf *, const ProtobufCMessage *);

static void
write_value(struct buf *out, ProtobufCType type, const void *value)
{
	if (type == PROTOBUF_C_TYPE_MESSAGE) {
		write_message(out, *(ProtobufCMessage *const *)value);
	} else if (type == PROTOBUF_C_TYPE_STRING) {
		text_json(out, *(char *const *)value);
	} else if (type == PROTOBUF_C_TYPE_BYTES) { /* only ids, which are hex */
		const ProtobufCBinaryData *id = value;

		buf_puts(out, "\"");
		text_hex(buf_reserve(out, 2 * id->len), id->data, id->len);
		buf_extend(out, 2 * id->len);
		buf_puts(out, "\"");
	} else if (type == PROTOBUF_C_TYPE_INT64 || type == PROTOBUF_C_TYPE_FIXED64) {
		buf_printf(out, "\"%" PRId64 "\"", *(const int64_t *)value);
	} else if (type == PROTOBUF_C_TYPE_DOUBLE) {
		buf_printf(out, "%.17g", *(const double *)value);
	} else if (type == PROTOBUF_C_TYPE_BOOL) {
		buf_puts(out, *(const protobuf_c_boolean *)value ? "true" : "false");
	} else {
		buf_printf(out, "%" PRId32, *(const int32_t *)value);
	}
}

static bool
is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	const char *value = (const char *)message + field->offset,
		   *quantifier = (const char *)message + field->quantifier_offset;

	if (field->label == PROTOBUF_C_LABEL_REPEATED)
		return *(const size_t *)quantifier > 0;
	if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
		return *(const uint32_t *)quantifier == field->id;
	if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		return *(void *const *)value != NULL;
	if (field->type == PROTOBUF_C_TYPE_STRING)
		return **(char *const *)value != '\0';
	return field->type != PROTOBUF_C_TYPE_BYTES ||
	    ((const ProtobufCBinaryData *)value)->len > 0;
}

/* In proto/otlp.proto only messages repeat. */
static void
write_message(struct buf *out, const ProtobufCMessage *message)
{
	const char *separator = "";

	buf_puts(out, "{");
	for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
		const char *value = (const char *)message + field->offset;

		if (!is_present(message, field))
			continue;
		buf_printf(out, "%s\"", separator);
		separator = ",";
		for (const char *c = field->name; *c != '\0'; c++)
			buf_add(out, &(char){(char)(*c == '_' ? toupper(*++c) : *c)}, 1);
		buf_puts(out, "\":");
		if (field->label != PROTOBUF_C_LABEL_REPEATED) {
			write_value(out, field->type, value);
			continue;
		}
		for (size_t i = 0;
		     i < *(const size_t *)((const char *)message + field->quantifier_offset); i++) {
			buf_puts(out, i == 0 ? "[" : ",");
			write_message(out, (*(ProtobufCMessage * *const *)value)[i]);
		}
		buf_puts(out, "]");
	}
	buf_puts(out, "}");
}

void
otlp_json_write(struct buf *out, Record *const *records, size_t count)
{
	buf_puts(out, "{\"resourceSpans\":[");
	for (size_t i = 0; i < count; i++) {
		Otlp__TraceRequest *request =
		    otlp__trace_request__unpack(NULL, records[i]->body.len, records[i]->body.data);

		if (request == NULL)
			log_fatal("out of memory");
		buf_puts(out, i > 0 ? "," : "");
		write_message(out, &request->resource_spans[0]->base);
		otlp__trace_request__free_unpacked(request, NULL);
	}
	buf_puts(out, "]}\n");
}
