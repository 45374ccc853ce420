#include "daemon/config/document.h"

#include <string.h>
#include <yaml.h>

#include "common/text.h"
#include "daemon/config/check.h"
#include "daemon/config/value.h"

#define DEPTH_MAX 16
#define EXPORTERS_MAX 16
#define WORD_MAX 64

struct walk {
	struct loader *loader;
	yaml_parser_t parser;
	yaml_document_t document;
};

/* A table of keys and the message that they fill. */
struct scope {
	const struct key *table;
	void *message;
	const char *prefix; /* of the table's paths, in the document */
	unsigned exporter; /* the bit of its type, or 0 */
};

struct suggestion {
	char word[WORD_MAX];
	size_t distance;
};

static size_t
edit_distance(const char *a, const char *b)
{
	size_t row[WORD_MAX], length = strlen(b);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; a[i] != '\0' && i < WORD_MAX; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (a[i] != b[j - 1]);

			diagonal = row[j];
			row[j] = LESSER(replace, LESSER(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

/* Weighs the first component of `path` as what was meant by `typed`. */
static void
consider(struct suggestion *best, const char *typed, const char *path)
{
	struct suggestion next = {0};

	memcpy(next.word, path, LESSER(strcspn(path, "."), WORD_MAX - 1));
	next.distance = edit_distance(typed, next.word);
	if (best->word[0] == '\0' || next.distance < best->distance)
		*best = next;
}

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

/* Gives the entries of a map in turn, pointing messages at each. A null is an empty map. */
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

static void
read_value(
    struct walk *walk, const struct scope *scope, const struct key *key, const struct entry *entry)
{
	struct loader *loader = walk->loader;
	const yaml_node_t *node = entry->value;
	bool is_list = key->type == KEY_LIST && node->type == YAML_SEQUENCE_NODE;
	struct entry inner;

	/* An empty list of secrets must not pass for authentication. */
	if (is_null(node) ||
	    (is_list && node->data.sequence.items.start == node->data.sequence.items.top &&
		text_after(key->path, "service.") == NULL))
		return;
	loader_mark(loader, entry->path, entry->line);
	if (!(key->roles & loader->roles))
		return;
	if (key->type == KEY_MAP) {
		for (size_t i = 0; entry_at(walk, node, entry->path, i, &inner); i++) {
			loader_mark(loader, inner.path, inner.line);
			value_put(loader, scope->message, key, inner.name,
			    value_expand(loader, scalar(walk, inner.value)));
		}
	} else if (is_list) {
		for (const int *item = node->data.sequence.items.start;
		     item < node->data.sequence.items.top; item++)
			value_set(loader, scope->message, key,
			    value_expand(loader, scalar(walk, node_at(walk, *item))));
	} else {
		value_set(loader, scope->message, key, value_expand(loader, scalar(walk, node)));
	}
}

static void read_exporters(struct walk *, const struct entry *);

/* Recursion follows the tables' paths, so its depth is theirs. */
static void
read_section(struct walk *walk, const struct scope *scope, const yaml_node_t *map, const char *path)
{
	struct entry entry;

	for (size_t i = 0; entry_at(walk, map, path, i, &entry); i++) {
		const char *inside = entry.path + strlen(scope->prefix);
		size_t parent = strlen(path) + (path[0] != '\0') - strlen(scope->prefix);
		const struct key *leaf = NULL;
		struct suggestion nearest = {0};
		bool section = false;

		if (strcmp(entry.path, "exporters") == 0) {
			read_exporters(walk, &entry);
			continue;
		}
		if (path[0] == '\0')
			consider(&nearest, entry.name, "exporters");
		for (const struct key *key = scope->table; key->path != NULL; key++) {
			if ((key->exporters & scope->exporter) != scope->exporter ||
			    strncmp(key->path, inside, parent) != 0)
				continue;
			const char *rest = text_after(key->path, inside);

			consider(&nearest, entry.name, key->path + parent);
			leaf = rest != NULL && *rest == '\0' ? key : leaf;
			section |= rest != NULL && *rest == '.';
		}
		if (leaf != NULL) {
			read_value(walk, scope, leaf, &entry);
		} else if (section) {
			loader_mark(walk->loader, entry.path, entry.line);
			read_section(walk, scope, entry.value, entry.path);
		} else if (nearest.word[0] != '\0') {
			loader_fail(
			    walk->loader, "unknown key; did you mean \"%s\"?", nearest.word);
		} else {
			loader_fail(walk->loader, "unknown key");
		}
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
		struct suggestion nearest = {0};

		for (; known->name != NULL && strcmp(known->name, type) != 0; known++)
			consider(&nearest, type, known->name);
		if (known->name == NULL)
			loader_fail(
			    loader, "unknown type of exporter; did you mean \"%s\"?", nearest.word);
		if (i == EXPORTERS_MAX || strlen(entry.name) >= WORD_MAX)
			loader_fail(loader, "at most %d exporters, with names under %d bytes",
			    EXPORTERS_MAX, WORD_MAX);
		loader_mark(loader, entry.path, entry.line);
		struct scope scope = {keys_exporter,
		    value_new_exporter(loader, entry.name, known->type),
		    arena_printf(&loader->arena, "%s.", entry.path), 1U << known->type};
		read_section(walk, &scope, entry.value, entry.path);
	}
}

static _Noreturn void
fail_syntax(struct walk *walk, const char *yaml)
{
	const yaml_parser_t *parser = &walk->parser;
	size_t line = parser->problem_mark.line + 1;

	/* Bad bytes are reported by offset alone. */
	for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
		line += yaml[i] == '\n';
	walk->loader->at = (struct loader_mark){NULL, line};
	loader_fail(walk->loader, "not valid YAML: %s%s%s",
	    parser->problem ? parser->problem : "out of memory", parser->context ? " " : "",
	    parser->context ? parser->context : "");
}

/* libyaml takes quadratic time over deep nesting, and would ignore a second document. */
static void
check_shape(struct walk *walk, const char *yaml)
{
	int depth = 0, documents = 0;

	for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
		yaml_event_t event;

		if (!yaml_parser_parse(&walk->parser, &event))
			fail_syntax(walk, yaml);
		type = event.type;
		walk->loader->at = (struct loader_mark){NULL, event.start_mark.line + 1};
		yaml_event_delete(&event);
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
		fail_syntax(walk, yaml);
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
		fail_syntax(walk, yaml);

	loader->config = arena_message(&loader->arena, &config__descriptor);
	value_defaults(loader, loader->config, keys_config);
	const yaml_node_t *root = yaml_document_get_root_node(&walk->document);
	loader->at = (struct loader_mark){NULL, 1};
	if (root != NULL)
		read_section(walk, &(struct scope){keys_config, loader->config, "", 0}, root, "");
	check_config(loader);
	return true;
}

bool
document_load(struct loader *loader, const char *yaml, size_t size)
{
	struct walk walk = {.loader = loader};
	bool loaded = try_load(&walk, yaml, size);

	yaml_document_delete(&walk.document);
	yaml_parser_delete(&walk.parser);
	return loaded;
}
