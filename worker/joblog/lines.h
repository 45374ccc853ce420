/*
 * Cuts a job log into lines and section markers, in constant memory, however its bytes arrive.
 * A carriage return ends a line too. Of a long line, only the start and the end are seen.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/model.h"

#define LINES_KEPT 1024
#define LINES_HEADER_SIZE 32

struct lines;

struct lines_events {
	/*
	 * The text has a NUL after it. True if it was understood, so that its continuation is not
	 * needed.
	 */
	bool (*line)(struct lines *, const char *text, size_t length);
	void (*marker)(struct lines *, bool start, const char *name, int64_t time);
};

/* Streams interleave in a timestamped log, and each continues its own line. */
struct lines_stream {
	char text[LINES_KEPT + 1];
	size_t length;
	bool understood;
	size_t sealed; /* bytes seen of the escape that must follow a marker */
	struct {
		bool waits, start;
		int64_t time;
		char name[MODEL_NAME_MAX + 1];
	} marker;
};

/* Zero it, and set `events`. */
struct lines {
	const struct lines_events *events;
	enum { LINES_UNKNOWN, LINES_PLAIN, LINES_STAMPED } format;
	bool in_text; /* past this line's header */
	char header[LINES_HEADER_SIZE], stamp[LINES_HEADER_SIZE];
	size_t header_length;
	struct lines_stream streams[4];
	struct lines_stream *stream; /* NULL for a service's output */
};

void lines_feed(struct lines *, const char *data, size_t size);
void lines_finish(struct lines *);
/* The current line's time in Unix nanoseconds, or 0 in a plain log. */
int64_t lines_time(const struct lines *);

/* Copies a line without its colour codes, and without blanks at its end. */
void lines_strip(char out[LINES_KEPT + 1], const char *text, size_t length);
/* The length of the colour code that `text` starts with, or 0. */
size_t lines_escape(const char *text);
