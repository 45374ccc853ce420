#include "worker/json/json.h"

#include <string.h>

#include "common/arena.h"
#include "common/text.h"
#include "worker/json/timestamp.h"

/* GitLab's payloads take about five times their size as a tree; "[0,0,…]" would take forty. */
#define TREE_BUDGET(size) (4 * MIB + 10 * (size))
#define DURATION_MAX_SECONDS (5 * 365 * 86400.0)
#define ESCAPE_LENGTH 6

/* cJSON's hooks are global and take no context. */
static struct arena *tree_arena;
static size_t tree_room;
static bool over_budget;

static void *
tree_alloc(size_t size)
{
	over_budget |= size > tree_room;
	if (over_budget)
		return NULL;
	tree_room -= size;
	return arena_alloc(tree_arena, size);
}

static void
tree_free(void *memory)
{
}

/* The value of a \uXXXX at `at`, or -1. */
static int
code_unit(const char *at, const char *end)
{
	uint8_t bytes[2];

	if (end - at < ESCAPE_LENGTH || at[0] != '\\' || at[1] != 'u' ||
	    !text_unhex(bytes, at + 2, 2))
		return -1;
	return bytes[0] << 8 | bytes[1];
}

/*
 * cJSON cuts a string short at a NUL or a malformed escape, and fails the whole document for a lone
 * surrogate. Returns the first malformed escape, or NULL.
 */
static const char *
repair(char *text, size_t size)
{
	const char *end = text + size;

	for (char *at = text; (at = memchr(at, '\0', (size_t)(end - at))) != NULL;)
		*at = (char)0xff; /* never valid UTF-8 */
	for (char *at = text;
	     at < end && (at = memchr(at, '\\', (size_t)(end - at))) != NULL && at + 1 < end;) {
		if (at[1] != 'u') {
			at += 2;
			continue;
		}
		int unit = code_unit(at, end);
		if (unit < 0)
			return at;
		if ((unit & 0xfc00) == 0xd800 &&
		    (code_unit(at + ESCAPE_LENGTH, end) & 0xfc00) == 0xdc00)
			at += ESCAPE_LENGTH;
		else if (unit == 0 || (unit & 0xf800) == 0xd800)
			at[2] = at[3] = at[4] = 'f', at[5] = 'd';
		at += ESCAPE_LENGTH;
	}
	return NULL;
}

static int
depth_at(const char *text, const char *stop)
{
	bool quoted = false;
	int depth = 0;

	for (; text < stop; text++) {
		if (*text == '"')
			quoted = !quoted;
		else if (quoted)
			text += *text == '\\';
		else
			depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
	}
	return depth;
}

const cJSON *
json_parse(struct arena *arena, char *text, size_t size, enum json_fault *fault, size_t *offset)
{
	const char *stop = repair(text, size);
	const cJSON *tree = NULL;

	tree_arena = arena;
	tree_room = TREE_BUDGET(size);
	over_budget = false;
	cJSON_InitHooks(&(cJSON_Hooks){tree_alloc, tree_free});
	if (stop == NULL) {
		stop = text;
		tree = cJSON_ParseWithLengthOpts(text, size, &stop, false);
	}
	tree_arena = NULL;
	while (tree != NULL && stop < text + size && strchr(" \t\r\n", *stop) != NULL)
		stop++;
	if (tree != NULL && stop == text + size)
		return tree;
	*offset = (size_t)(stop - text);
	*fault = over_budget				  ? JSON_TOO_COSTLY
	    : depth_at(text, stop) >= CJSON_NESTING_LIMIT ? JSON_TOO_DEEP
							  : JSON_SYNTAX;
	return NULL;
}

const cJSON *
json_get(const cJSON *object, const char *name)
{
	const cJSON *item = cJSON_IsObject(object) ? object->child : NULL;

	/* cJSON's own lookup calls strcmp() for every member, which costs a third of the parse. */
	while (item != NULL && (item->string[0] != name[0] || strcmp(item->string, name) != 0))
		item = item->next;
	return item;
}

static const cJSON *
typed(const cJSON *object, const char *name, int type)
{
	const cJSON *item = json_get(object, name);

	return item != NULL && item->type == type ? item : NULL;
}

const cJSON *
json_object(const cJSON *object, const char *name)
{
	return typed(object, name, cJSON_Object);
}
const cJSON *
json_array(const cJSON *object, const char *name)
{
	return typed(object, name, cJSON_Array);
}
bool
json_flag(const cJSON *object, const char *name)
{
	return typed(object, name, cJSON_True) != NULL;
}

const char *
json_raw(const cJSON *object, const char *name)
{
	const cJSON *item = typed(object, name, cJSON_String);

	return item != NULL ? item->valuestring : "";
}

char *
json_text(struct arena *arena, const cJSON *object, const char *name, size_t limit)
{
	const char *raw = json_raw(object, name);

	return text_clean(arena, raw, strlen(raw), limit);
}

int64_t
json_whole(const cJSON *object, const char *name)
{
	const cJSON *item = typed(object, name, cJSON_Number);
	double value = item != NULL ? item->valuedouble : 0;

	return value >= 1 && value < 0x1p53 && value == (double)(int64_t)value ? (int64_t)value : 0;
}

char *
json_id(struct arena *arena, const cJSON *object, const char *name)
{
	char digits[20], *first = digits + sizeof(digits);

	for (int64_t number = json_whole(object, name); number != 0; number /= 10)
		*--first = (char)('0' + number % 10);
	return arena_strndup(arena, first, (size_t)(digits + sizeof(digits) - first));
}

int64_t
json_time(const cJSON *object, const char *name)
{
	return timestamp_parse(json_raw(object, name));
}

int64_t
json_duration(const cJSON *object, const char *name)
{
	const cJSON *item = typed(object, name, cJSON_Number);
	double seconds = item != NULL ? item->valuedouble : -1;

	return seconds >= 0 && seconds <= DURATION_MAX_SECONDS ? (int64_t)(seconds * 1e9 + 0.5)
							       : -1;
}
