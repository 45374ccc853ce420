#include "common/text.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define INVALID UINT32_MAX

/* Decodes one character. A bad sequence returns INVALID and takes one byte. */
static size_t
decode(const char *text, size_t length, uint32_t *code)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *bytes = (const uint8_t *)text;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	*code = INVALID;
	size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || size > length)
		return 1;
	uint32_t value = bytes[0] & (0xffU >> (size + 1));
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 1;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 1;
	*code = value;
	return size;
}

char *
text_clean(struct arena *arena, const char *text, size_t length, size_t limit)
{
	size_t plain = 0;

	while (plain < length && plain < limit && (signed char)text[plain] > 0)
		plain++;
	if (plain == length || plain == limit)
		return arena_strndup(arena, text, plain);

	char *out = arena_alloc(arena, LESSER(3 * length, limit) + 1);
	size_t used = 0;
	for (size_t at = 0, size; at < length; at += size) {
		uint32_t code;

		size = decode(text + at, length - at, &code);
		bool bad = code == INVALID || code == 0;
		size_t written = bad ? strlen(REPLACEMENT) : size;
		if (used + written > limit)
			break;
		memcpy(out + used, bad ? REPLACEMENT : text + at, written);
		used += written;
	}
	out[used] = '\0';
	return out;
}

bool
text_is_utf8(const char *text)
{
	uint32_t code = 0;

	for (size_t at = 0, length = strlen(text); at < length && code != INVALID;)
		at += decode(text + at, length - at, &code);
	return code != INVALID;
}

static bool
is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	    code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	    (code >= 0x2066 && code <= 0x2069);
}

void
text_visible_lines(struct buf *out, const char *text, size_t length)
{
	for (size_t at = 0, size; at < length; at += size) {
		uint32_t code;

		size = decode(text + at, length - at, &code);
		if (code == INVALID)
			buf_puts(out, REPLACEMENT);
		else if (code != '\n' && is_control(code))
			buf_printf(out, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
		else
			buf_add(out, text + at, size);
	}
}

void
text_visible(struct buf *out, const char *text)
{
	for (;;) {
		size_t line = strcspn(text, "\n");

		text_visible_lines(out, text, line);
		if (text[line] == '\0')
			return;
		buf_puts(out, "\\n");
		text += line + 1;
	}
}

void
text_load_widths(void)
{
	/* Only the character tables: cJSON reads numbers by the locale, which must stay "C". */
	uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
}

/* How many bytes of visible text fit in `width` cells, and how many cells they take. */
static size_t
fit(const struct buf *text, int width, int *taken)
{
	size_t at = 0;

	for (*taken = 0; at < text->length;) {
		uint32_t code;
		size_t size = decode(text->data + at, text->length - at, &code);
		int cells = wcwidth((wchar_t)code);

		cells = cells < 0 ? 1 : cells;
		if (*taken + cells > width)
			break;
		*taken += cells;
		at += size;
	}
	return at;
}

int
text_width(const char *text)
{
	struct buf visible = {0};
	int width;

	text_visible(&visible, text);
	fit(&visible, INT32_MAX / 2, &width);
	buf_free(&visible);
	return width;
}

void
text_column(struct buf *out, const char *text, int width)
{
	struct buf visible = {0};
	int taken;

	text_visible(&visible, text);
	if (fit(&visible, width, &taken) == visible.length) {
		buf_add(out, visible.data, visible.length);
	} else {
		buf_add(out, visible.data, fit(&visible, width - 1, &taken));
		buf_puts(out, "…");
		taken++;
	}
	buf_repeat(out, " ", width - taken);
	buf_free(&visible);
}

void
text_json(struct buf *out, const char *text)
{
	buf_puts(out, "\"");
	for (size_t at = 0, length = strlen(text), size; at < length; at += size) {
		uint32_t code;

		size = decode(text + at, length - at, &code);
		if (code == INVALID)
			buf_puts(out, REPLACEMENT);
		else if (code == '"' || code == '\\')
			buf_printf(out, "\\%c", (char)code);
		else if (is_control(code))
			buf_printf(out, "\\u%04x", code);
		else
			buf_add(out, text + at, size);
	}
	buf_puts(out, "\"");
}

char *
text_hex(char *out, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		out[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
		out[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
	}
	out[2 * size] = '\0';
	return out;
}

bool
text_unhex(uint8_t *out, const char *digits, size_t size)
{
	for (size_t i = 0; i < 2 * size; i++) {
		int c = (unsigned char)digits[i], letter = c | 0x20, value;

		if (c >= '0' && c <= '9')
			value = c - '0';
		else if (letter >= 'a' && letter <= 'f')
			value = letter - 'a' + 10;
		else
			return false;
		out[i / 2] = (uint8_t)(i % 2 == 0 ? value << 4 : out[i / 2] | value);
	}
	return true;
}

char *
text_lower(char *text)
{
	for (char *c = text; *c != '\0'; c++)
		if (*c >= 'A' && *c <= 'Z')
			*c += 'a' - 'A';
	return text;
}

const char *
text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *
text_plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

struct text_short
text_duration(double seconds)
{
	struct text_short out;
	int whole = seconds > 0 ? (int)LESSER(seconds + 0.5, 2e9) : 0;

	if (seconds >= 0.0005 && seconds < 0.9995)
		snprintf(out.text, sizeof(out.text), "%.0fms", seconds * 1000);
	else if (whole < 60)
		snprintf(out.text, sizeof(out.text), "%ds", whole);
	else if (whole < 3600)
		snprintf(out.text, sizeof(out.text), "%dm %02ds", whole / 60, whole % 60);
	else if (whole < 100 * 3600)
		snprintf(out.text, sizeof(out.text), "%dh %02dm", whole / 3600, whole / 60 % 60);
	else
		snprintf(out.text, sizeof(out.text), "%dd %02dh", whole / 86400, whole / 3600 % 24);
	return out;
}

struct text_short
text_size(double bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	struct text_short out;
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < COUNT(units); unit++)
		bytes /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0, bytes, units[unit]);
	return out;
}

struct text_short
text_time(int64_t unix_ms)
{
	struct text_short out = {"?"};
	time_t seconds = unix_ms / 1000;
	struct tm parts;

	if (gmtime_r(&seconds, &parts) != NULL)
		strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
	return out;
}

uint32_t
text_digest(const char *text)
{
	uint32_t hash = 0x811c9dc5;

	for (const char *c = text; *c != '\0'; c++)
		hash = (hash ^ (uint8_t)*c) * 0x01000193;
	return hash;
}
