#include "worker/source/reference.h"

#include <string.h>

#include "common/model.h"
#include "common/text.h"

#define REFERENCES_MAX 16
#define HASH_LEAST 7
#define HASH_MAX 64

static bool
is_id(Reference__Kind kind, const char *id)
{
	size_t length = strlen(id);

	if (kind == REFERENCE__KIND__COMMIT)
		return length >= HASH_LEAST && length <= HASH_MAX &&
		    strspn(id, "0123456789abcdefABCDEF") == length;
	return model_is_id(id) && !model_same(id, "0") &&
	    (kind != REFERENCE__KIND__NUMBER || model_id_number(id) != 0);
}

static void
add(struct reference_reader *reader, const struct reference_page *page, const char *id,
    char *project)
{
	bool is_number = page->kind == REFERENCE__KIND__NUMBER;
	Pasted *pasted = reader->pasted;

	if (!is_id(page->kind, id) || pasted->n_references == REFERENCES_MAX)
		return;
	Reference *reference = arena_message(reader->arena, &reference__descriptor);

	reference->kind = page->kind;
	reference->id = is_number
	    ? arena_printf(reader->arena, "%s%s%s", page->url_before, id, page->url_after)
	    : arena_strdup(reader->arena, id);
	reference->server = reader->url.instance;
	reference->project = project;
	ARENA_PUSH(reader->arena, pasted->references, pasted->n_references, reference);
}

void
reference_add_at(
    struct reference_reader *reader, const struct reference_page *page, const char *marker_at)
{
	const struct url *url = &reader->url;
	const char *id = marker_at + strlen(page->marker);

	add(reader, page, arena_strndup(reader->arena, id, strcspn(id, "/")),
	    text_lower(arena_printf(
		reader->arena, "%s%.*s", url->instance, (int)(marker_at - url->path), url->path)));
}

/* A project's own path may hold a marker, so every occurrence is tried. */
void
reference_add_pages(
    struct reference_reader *reader, const struct reference_page *pages, size_t count)
{
	for (const struct reference_page *page = pages; page < pages + count; page++) {
		if (reader->bare_id != NULL &&
		    (page->kind == REFERENCE__KIND__PIPELINE ||
			page->kind == REFERENCE__KIND__NUMBER))
			add(reader, page, reader->bare_id, "");
		for (const char *at = reader->url.path; (at = strstr(at, page->marker)) != NULL;
		     at++)
			reference_add_at(reader, page, at);
	}
}
