/* Keeps users' text as text: valid UTF-8 on the wire, and inert on terminals and in JSON. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

/* A copy of at most `limit` bytes, cut between characters, with U+FFFD for bad bytes and NUL. */
char *text_clean(struct arena *, const char *text, size_t length, size_t limit);
bool text_is_utf8(const char *text);

/* Appends text with control and direction-changing characters spelled out as escapes. */
void text_visible(struct buf *, const char *text);

/* The same for text of several lines, whose newlines stay. */
void text_visible_lines(struct buf *, const char *text, size_t length);

/* Appends visible text cut or padded to exactly `width` terminal cells. */
void text_column(struct buf *, const char *text, int width);
int text_width(const char *text);

/* Loads the character widths, which is a file read: call it before confinement. */
void text_load_widths(void);

/* Appends a quoted JSON string. */
void text_json(struct buf *, const char *text);

/* Writes 2 * size digits and a NUL. */
char *text_hex(char *out, const uint8_t *bytes, size_t size);

/* Reads exactly 2 * size hex digits. */
bool text_unhex(uint8_t *out, const char *digits, size_t size);

/* Lowers the ASCII letters in place. */
char *text_lower(char *text);

/* What follows `prefix` in `text`, or NULL. */
const char *text_after(const char *text, const char *prefix);

/* The plural ending for `count`: "" for one, otherwise "s". */
const char *text_plural(int64_t count);

/* As people say it: "850ms", "42s", "4m 05s", "2h 10m". */
struct text_short {
	char text[32];
};
struct text_short text_duration(double seconds);
struct text_short text_size(double bytes);
struct text_short text_time(int64_t unix_ms); /* RFC 3339, UTC */

/* FNV-1a. Stored names and marks come from it, so it must never change. */
uint32_t text_digest(const char *);
