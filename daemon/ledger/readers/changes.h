/* Which pages of the database have been written, according to the write-ahead log. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* Zeroed, it follows nothing. */
struct changes {
	LIST_ENTRY(changes) entry;
	bool followed, lost;
	int64_t data_version;
	ProtobufCBinaryData bits; /* page 1 is the lowest */
};

/* Notes the pages of all later commits. */
void changes_follow(struct changes *);
void changes_end(struct changes *);
/* False if some may be missing, as when another process has written. */
bool changes_are_complete(const struct changes *);

void changes_mark(struct changes *, uint32_t page);
/* Returns whether a page is marked, and clears the mark. */
bool changes_take(struct changes *, uint32_t page);

/* After each commit and before any checkpoint, with the length of the log. */
void changes_note_commit(int frames);
