/*
 * Overwrites the bytes of the database file that hold no data, by
 * https://sqlite.org/fileformat.html. SQLite leaves old rows there, and has no suitable interface.
 * Even if it was always on, secure_delete misses the copies that stay behind when rows move between
 * pages. VACUUM misses nothing, but stops all writes while it copies the whole file, and needs a
 * log as large as the file.
 *
 * No byte in use changes, so neither a reader nor a crash can tell. The log must be empty and the
 * write lock held from pages_open() to pages_close().
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"

struct pages {
	sqlite3_file *file;
	struct arena arena;
	uint32_t count, size, usable;
	bool has_map; /* auto_vacuum's map, the only record of what a page is for */
	uint32_t *trunks; /* of the list of free pages */
	size_t n_trunks;
	uint8_t *page, *owner;
	int written;
	bool failed;
};

void pages_open(struct pages *);
void pages_wipe(struct pages *, uint32_t number);
/* Syncs. False if a read or a write has failed. */
bool pages_close(struct pages *);
