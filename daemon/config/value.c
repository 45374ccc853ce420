#include "daemon/config/value.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/destination.h"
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
	 * References nest, innermost first. Their values are not expanded again, so a secret may
	 * hold any text.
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

static size_t *
count_of(const void *message, const struct key *key)
{
	return (size_t *)((char *)message + field_of(message, key)->quantifier_offset);
}

static void *
place_of(const void *message, const struct key *key)
{
	return (char *)message + field_of(message, key)->offset;
}

static void
append(struct loader *loader, void *message, const struct key *key, void *item)
{
	size_t *count = count_of(message, key);
	void ***items = place_of(message, key);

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
	void *place = place_of(message, key);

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

static size_t
size_of(const struct key *key)
{
	if (key->type == KEY_STRING || key->type == KEY_FILE || key->type == KEY_LIST)
		return sizeof(void *);
	return key->type == KEY_BOOL ? sizeof(protobuf_c_boolean) : sizeof(int64_t);
}

bool
value_same(const void *a, const void *b, const struct key *key)
{
	void *x = place_of(a, key), *y = place_of(b, key);

	if (key->type == KEY_STRING || key->type == KEY_FILE)
		return strcmp(*(char **)x, *(char **)y) == 0;
	if (key->type != KEY_LIST)
		return memcmp(x, y, size_of(key)) == 0;
	bool same = *count_of(a, key) == *count_of(b, key);
	for (size_t i = 0; same && i < *count_of(a, key); i++)
		same = strcmp((*(char ***)x)[i], (*(char ***)y)[i]) == 0;
	return same;
}

void
value_copy(void *to, const void *from, const struct key *key)
{
	memmove(place_of(to, key), place_of(from, key), size_of(key));
	if (key->type == KEY_LIST)
		*count_of(to, key) = *count_of(from, key);
}

static void *
with_defaults(struct loader *loader, void *message, const struct key *table, enum key_owner owner)
{
	for (const struct key *key = table; key->path != NULL; key++)
		if (key->owner == owner && key->fallback != NULL && (key->roles & loader->roles))
			value_set(loader, message, key, key->fallback);
	return message;
}

Config *
value_new_config(struct loader *loader)
{
	Config *config = arena_message(&loader->arena, &config__descriptor);

	with_defaults(loader, config, keys_receiver, KEY_DAEMON);
	return with_defaults(loader, config, keys_config, KEY_OWN);
}

Listener *
value_new_web_listener(struct loader *loader)
{
	return with_defaults(loader, arena_message(&loader->arena, &listener__descriptor),
	    keys_config, KEY_LISTENER);
}

struct loader_draft *
value_new_receiver(struct loader *loader, const char *name, const struct keys_receiver_type *type)
{
	struct arena *arena = &loader->arena;
	struct loader_draft draft = {arena_message(arena, &receiver__descriptor),
	    arena_message(arena, &listener__descriptor), value_new_config(loader)};

	with_defaults(loader, draft.receiver, keys_receiver, KEY_OWN);
	with_defaults(loader, draft.listener, keys_receiver, KEY_LISTENER);
	draft.receiver->name = arena_strdup(arena, name);
	draft.receiver->system = type->system;
	if (loader_for(loader, ROLE_WORKER))
		draft.receiver->url_path = type->url_path != NULL && strcmp(name, type->name) == 0
		    ? arena_strdup(arena, type->url_path)
		    : arena_printf(arena, "/%s", name);
	ARENA_PUSH(arena, loader->drafts, loader->n_drafts, draft);
	return &loader->drafts[loader->n_drafts - 1];
}

Exporter *
value_new_exporter(struct loader *loader, const char *name, Exporter__Type type)
{
	Exporter *exporter = arena_message(&loader->arena, &exporter__descriptor);

	exporter->name = arena_strdup(&loader->arena, name);
	exporter->type = type;
	with_defaults(
	    loader, exporter, destination_is(exporter) ? keys_destination : keys_exporter, KEY_OWN);
	if (type == EXPORTER__TYPE__PROMETHEUS)
		exporter->listener =
		    with_defaults(loader, arena_message(&loader->arena, &listener__descriptor),
			keys_exporter, KEY_LISTENER);
	ARENA_PUSH(
	    &loader->arena, loader->config->exporters, loader->config->n_exporters, exporter);
	return exporter;
}
