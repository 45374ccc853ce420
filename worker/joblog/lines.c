#include "worker/joblog/lines.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/text.h"
#include "worker/json/timestamp.h"

#define SEAL "\033[0K"
#define SEAL_SIZE (sizeof(SEAL) - 1)
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define SECONDS_DIGITS_MAX 10
#define SECONDS_MAX (INT64_MAX / NS_PER_S)

/* Offsets in "2026-01-21T10:00:00.000001Z 00O+". */
enum { AT_FRACTION = 20, AT_ZONE = 26, AT_STREAM = 28, AT_PIPE = 30, AT_JOIN = 31 };

size_t
lines_escape(const char *text)
{
	size_t length = 2;

	if (text[0] != '\033' || text[1] != '[')
		return 0;
	while (text[length] >= ' ' && text[length] < '@')
		length++;
	return length + (text[length] != '\0');
}

void
lines_strip(char out[LINES_KEPT + 1], const char *text, size_t length)
{
	size_t n = 0;

	for (size_t i = 0; i < length;) {
		size_t escape = lines_escape(text + i);
		if (escape == 0)
			out[n++] = text[i];
		i += GREATER(escape, 1);
	}
	while (n > 0 && out[n - 1] == ' ')
		n--;
	out[n] = '\0';
}

int64_t
lines_time(const struct lines *lines)
{
	int64_t seconds = lines->format == LINES_STAMPED ? timestamp_civil(lines->stamp) : 0,
		micros = 0;

	for (int i = AT_FRACTION; i < AT_ZONE && isdigit((unsigned char)lines->stamp[i]); i++)
		micros = 10 * micros + (lines->stamp[i] - '0');
	return seconds != 0 ? seconds + 1000 * micros : 0;
}

/* Reads `text` as a marker if it is "start:SECONDS:NAME[OPTIONS]" or "end:…" up to `end`. */
static bool
read_marker(struct lines *lines, const char *text, const char *end)
{
	const char *start = text_after(text, "start:"),
		   *digits = start != NULL ? start : text_after(text, "end:");
	size_t n_digits = digits != NULL ? strspn(digits, "0123456789") : 0;

	if (n_digits == 0 || n_digits > SECONDS_DIGITS_MAX || digits[n_digits] != ':')
		return false;
	const char *name = digits + n_digits + 1, *after = name + strspn(name, NAME_CHARACTERS);
	if (after == name ||
	    (after != end &&
		(*after != '[' || memchr(after, ']', (size_t)(end - after)) != end - 1)))
		return false;

	struct lines_stream *stream = lines->stream;
	int64_t seconds = strtoll(digits, NULL, 10), stamp = lines_time(lines);
	stream->marker.waits = true;
	stream->marker.start = start != NULL;
	stream->marker.time = stamp != 0 ? stamp : LESSER(seconds, SECONDS_MAX) * NS_PER_S;
	snprintf(
	    stream->marker.name, sizeof(stream->marker.name), "%.*s", (int)(after - name), name);
	stream->sealed = 0;
	return true;
}

/* A marker ends at the carriage return, but need not begin its line. Returns what precedes it. */
static size_t
find_marker(struct lines *lines)
{
	static const char prefix[] = "section_";
	const char *text = lines->stream->text, *end = text + lines->stream->length;

	for (const char *at = text;
	     (at = memmem(at, (size_t)(end - at), prefix, sizeof(prefix) - 1)) != NULL; at++)
		if (read_marker(lines, at + sizeof(prefix) - 1, end))
			return (size_t)(at - text);
	return lines->stream->length;
}

static void
offer(struct lines *lines)
{
	struct lines_stream *stream = lines->stream;

	stream->text[stream->length] = '\0';
	if (!stream->understood && stream->length > 0)
		stream->understood = lines->events->line(lines, stream->text, stream->length);
}

static void
begin_line(struct lines_stream *stream)
{
	stream->length = 0;
	stream->understood = false;
}

static void
keep(struct lines *lines, const char *data, size_t size)
{
	struct lines_stream *stream = lines->stream;

	while (size > LINES_KEPT - stream->length) {
		size_t room = LINES_KEPT - stream->length;
		memcpy(stream->text + stream->length, data, room);
		data += room;
		size -= room;
		stream->length = LINES_KEPT;
		offer(lines);
		/*
		 * The line's start has been handled. What follows is kept only in case it ends in a
		 * marker.
		 */
		stream->understood = true;
		stream->length = LINES_KEPT / 2;
		memcpy(stream->text, stream->text + LINES_KEPT / 2, LINES_KEPT / 2);
	}
	memcpy(stream->text + stream->length, data, size);
	stream->length += size;
}

/* Takes bytes that hold no newline. */
static void
take_text(struct lines *lines, const char *data, const char *end)
{
	struct lines_stream *stream = lines->stream;

	while (stream != NULL && data < end) {
		if (stream->marker.waits) {
			stream->marker.waits = *data == SEAL[stream->sealed];
			if (!stream->marker.waits) {
				keep(lines, SEAL, stream->sealed);
				continue;
			}
			data++;
			if (++stream->sealed == SEAL_SIZE) {
				stream->marker.waits = false;
				lines->events->marker(lines, stream->marker.start,
				    stream->marker.name, stream->marker.time);
			}
			continue;
		}
		const char *stop = memchr(data, '\r', (size_t)(end - data));
		keep(lines, data, (size_t)((stop != NULL ? stop : end) - data));
		if (stop == NULL)
			break;
		stream->text[stream->length] = '\0';
		stream->length = find_marker(lines);
		offer(lines);
		begin_line(stream);
		data = stop + 1;
	}
}

static bool
is_header(const char *text)
{
	return text[4] == '-' && text[10] == 'T' && text[AT_FRACTION - 1] == '.' &&
	    text[AT_ZONE] == 'Z' && text[AT_ZONE + 1] == ' ' &&
	    (text[AT_PIPE] == 'O' || text[AT_PIPE] == 'E') &&
	    (text[AT_JOIN] == ' ' || text[AT_JOIN] == '+');
}

/* As in GitLab, the log's first bytes decide whether its lines have headers. */
static void
open_line(struct lines *lines, const char *header, size_t length)
{
	bool stamped = length == LINES_HEADER_SIZE && is_header(header);

	if (lines->format == LINES_UNKNOWN)
		lines->format = stamped ? LINES_STAMPED : LINES_PLAIN;
	lines->in_text = true;
	lines->header_length = 0;
	lines->stream = lines->streams;
	if (stamped) {
		memcpy(lines->stamp, header, LINES_HEADER_SIZE);
		if (header[AT_STREAM] != '0' || header[AT_STREAM + 1] == 'f')
			lines->stream = NULL;
		else
			lines->stream +=
			    2 * (header[AT_STREAM + 1] != '0') + (header[AT_PIPE] == 'E');
	}
	if (lines->stream != NULL && !(stamped && header[AT_JOIN] == '+')) {
		begin_line(lines->stream);
		lines->stream->marker.waits = false;
	}
	if (!stamped)
		take_text(lines, header, header + length);
}

/* Returns where the text begins, or `end`. `whole` says that the line ends there. */
static const char *
take_header(struct lines *lines, const char *data, const char *end, bool whole)
{
	size_t wanted = lines->format == LINES_PLAIN ? 0 : LINES_HEADER_SIZE - lines->header_length;
	size_t size = LESSER(wanted, (size_t)(end - data));

	if (size == LINES_HEADER_SIZE) {
		open_line(lines, data, size);
	} else {
		memcpy(lines->header + lines->header_length, data, size);
		lines->header_length += size;
		if (size == wanted || whole)
			open_line(lines, lines->header, lines->header_length);
	}
	return data + size;
}

void
lines_feed(struct lines *lines, const char *data, size_t size)
{
	for (const char *end = data + size; data < end;) {
		const char *newline = memchr(data, '\n', (size_t)(end - data)),
			   *stop = newline != NULL ? newline : end;
		if (!lines->in_text)
			data = take_header(lines, data, stop, newline != NULL);
		take_text(lines, data, stop);
		if (newline == NULL)
			break;
		/*
		 * Pass the line on now, since its stream may have no more output for a long time.
		 */
		if (lines->stream != NULL)
			offer(lines);
		lines->in_text = false;
		data = newline + 1;
	}
}

void
lines_finish(struct lines *lines)
{
	lines_feed(lines, "\n", 1);
}
