#include "daemon/config/value.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/log.h"
#include "common/text.h"
#include "common/units.h"

#define REFERENCES_MAX 64
#define ENTRIES_MAX 1000
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static const char *
resolve(struct loader *loader, const char *reference)
{
	const char *path = text_after(reference, "file:"), *name = text_after(reference, "env:");

	if (path != NULL) {
		char *text = loader_file(loader, path);

		for (size_t n = strlen(text); n > 0 && strchr("\r\n", text[n - 1]) != NULL; n--)
			text[n - 1] = '\0';
		return text;
	}
	name = name != NULL ? name : reference;
	size_t length = strspn(name, NAME_CHARACTERS);
	const char *fallback = text_after(name + length, ":-");
	if (length == 0 || (name[length] != '\0' && fallback == NULL))
		loader_fail(loader,
		    "a reference is ${env:NAME} or ${file:PATH}; write $$ for a dollar sign");
	name = arena_strndup(&loader->arena, name, length);
	const char *value = getenv(name);
	if (value == NULL && fallback == NULL)
		loader_warn(loader, "the environment variable %s is not set", name);
	return value != NULL ? value : fallback != NULL ? fallback : "";
}

char *
value_expand(struct loader *loader, const char *text)
{
	/*
	 * References nest, innermost first. What they yield is final, so that any secret is safe.
	 */
	size_t open[REFERENCES_MAX], depth = 0, used = 0, references = 0;
	char *out = arena_alloc(&loader->arena, strlen(text) + 1);

	for (; *text != '\0'; text++) {
		if (text[0] == '$' && text[1] == '{') {
			if (references++ == REFERENCES_MAX)
				loader_fail(loader, "more than %d references", REFERENCES_MAX);
			open[depth++] = used;
			text++;
		} else if (text[0] == '}' && depth > 0) {
			out[used] = '\0';
			used = open[--depth];
			const char *value = resolve(loader, out + used);
			size_t length = strlen(value);
			char *grown = arena_alloc(&loader->arena, used + length + strlen(text));

			memcpy(grown, out, used);
			memcpy(grown + used, value, length + 1);
			used += length;
			out = grown;
		} else {
			text += text[0] == '$' && text[1] == '$';
			out[used++] = *text;
		}
	}
	if (depth > 0)
		loader_fail(loader, "a ${ is never closed; write $$ for a dollar sign");
	out[used] = '\0';
	return out;
}

static const ProtobufCFieldDescriptor *
field_of(const void *message, const struct key *key)
{
	const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
	    ((const ProtobufCMessage *)message)->descriptor, key->field);

	if (field == NULL)
		log_fatal("key %s has no field %s", key->path, key->field);
	return field;
}

static void
append(struct loader *loader, void *message, const struct key *key, void *item)
{
	const ProtobufCFieldDescriptor *field = field_of(message, key);
	size_t *count = (size_t *)((char *)message + field->quantifier_offset);
	void ***items = (void ***)((char *)message + field->offset);

	if (*count == ENTRIES_MAX)
		loader_fail(loader, "more than %d entries", ENTRIES_MAX);
	ARENA_PUSH(&loader->arena, *items, *count, item);
}

static int64_t
choose(struct loader *loader, const char *choices, const char *text)
{
	const char *next = choices;

	for (int64_t index = 0; *next != '\0'; index++) {
		size_t length = strcspn(next, "|");

		if (strlen(text) == length && strncasecmp(next, text, length) == 0)
			return index;
		next += length + (next[length] == '|');
	}
	loader_fail(loader, "\"%.60s\" is not one of %s", text, choices);
}

static double
quantity(struct loader *loader, enum key_type type, const char *text)
{
	static const struct {
		bool (*parse)(const char *, int64_t *);
		const char *expected;
	} kinds[] = {
	    [KEY_INTEGER] = {units_integer, "a whole number"},
	    [KEY_DURATION] = {units_duration_ms, "a duration, such as 200ms, 30s or 1h30m"},
	    [KEY_SIZE] = {units_size, "a size, such as 65536, 512KiB or 2GiB"},
	    [KEY_REAL] = {NULL, "a number"},
	};
	int64_t whole = 0;
	double real = 0;

	if (kinds[type].parse != NULL ? !kinds[type].parse(text, &whole) : !units_real(text, &real))
		loader_fail(loader, "\"%.60s\" is not %s", text, kinds[type].expected);
	return type == KEY_REAL ? real : (double)whole;
}

static double
bounded(struct loader *loader, const struct key *key, const char *text)
{
	double value = quantity(loader, key->type, text);

	if (key->least != NULL && value < quantity(loader, key->type, key->least))
		loader_fail(loader, "%.60s is below the least, %s", text, key->least);
	if (key->most != NULL && value > quantity(loader, key->type, key->most))
		loader_fail(loader, "%.60s is above the most, %s", text, key->most);
	return value;
}

static char *
checked_text(struct loader *loader, const char *text)
{
	if (!text_is_utf8(text))
		loader_fail(loader, "the value is not UTF-8");
	return arena_strdup(&loader->arena, text);
}

void
value_set(struct loader *loader, void *message, const struct key *key, const char *text)
{
	void *place = (char *)message + field_of(message, key)->offset;

	if (key->type == KEY_STRING) {
		*(char **)place = checked_text(loader, text);
	} else if (key->type == KEY_FILE) {
		*(char **)place = loader_file(loader, text);
		if (**(char **)place == '\0')
			loader_fail(loader, "%s is empty", text);
	} else if (key->type == KEY_LIST) {
		if (text[0] == '\0')
			loader_fail(loader, "the value is empty");
		append(loader, message, key, checked_text(loader, text));
	} else if (key->type == KEY_BOOL) {
		*(protobuf_c_boolean *)place = choose(loader, "false|true", text) == 1;
	} else if (key->type == KEY_CHOICE) {
		*(int64_t *)place = choose(loader, key->choices, text);
	} else if (key->type == KEY_REAL) {
		*(double *)place = bounded(loader, key, text);
	} else {
		*(int64_t *)place = (int64_t)bounded(loader, key, text);
	}
}

void
value_put(
    struct loader *loader, void *message, const struct key *key, const char *name, const char *text)
{
	Pair *pair = arena_message(&loader->arena, &pair__descriptor);

	if (name[0] == '\0')
		loader_fail(loader, "a name is empty");
	pair->key = checked_text(loader, name);
	pair->value = checked_text(loader, text);
	append(loader, message, key, pair);
}

void
value_defaults(struct loader *loader, void *message, const struct key *table)
{
	for (const struct key *key = table; key->path != NULL; key++)
		if (key->fallback != NULL && (key->roles & loader->roles))
			value_set(loader, message, key, key->fallback);
}

Exporter *
value_new_exporter(struct loader *loader, const char *name, Exporter__Type type)
{
	Exporter *exporter = arena_message(&loader->arena, &exporter__descriptor);

	exporter->name = arena_strdup(&loader->arena, name);
	exporter->type = type;
	value_defaults(loader, exporter, keys_exporter);
	ARENA_PUSH(
	    &loader->arena, loader->config->exporters, loader->config->n_exporters, exporter);
	return exporter;
}
