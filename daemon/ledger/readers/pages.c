#include "daemon/ledger/readers/pages.h"

#include <string.h>

#include "common/base.h"
#include "daemon/store/db.h"

#define LOCK_BYTE (UINT32_C(1) << 30) /* its page is never used */
#define LINK 4 /* the bytes of a page's number */
#define MAP_ENTRY 5
#define CELL_HEAD_MAX (LINK + 2 * 9) /* a child, and two varints */

/* Offsets in the file's header. */
enum { PAGE_SIZE_AT = 16, RESERVED_AT = 20, FIRST_TRUNK_AT = 32, LAST_ROOT_AT = 52, HEADER = 100 };
/* Offsets in a tree page. */
enum { FIRST_GAP_AT = 1, CELLS_AT = 3, CONTENT_AT = 5, LEAF_HEADER = 8 };
enum { INDEX_INNER = 2, TABLE_INNER = 5, INDEX_LEAF = 10, TABLE_LEAF = 13 };
enum use { USE_NONE, USE_ROOT, USE_FREE, USE_FIRST_OVERFLOW, USE_OVERFLOW, USE_TREE };

static uint32_t
two_bytes(const uint8_t *at)
{
	return (uint32_t)at[0] << 8 | at[1];
}

static uint32_t
four_bytes(const uint8_t *at)
{
	return two_bytes(at) << 16 | two_bytes(at + 2);
}

static uint64_t
take_varint(const uint8_t **at)
{
	uint64_t value = 0;

	for (int i = 0; i < 8; i++) {
		value = value << 7 | (**at & 0x7f);
		if (*(*at)++ < 0x80)
			return value;
	}
	return value << 8 | *(*at)++;
}

static bool
read_at(struct pages *pages, uint32_t number, uint32_t offset, uint8_t *out, uint32_t size)
{
	pages->failed |= pages->file->pMethods->xRead(pages->file, out, (int)size,
			     ((int64_t)number - 1) * pages->size + offset) != SQLITE_OK;
	return !pages->failed;
}

static enum use
use_of(struct pages *pages, uint32_t number, uint32_t *parent)
{
	uint32_t span = pages->usable / MAP_ENTRY + 1, locked = LOCK_BYTE / pages->size + 1;
	uint32_t map = (number - 2) / span * span + 2;
	uint8_t entry[MAP_ENTRY];

	map += map == locked;
	if (number < 2 || number <= map || number == locked || number > pages->count ||
	    !read_at(pages, map, (number - map - 1) * MAP_ENTRY, entry, MAP_ENTRY))
		return USE_NONE;
	*parent = four_bytes(entry + 1);
	return entry[0] <= USE_TREE ? entry[0] : USE_NONE;
}

/* True if that changes the page. */
static bool
zero(struct pages *pages, uint64_t from, uint64_t to)
{
	uint8_t any = 0;

	if (from >= to || to > pages->usable)
		return false;
	for (uint64_t i = from; i < to; i++)
		any |= pages->page[i];
	memset(pages->page + from, 0, to - from);
	return any != 0;
}

/* Where the offsets of a tree page's cells begin, or 0 if it is no such page. */
static uint32_t
cell_list(const uint8_t *page)
{
	if (page[0] == INDEX_INNER || page[0] == TABLE_INNER)
		return LEAF_HEADER + LINK;
	return page[0] == INDEX_LEAF || page[0] == TABLE_LEAF ? LEAF_HEADER : 0;
}

/*
 * Wipes the space before the cells, and the gaps between them. A gap begins with the next gap's
 * offset and its own size.
 */
static bool
wipe_tree(struct pages *pages)
{
	const uint8_t *page = pages->page;
	uint32_t end = two_bytes(page + CONTENT_AT);

	if (cell_list(page) == 0)
		return false;
	end = end != 0 ? end : 65536;

	bool changed = zero(pages, cell_list(page) + 2 * two_bytes(page + CELLS_AT), end);

	for (uint32_t gap = two_bytes(page + FIRST_GAP_AT); gap >= end && gap + 4 <= pages->usable;
	     gap = two_bytes(page + gap)) {
		end = gap + GREATER(two_bytes(page + gap + 2), 4);
		changed |= zero(pages, gap + 4, end);
	}
	return changed;
}

/* A trunk holds the next trunk, and a counted list of other free pages. */
static bool
wipe_free(struct pages *pages, uint32_t number)
{
	for (size_t i = 0; i < pages->n_trunks; i++)
		if (pages->trunks[i] == number)
			return zero(pages, (2 + (uint64_t)four_bytes(pages->page + LINK)) * LINK,
			    pages->usable);
	return zero(pages, 0, pages->usable);
}

/* How many bytes of a cell lie in the chain of pages that begins at `first`; 0 if not its chain. */
static uint64_t
overflow_of(const struct pages *pages, const uint8_t *cell, uint32_t first)
{
	uint8_t type = pages->owner[0];
	uint32_t usable = pages->usable, least = (usable - 12) * 32 / 255 - 23;
	uint32_t most = type == TABLE_LEAF ? usable - 35 : (usable - 12) * 64 / 255 - 23;

	cell += type == INDEX_INNER ? LINK : 0;

	uint64_t size = take_varint(&cell);

	if (type == TABLE_INNER || size <= most)
		return 0;
	if (type == TABLE_LEAF)
		take_varint(&cell);

	uint64_t local = least + (size - least) % (usable - LINK);

	local = local <= most ? local : least;
	return (uint64_t)(cell - pages->owner) + local + LINK <= usable &&
		four_bytes(cell + local) == first
	    ? size - local
	    : 0;
}

/* Only the last page of a chain has unused space, and only the chain's cell shows how much. */
static bool
wipe_overflow(struct pages *pages, uint32_t first)
{
	uint64_t before = 0, room = pages->usable - LINK;
	uint32_t parent = 0;
	enum use use;

	if (four_bytes(pages->page) != 0)
		return false;
	while ((use = use_of(pages, first, &parent)) == USE_OVERFLOW && ++before < pages->count)
		first = parent;
	if (use != USE_FIRST_OVERFLOW || parent > pages->count ||
	    !read_at(pages, parent, 0, pages->owner, pages->size) || cell_list(pages->owner) == 0)
		return false;

	uint32_t list = cell_list(pages->owner);
	uint32_t end = LESSER(list + 2 * two_bytes(pages->owner + CELLS_AT), pages->usable);

	for (uint32_t at = list; at < end; at += 2) {
		uint32_t cell = two_bytes(pages->owner + at);
		uint64_t size =
		    cell < pages->usable ? overflow_of(pages, pages->owner + cell, first) : 0;

		if (size > before * room)
			return zero(pages, LINK + size - before * room, pages->usable);
	}
	return false;
}

void
pages_wipe(struct pages *pages, uint32_t number)
{
	uint32_t parent;
	enum use use = pages->has_map ? use_of(pages, number, &parent) : USE_NONE;

	if (use == USE_NONE || !read_at(pages, number, 0, pages->page, pages->size))
		return;

	bool changed = use == USE_FREE		 ? wipe_free(pages, number)
	    : use == USE_ROOT || use == USE_TREE ? wipe_tree(pages)
						 : wipe_overflow(pages, number);

	if (!changed || pages->failed)
		return;
	pages->written++;
	pages->failed = pages->file->pMethods->xWrite(pages->file, pages->page, (int)pages->size,
			    ((int64_t)number - 1) * pages->size) != SQLITE_OK;
}

void
pages_open(struct pages *pages)
{
	DB_QUERY(count, "PRAGMA page_count");
	uint8_t header[HEADER], link[LINK];

	*pages = (struct pages){.count = (uint32_t)db_number(&count, "")};
	pages->failed = db_failed() ||
	    sqlite3_file_control(db_handle, NULL, SQLITE_FCNTL_FILE_POINTER, &pages->file) !=
		SQLITE_OK;
	if (pages->failed || !read_at(pages, 1, 0, header, HEADER))
		return;
	pages->size = two_bytes(header + PAGE_SIZE_AT);
	pages->size = pages->size != 1 ? pages->size : 65536;
	pages->usable = pages->size - header[RESERVED_AT];
	pages->has_map = four_bytes(header + LAST_ROOT_AT) != 0;
	pages->page = ARENA_ARRAY(&pages->arena, uint8_t, pages->size);
	pages->owner = ARENA_ARRAY(&pages->arena, uint8_t, pages->size + CELL_HEAD_MAX);
	for (uint32_t trunk = four_bytes(header + FIRST_TRUNK_AT);
	     trunk != 0 && pages->n_trunks < pages->count && read_at(pages, trunk, 0, link, LINK);
	     trunk = four_bytes(link))
		ARENA_PUSH(&pages->arena, pages->trunks, pages->n_trunks, trunk);
}

bool
pages_close(struct pages *pages)
{
	arena_free(&pages->arena);
	return !pages->failed &&
	    (pages->written == 0 ||
		pages->file->pMethods->xSync(pages->file, SQLITE_SYNC_NORMAL) == SQLITE_OK);
}
