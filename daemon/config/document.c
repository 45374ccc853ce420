#include "daemon/config/document.h"

#include <ctype.h>
#include <string.h>
#include <yaml.h>

#include "common/destination.h"
#include "common/receiver.h"
#include "common/text.h"
#include "daemon/config/collector.h"
#include "daemon/config/nearest.h"
#include "daemon/config/resolve.h"
#include "daemon/config/syntax.h"
#include "daemon/config/value.h"

#define DEPTH_MAX 16
#define EXPORTERS_MAX 16
#define DESTINATIONS_MAX 64
#define NAME_SIZE 64
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."
#define RECEIVERS "receivers."
#define NOTIFY "notify."
#define GITHUB KEYS_SYSTEM(GITHUB)
#define GITLAB KEYS_SYSTEM(GITLAB)

struct walk {
	struct loader *loader;
	yaml_parser_t parser;
	yaml_document_t document;
};

/* A table of keys and the messages that they fill. */
struct scope {
	const struct key *table;
	void *messages[KEY_OWNERS];
	const char *prefix; /* of the table's paths, in the document */
	unsigned type; /* a receiver's or an exporter's, as a bit */
};

static bool
is_null(const yaml_node_t *node)
{
	if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return false;
	const char *text = (const char *)node->data.scalar.value;
	return text[0] == '\0' || strcmp(text, "~") == 0 || strcmp(text, "null") == 0;
}

static const char *
scalar(struct walk *walk, const yaml_node_t *node)
{
	if (node->type != YAML_SCALAR_NODE)
		loader_fail(walk->loader, "expected one value, not a %s",
		    node->type == YAML_MAPPING_NODE ? "map" : "list");
	if (strlen((const char *)node->data.scalar.value) != node->data.scalar.length)
		loader_fail(walk->loader, "the text holds a NUL");
	return (const char *)node->data.scalar.value;
}

static yaml_node_t *
node_at(struct walk *walk, int index)
{
	return yaml_document_get_node(&walk->document, index);
}

struct entry {
	const char *name, *path;
	size_t line;
	const yaml_node_t *value;
};

/* Iterates over a map, and makes error messages refer to each entry. A null is an empty map. */
static bool
entry_at(
    struct walk *walk, const yaml_node_t *map, const char *path, size_t index, struct entry *entry)
{
	struct loader *loader = walk->loader;

	if (is_null(map))
		return false;
	if (map->type != YAML_MAPPING_NODE)
		loader_fail(loader, "expected \"key: value\" lines here");
	const yaml_node_pair_t *pair = map->data.mapping.pairs.start + index;
	if (pair >= map->data.mapping.pairs.top)
		return false;
	const yaml_node_t *name = node_at(walk, pair->key);
	loader->at = (struct loader_mark){path, entry->line = name->start_mark.line + 1};
	entry->name = scalar(walk, name);
	entry->path =
	    arena_printf(&loader->arena, "%s%s%.200s", path, path[0] ? "." : "", entry->name);
	entry->value = node_at(walk, pair->value);
	loader->at.path = entry->path;
	return true;
}

/*
 * Iterates over a list, and makes error messages refer to each item. Any other node is a list of
 * one.
 */
static const yaml_node_t *
item_at(struct walk *walk, const yaml_node_t *list, size_t index)
{
	if (list->type != YAML_SEQUENCE_NODE)
		return index == 0 ? list : NULL;
	if (list->data.sequence.items.start + index >= list->data.sequence.items.top)
		return NULL;

	const yaml_node_t *item = node_at(walk, list->data.sequence.items.start[index]);

	walk->loader->at.line = item->start_mark.line + 1;
	return item;
}

static void
read_text(struct walk *walk, const struct scope *scope, const struct key *key, const char *name,
    const yaml_node_t *node)
{
	const char *text = value_expand(walk->loader, scalar(walk, node));

	if (key->take != NULL)
		key->take(walk->loader, name, text);
	else if (name != NULL)
		value_put(walk->loader, scope->messages[key->owner], key, name, text);
	else
		value_set(walk->loader, scope->messages[key->owner], key, text);
}

static void
read_list(struct walk *walk, const struct scope *scope, const struct key *key, const char *name,
    const yaml_node_t *list)
{
	const yaml_node_t *item;

	for (size_t i = 0; (item = item_at(walk, list, i)) != NULL; i++)
		read_text(walk, scope, key, name, item);
}

/* Returns how many entries it has. */
static size_t
read_map(struct walk *walk, const struct scope *scope, const struct key *key, const char *path,
    const yaml_node_t *map)
{
	struct entry entry;
	size_t count = 0;

	for (; entry_at(walk, map, path, count, &entry); count++) {
		if (key->type != KEY_LIST_OF_MAPS)
			loader_mark(walk->loader, entry.path, entry.line);
		if (key->type != KEY_MAP_OF_LISTS)
			read_text(walk, scope, key, entry.name, entry.value);
		else if (is_null(entry.value) || item_at(walk, entry.value, 0) == NULL)
			loader_fail(walk->loader, "the list is empty");
		else
			read_list(walk, scope, key, entry.name, entry.value);
	}
	return count;
}

static void
read_value(
    struct walk *walk, const struct scope *scope, const struct key *key, const struct entry *entry)
{
	struct loader *loader = walk->loader;
	const yaml_node_t *node = entry->value, *item;

	/* An empty list of secrets must not pass for authentication. */
	if (is_null(node) ||
	    (key->type == KEY_LIST && item_at(walk, node, 0) == NULL &&
		text_after(key->path, "service.") == NULL))
		return;
	loader_mark(loader, entry->path, entry->line);
	if (!(key->roles & loader->roles))
		return;
	if (key->type == KEY_MAP || key->type == KEY_MAP_OF_LISTS) {
		read_map(walk, scope, key, entry->path, node);
	} else if (key->type == KEY_LIST_OF_MAPS) {
		for (size_t i = 0; (item = item_at(walk, node, i)) != NULL; i++) {
			loader->at.path = entry->path;
			key->take(loader, NULL, NULL);
			if (read_map(walk, scope, key, entry->path, item) == 0)
				loader_fail(loader, "an entry is empty");
		}
	} else if (key->type == KEY_LIST) {
		read_list(walk, scope, key, NULL, node);
	} else {
		read_text(walk, scope, key, NULL, node);
	}
}

static void read_exporters(struct walk *, const struct entry *);
static void read_destination(struct walk *, const struct entry *);
static void read_receiver(struct walk *, const struct entry *);
static void read_section(struct walk *, const struct scope *, const struct entry *);

/* `parent` is the length of the enclosing sections' part of the entry's path in the table. */
static void
read_entry(struct walk *walk, const struct scope *scope, const struct entry *entry, size_t parent)
{
	const char *inside = entry->path + strlen(scope->prefix);
	const struct key *leaf = NULL;
	struct nearest nearest = {0};
	bool section = false, of_others = false;

	if (scope->table == keys_config && parent == 0) {
		nearest_consider(&nearest, entry->name, "exporters");
		nearest_consider(&nearest, entry->name, "receivers");
	}
	if (scope->table == keys_config && parent == strlen(NOTIFY) && text_after(inside, NOTIFY)) {
		const char *type =
		    arena_strndup(&walk->loader->arena, entry->name, strcspn(entry->name, "/"));

		for (size_t i = 0; keys_destination_types[i].name != NULL; i++)
			nearest_consider(&nearest, type, keys_destination_types[i].name);
		if (strcmp(type, "mattermost") == 0)
			loader_fail(walk->loader, "for Mattermost, use the type \"slack\"");
	}
	for (const struct key *key = scope->table; key->path != NULL; key++) {
		bool applies = key->types == 0 || (key->types & scope->type) != 0;

		of_others |= !applies && strcmp(key->path, inside) == 0;
		if (!applies || strncmp(key->path, inside, parent) != 0)
			continue;
		const char *rest = text_after(key->path, inside);

		nearest_consider(&nearest, inside + parent, key->path + parent);
		leaf = rest != NULL && *rest == '\0' ? key : leaf;
		section |= rest != NULL && *rest == '.';
	}
	if (leaf != NULL) {
		read_value(walk, scope, leaf, entry);
	} else if (section) {
		loader_mark(walk->loader, entry->path, entry->line);
		read_section(walk, scope, entry);
	} else if (of_others) {
		loader_fail(walk->loader, "unknown key for this type; only others take it");
	} else if (nearest.word[0] != '\0') {
		loader_fail(walk->loader, "unknown key; did you mean \"%s\"?", nearest.word);
	} else {
		loader_fail(walk->loader, "unknown key");
	}
}

/* pipetracectl must reach the daemon even when a mistake in these made its reload fail. */
static bool
is_skipped(const struct loader *loader, const char *path)
{
	static const char *const sections[] = {
	    "receivers", "processors", "exporters", "service", "web", "notify", "report"};

	for (size_t i = 0; loader->roles == LOADER_CTL && i < COUNT(sections); i++)
		if (strcmp(path, sections[i]) == 0)
			return true;
	return false;
}

static bool
is_harmless(const struct collector_key *key, const yaml_node_t *value)
{
	return is_null(value) ||
	    (key->harmless != NULL && value->type == YAML_SCALAR_NODE &&
		strcmp((const char *)value->data.scalar.value, key->harmless) == 0);
}

/* `parent` is the path from the Collector's `webhook` block to this one: "" or "tls.". */
static void
read_collectors(
    struct walk *walk, const struct scope *scope, const struct entry *block, const char *parent)
{
	struct loader *loader = walk->loader;
	struct entry entry;

	for (size_t i = 0; entry_at(walk, block->value, block->path, i, &entry); i++) {
		const char *name = arena_printf(&loader->arena, "%s%.200s", parent, entry.name);
		const struct collector_key *key = collector_find(name);
		const char *ours = arena_printf(&loader->arena, "%s%s", scope->prefix,
		    key != NULL && key->fate == COLLECTOR_RENAMED ? key->text : name);

		if (key != NULL && key->fate == COLLECTOR_SECTION) {
			loader_mark(loader, ours, entry.line);
			read_collectors(
			    walk, scope, &entry, arena_printf(&loader->arena, "%s.", name));
		} else if (key != NULL && is_harmless(key, entry.value)) {
			continue;
		} else if (key == NULL || key->fate == COLLECTOR_RENAMED) {
			entry.path = ours;
			read_entry(walk, scope, &entry, key == NULL ? strlen(parent) : 0);
		} else if (key->fate == COLLECTOR_REFUSED) {
			loader_fail(loader, "pipetrace has no such setting; %s", key->text);
		} else if (loader_for(loader, ROLE_MASTER)) {
			loader_warn(loader, "has no effect in pipetrace: %s", key->text);
		}
	}
}

static void
read_webhook(struct walk *walk, const struct scope *scope, const struct entry *block)
{
	Receiver *receiver = scope->messages[KEY_OWN];

	if (loader_for(walk->loader, ROLE_WORKER) &&
	    !loader_seek_in(walk->loader, receiver, "traces.url_path"))
		receiver->url_path = "/events";
	loader_mark(walk->loader, block->path, block->line);
	read_collectors(walk, scope, block, "");
}

/* Whether the entry is that key of a receiver of one of those systems. */
static bool
is_key_of(const struct scope *scope, unsigned systems, const struct entry *entry, const char *key)
{
	return scope->table == keys_receiver && (scope->type & systems) != 0 &&
	    strcmp(entry->path + strlen(scope->prefix), key) == 0;
}

/* The type of destination that a path names, or NULL. */
static const struct keys_exporter_type *
destination_type(const char *path)
{
	const char *name = text_after(path, NOTIFY);

	for (size_t i = 0; name != NULL && keys_destination_types[i].name != NULL; i++) {
		const char *rest = text_after(name, keys_destination_types[i].name);

		if (rest != NULL && strchr("/.", rest[0]) != NULL)
			return &keys_destination_types[i];
	}
	return NULL;
}

/* Recursion follows the tables' paths, so its depth is theirs. */
static void
read_section(struct walk *walk, const struct scope *scope, const struct entry *section)
{
	const char *path = section->path;
	struct entry entry;

	for (size_t i = 0; entry_at(walk, section->value, path, i, &entry); i++) {
		if (is_skipped(walk->loader, entry.path))
			continue;
		if (strcmp(entry.path, "exporters") == 0) {
			read_exporters(walk, &entry);
		} else if (strcmp(entry.path, "receivers") == 0) {
			loader_mark(walk->loader, entry.path, entry.line);
			read_section(walk, scope, &entry);
		} else if (scope->table == keys_config && text_after(entry.path, RECEIVERS)) {
			read_receiver(walk, &entry);
		} else if (scope->table == keys_config && destination_type(entry.path) != NULL) {
			read_destination(walk, &entry);
		} else if (is_key_of(scope, GITHUB | GITLAB, &entry, "webhook")) {
			read_webhook(walk, scope, &entry);
		} else if (is_key_of(scope, GITHUB, &entry, "scrapers") ||
		    is_key_of(scope, GITHUB, &entry, "collection_interval") ||
		    is_key_of(scope, GITHUB, &entry, "initial_delay")) {
			if (loader_for(walk->loader, ROLE_MASTER))
				loader_warn(walk->loader,
				    "has no effect: pipetrace scrapes no repository metrics");
		} else {
			read_entry(walk, scope, &entry,
			    strlen(path) + (path[0] != '\0') - strlen(scope->prefix));
		}
	}
}

/* `own` is what follows the type in a name. */
static void
check_own_name(struct loader *loader, const char *own)
{
	if (own[0] == '/' &&
	    (!isalnum((unsigned char)own[1]) || own[1 + strspn(own + 1, NAME_CHARACTERS)] != '\0'))
		loader_fail(loader,
		    "after the slash comes a letter or a digit, then those and \"-\", \"_\" or "
		    "\".\"");
}

static const struct loader_draft *
draft_named(struct loader *loader, const char *name, const struct keys_receiver_type *type)
{
	for (size_t i = 0; i < loader->n_drafts; i++)
		if (strcmp(loader->drafts[i].receiver->name, name) == 0)
			return &loader->drafts[i];
	if (loader->n_drafts == RECEIVERS_MAX || strlen(name) >= NAME_SIZE)
		loader_fail(loader, "at most %d receivers, with names under %d bytes",
		    RECEIVERS_MAX, NAME_SIZE);
	check_own_name(loader, name + strlen(type->name)); /* it is also the default path */
	return value_new_receiver(loader, name, type);
}

/* The entry is a receiver, or one dotted key of a receiver without a /name: "gitlab.secret". */
static void
read_receiver(struct walk *walk, const struct entry *entry)
{
	struct loader *loader = walk->loader;
	const char *name = entry->path + strlen(RECEIVERS);
	const char *type = arena_strndup(&loader->arena, name, strcspn(name, "/."));
	const struct keys_receiver_type *known = keys_receiver_types;
	bool dotted = name[strlen(type)] == '.';
	struct nearest nearest = {0};

	for (; known->name != NULL && strcmp(known->name, type) != 0; known++)
		nearest_consider(&nearest, type, known->name);
	if (known->name == NULL)
		loader_fail(loader, "unknown type of receiver; did you mean \"%s\"?", nearest.word);

	const struct loader_draft *draft = draft_named(loader, dotted ? type : name, known);
	struct scope scope = {keys_receiver, {draft->receiver, draft->listener, draft->daemon},
	    arena_printf(&loader->arena, RECEIVERS "%s.", draft->receiver->name),
	    1U << known->system};

	if (dotted) {
		read_entry(walk, &scope, entry, 0);
	} else {
		loader_mark(loader, entry->path, entry->line);
		read_section(walk, &scope, entry);
	}
}

static Exporter *
destination_named(struct loader *loader, const char *name, const struct keys_exporter_type *type)
{
	const Config *config = loader->config;
	size_t count = 0;

	for (size_t i = 0; i < config->n_exporters; i++) {
		if (strcmp(config->exporters[i]->name, name) == 0)
			return config->exporters[i];
		count += destination_is(config->exporters[i]);
	}
	if (count == DESTINATIONS_MAX || strlen(name + strlen(NOTIFY)) >= NAME_SIZE)
		loader_fail(loader, "at most %d destinations, with names under %d bytes",
		    DESTINATIONS_MAX, NAME_SIZE);
	check_own_name(loader, name + strlen(NOTIFY) + strlen(type->name));
	return value_new_exporter(loader, name, type->type);
}

/* The entry is a destination, or one dotted key of a destination without a /name: "slack.url". */
static void
read_destination(struct walk *walk, const struct entry *entry)
{
	struct loader *loader = walk->loader;
	const struct keys_exporter_type *type = destination_type(entry->path);
	const char *plain = arena_printf(&loader->arena, NOTIFY "%s", type->name);
	bool dotted = entry->path[strlen(plain)] == '.';
	Exporter *destination = destination_named(loader, dotted ? plain : entry->path, type);
	struct scope scope = {keys_destination, {destination},
	    arena_printf(&loader->arena, "%s.", destination->name)};

	if (dotted) {
		read_entry(walk, &scope, entry, 0);
	} else {
		loader_mark(loader, entry->path, entry->line);
		read_section(walk, &scope, entry);
	}
}

static void
read_exporters(struct walk *walk, const struct entry *all)
{
	struct loader *loader = walk->loader;
	struct entry entry;

	loader_mark(loader, all->path, all->line);
	for (size_t i = 0; entry_at(walk, all->value, all->path, i, &entry); i++) {
		const char *type =
		    arena_strndup(&loader->arena, entry.name, strcspn(entry.name, "/"));
		const struct keys_exporter_type *known = keys_exporter_types;
		struct nearest nearest = {0};

		for (; known->name != NULL && strcmp(known->name, type) != 0; known++)
			nearest_consider(&nearest, type, known->name);
		if (known->name == NULL)
			loader_fail(
			    loader, "unknown type of exporter; did you mean \"%s\"?", nearest.word);
		if (i == EXPORTERS_MAX || strlen(entry.name) >= NAME_SIZE)
			loader_fail(loader, "at most %d exporters, with names under %d bytes",
			    EXPORTERS_MAX, NAME_SIZE);
		loader_mark(loader, entry.path, entry.line);
		Exporter *exporter = value_new_exporter(loader, entry.name, known->type);
		struct scope scope = {keys_exporter, {exporter, exporter->listener},
		    arena_printf(&loader->arena, "%s.", entry.path), 1U << known->type};
		read_section(walk, &scope, &entry);
	}
}

/* libyaml takes quadratic time over deep nesting, and would ignore a second document. */
static void
check_shape(struct walk *walk, const char *yaml)
{
	int depth = 0, documents = 0;

	for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
		yaml_event_t event;

		if (!yaml_parser_parse(&walk->parser, &event))
			syntax_fail(walk->loader, &walk->parser, yaml);
		type = event.type;
		const char *misreading = syntax_misreading(walk->loader, &event, yaml);

		yaml_event_delete(&event);
		if (misreading != NULL)
			loader_fail(walk->loader, "%s", misreading);
		depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
		depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
		documents += type == YAML_DOCUMENT_START_EVENT;
		if (depth > DEPTH_MAX)
			loader_fail(walk->loader, "nested more than %d deep", DEPTH_MAX);
		if (documents > 1 && depth > 0)
			loader_fail(walk->loader,
			    "a second YAML document starts here; remove the \"---\" before it");
	}
}

static void
rewind_parser(struct walk *walk, const char *yaml, size_t size)
{
	yaml_parser_delete(&walk->parser);
	if (!yaml_parser_initialize(&walk->parser))
		syntax_fail(walk->loader, &walk->parser, yaml);
	yaml_parser_set_input_string(&walk->parser, (const unsigned char *)yaml, size);
}

static bool
try_load(struct walk *walk, const char *yaml, size_t size)
{
	struct loader *loader = walk->loader;

	if (setjmp(loader->failed) != 0)
		return false;
	rewind_parser(walk, yaml, size);
	check_shape(walk, yaml);
	rewind_parser(walk, yaml, size);
	if (!yaml_parser_load(&walk->parser, &walk->document))
		syntax_fail(walk->loader, &walk->parser, yaml);

	loader->config = value_new_config(loader);
	loader->config->web_listener = value_new_web_listener(loader);
	const yaml_node_t *root = yaml_document_get_root_node(&walk->document);
	loader->at = (struct loader_mark){NULL, 1};
	if (root != NULL)
		read_section(walk,
		    &(struct scope){
			keys_config, {loader->config, loader->config->web_listener}, ""},
		    &(struct entry){.path = "", .value = root});
	resolve_config(loader);
	return true;
}

bool
document_load(struct loader *loader, const char *yaml, size_t size)
{
	struct walk walk = {.loader = loader};
	char *text = arena_alloc(&loader->arena, size + 1);

	memcpy(text, yaml, size);
	text[size] = '\0';

	bool loaded = try_load(&walk, text, size);

	yaml_document_delete(&walk.document);
	yaml_parser_delete(&walk.parser);
	return loaded;
}
