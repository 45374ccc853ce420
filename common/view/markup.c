#include "common/view/markup.h"

#include <string.h>

#include "common/text.h"

#define GAP "\u200b" /* zero-width space: it splits what would be one token */
#define ELLIPSIS "\u2026"

/* Slack has no escape for the styles, and would show Markdown's, so look-alikes stand in. */
static const char *const stand_ins[128] = {['&'] = "&amp;",
    ['<'] = "&lt;",
    ['>'] = "&gt;",
    ['*'] = "\u2217",
    ['~'] = "\u223c",
    ['_'] = "\uff3f",
    ['\\'] = "\uff3c"};

static bool
is_letter(char c)
{
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
is_word(char c)
{
	return is_letter(c) || is_digit(c);
}

static bool
begins_line(const struct buf *out)
{
	return out->length == 0 || out->data[out->length - 1] == '\n';
}

/* Mentions and links are broken up in code spans too, since Slack looks for them there. */
static bool
needs_gap_after(const char *at, char before, bool code)
{
	if (at[0] == '@' || text_after(at, "](") != NULL || text_after(at, "://") != NULL)
		return true;
	if (code || at[1] == ' ' || at[1] == '\0')
		return false;
	if (at[0] == '#')
		return true;
	/* Emoji, schemes and host names, but not "12:30" or "1.5". */
	return (at[0] == ':' || at[0] == '.') && !(is_digit(before) && is_digit(at[1]));
}

/* Appends the character at `at`, and returns its length. */
static size_t
put_character(struct buf *out, const char *at, char before, bool code)
{
	unsigned char first = (unsigned char)at[0];
	size_t length = 1;

	while ((at[length] & 0xc0) == 0x80)
		length++;
	if (code || first >= COUNT(stand_ins) || stand_ins[first] == NULL ||
	    (first == '_' && is_word(before) && is_word(at[1])))
		buf_add(out, at, length);
	else
		buf_puts(out, stand_ins[first]);
	if (needs_gap_after(at, before, code))
		buf_puts(out, GAP);
	return length;
}

void
markup_sentence(struct buf *out, const char *sentence, size_t room)
{
	/*
	 * Room for a character with a backtick and a gap, then the closing backtick and the
	 * ellipsis.
	 */
	static const size_t reserve = 16;
	struct arena arena = {0};
	struct buf visible = {0};
	size_t end = out->length + room;
	bool in_name = false, wants_code = false, code = false;
	char before = ' ';

	text_visible(&visible, text_clean(&arena, sentence, strlen(sentence), room));

	const char *at = buf_text(&visible);

	while (*at != '\0' && out->length + reserve <= end) {
		if (*at == '`') {
			in_name = !in_name;
			at++;
			/* In code, Markdown would show the entities that Slack needs. */
			wants_code = in_name && strcspn(at, "`") == strcspn(at, "`&<>");
			before = ' ';
			continue;
		}
		if (code != wants_code)
			buf_puts(out, "`");
		code = wants_code;
		/* So that it cannot begin a heading, a list or a table. */
		if (begins_line(out) && !is_letter(*at))
			buf_puts(out, GAP);

		size_t length = put_character(out, at, before, code);

		before = *at;
		at += length;
	}
	buf_printf(out, "%s%s", code ? "`" : "", *at != '\0' ? ELLIPSIS : "");
	buf_free(&visible);
	arena_free(&arena);
}

/* Mattermost rewrites Slack's form of a link into its own. */
bool
markup_link(struct buf *out, const char *before, const char *url, const char *label, size_t room)
{
	struct buf link = {0};

	if (text_after(url, "https://") == NULL && text_after(url, "http://") == NULL)
		return false;
	buf_printf(&link, "%s<", before);
	for (; *url != '\0'; url++) {
		if (*url == '&')
			buf_puts(&link, "&amp;");
		else if (is_word(*url) || strchr("-._~:/?#[]=%+,;", *url) != NULL)
			buf_add(&link, url, 1);
		else
			buf_printf(&link, "%%%02X", (unsigned char)*url);
	}
	buf_printf(&link, "|%s>", label);

	bool fits = link.length <= room;

	if (fits)
		buf_puts(out, link.data);
	buf_free(&link);
	return fits;
}
