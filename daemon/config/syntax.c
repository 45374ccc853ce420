#include "daemon/config/syntax.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"

#define TAB "a tab is here; YAML is indented with spaces only"
#define TAG "in YAML a bare \"!\" starts a tag; put the value in quotes, as in \"!acme/payroll\""
#define ALIAS "in YAML a bare \"*\" starts an alias; put a pattern in quotes, as in \"*/docs\""
#define REFERENCE "between brackets or braces a reference needs quotes, as in \"${env:NAME}\""
#define FENCE "a Markdown code fence is here; delete the lines of backticks"
#define CURLY "a curly quotation mark is here; YAML takes only straight ones"
#define NO_BREAK "a no-break space is here, as pasted text often has; type a plain space for it"
#define WIDE "a typographic space is here, as pasted text often has; type a plain space for it"
#define INVISIBLE "a zero-width character is here, as pasted text often has; delete it"

/* Characters that look like a space, or are invisible, but that YAML treats as letters. */
static const struct blank {
	const char *text, *cause;
} blanks[] = {{"\u00a0", NO_BREAK}, {"\u2007", NO_BREAK}, {"\u202f", NO_BREAK}, {"\u2002", WIDE},
    {"\u2003", WIDE}, {"\u2009", WIDE}, {"\u3000", WIDE}, {"\u200b", INVISIBLE},
    {"\u2060", INVISIBLE}, {"\ufeff", INVISIBLE}};

static const struct blank *
blank_at(const char *text)
{
	for (size_t i = 0; i < COUNT(blanks); i++)
		if (text_after(text, blanks[i].text) != NULL)
			return &blanks[i];
	return NULL;
}

static bool
is_letter(char byte)
{
	return isalnum((unsigned char)byte) || (unsigned char)byte >= 0x80;
}

/* The first such blank on this line, except inside a phrase, where it may be intended. */
static const struct blank *
stray_blank(const char *line)
{
	for (const char *at = line; *at != '\0' && *at != '\n'; at++) {
		const struct blank *blank = blank_at(at);
		const char *next = blank != NULL ? at + strlen(blank->text) : NULL;

		if (blank != NULL &&
		    (at == line || !is_letter(at[-1]) || !is_letter(*next) || blank_at(next)))
			return blank;
	}
	return NULL;
}

/* libyaml counts from 0, in characters, and after a byte order mark. */
static const char *
locate(const char *yaml, size_t line, size_t column)
{
	const char *at = text_after(yaml, "\ufeff") != NULL ? yaml + strlen("\ufeff") : yaml;

	for (; line > 0 && *at != '\0'; at++)
		line -= *at == '\n' || (*at == '\r' && at[1] != '\n');
	for (; column > 0 && *at != '\0'; column--)
		for (at++; ((unsigned char)*at & 0xc0) == 0x80;)
			at++;
	return at;
}

static const char *
cause_at(const char *yaml, yaml_mark_t mark)
{
	const char *line = locate(yaml, mark.line, 0), *at = locate(line, 0, mark.column);
	const struct blank *blank = stray_blank(line);

	if (*at == '\t' || line[strspn(line, " ")] == '\t')
		return TAB;
	if (blank != NULL)
		return blank->cause;
	if (text_after(at, "```") != NULL)
		return FENCE;
	if (*at == '{' && at > line && at[-1] == '$')
		return REFERENCE;
	return *at == '!' ? TAG : *at == '*' ? ALIAS : NULL;
}

void
syntax_fail(struct loader *loader, const yaml_parser_t *parser, const char *yaml)
{
	const yaml_mark_t marks[] = {parser->problem_mark, parser->context_mark};
	size_t line = parser->problem_mark.line + 1;

	if (parser->error == YAML_READER_ERROR) { /* which gives an offset alone */
		for (size_t i = 0; i < parser->problem_offset; i++)
			line += yaml[i] == '\n';
		loader->at = (struct loader_mark){NULL, line};
		loader_fail(loader, "not UTF-8 text: %s", parser->problem);
	}
	for (size_t i = 0; i < (parser->context != NULL ? 2 : 1); i++) {
		const char *cause = cause_at(yaml, marks[i]);

		loader->at = (struct loader_mark){NULL, marks[i].line + 1};
		if (cause != NULL)
			loader_fail(loader, "%s", cause);
	}
	loader->at = (struct loader_mark){NULL, line};
	loader_fail(loader, "not valid YAML: %s%s%s",
	    parser->problem ? parser->problem : "out of memory", parser->context ? " " : "",
	    parser->context ? parser->context : "");
}

static const char *
misreading_of_plain(struct loader *loader, const yaml_event_t *event, const char *yaml)
{
	static const char *const quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"};
	const char *text = (const char *)event->data.scalar.value;
	const struct blank *blank = stray_blank(text);

	for (size_t i = 0; i < COUNT(quotes); i++)
		if (text_after(text, quotes[i]) != NULL)
			return CURLY;
	if (blank == NULL)
		return NULL;

	/* A value may have swallowed the lines after it. */
	const char *line = locate(yaml, event->start_mark.line, 0);

	for (; loader->at.line <= event->end_mark.line && !stray_blank(line); loader->at.line++)
		line = locate(line, 1, 0);
	return blank->cause;
}

const char *
syntax_misreading(struct loader *loader, const yaml_event_t *event, const char *yaml)
{
	const yaml_char_t *tag = event->type == YAML_SCALAR_EVENT ? event->data.scalar.tag
	    : event->type == YAML_SEQUENCE_START_EVENT		  ? event->data.sequence_start.tag
	    : event->type == YAML_MAPPING_START_EVENT		  ? event->data.mapping_start.tag
								  : NULL;

	loader->at = (struct loader_mark){NULL, event->start_mark.line + 1};
	/* Without its tag, "! acme/payroll" would include what it was to exclude. */
	if (tag != NULL && tag[0] == '!')
		return TAG;
	if (event->type == YAML_SCALAR_EVENT && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
		return misreading_of_plain(loader, event, yaml);
	return NULL;
}
