#include "worker/buildkite/bktitle.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "worker/joblog/command.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* The Compose plugin's; then "COMMAND in service NAME". */
#define COMPOSE_RUNS ":docker: Running "

/* An option, a variable's assignment, or a URL with credentials or a query. */
static bool
is_argument(const char *word, size_t length)
{
	size_t dashes = strspn(word, "-"), variable = strspn(word, CAPITALS "0123456789_");

	return (dashes > 0 && isalpha((unsigned char)word[dashes])) ||
	    (variable > 0 && word[variable] == '=') ||
	    (memmem(word, length, "://", 3) != NULL && strcspn(word, "@? ") < length);
}

static size_t
length_before_arguments(const char *title)
{
	const char *end = title;

	for (const char *word = title; *word != '\0'; word = end + strspn(end, " ")) {
		size_t length = strcspn(word, " ");

		if (is_argument(word, length))
			break;
		end = word + length;
	}
	return (size_t)(end - title);
}

/* ":hammer:", or the emoji itself. A colon that stands alone is a command of the shell. */
static bool
starts_with_emoji(const char *title)
{
	return (unsigned char)title[0] > 0x7f ||
	    (title[0] == ':' && title[1 + strcspn(title + 1, ": ")] == ':');
}

static bool
is_command(const char *title, enum bktitle_origin origin)
{
	if (starts_with_emoji(title))
		return false;
	if (origin == BKTITLE_LIKELY_TRACE || memchr(title, '=', strcspn(title, " ")) != NULL)
		return true;
	if (isupper((unsigned char)title[0]))
		return origin == BKTITLE_MAYBE_TRACE && strstr(title, " '") != NULL;
	return origin == BKTITLE_MAYBE_TRACE || title[length_before_arguments(title)] != '\0';
}

void
bktitle_name(char name[LINES_KEPT + 1], const char *title, enum bktitle_origin origin)
{
	const char *composed = text_after(title, COMPOSE_RUNS), *prompted = text_after(title, "$ ");
	char program[COMMAND_NAME_SIZE];

	if (composed != NULL && composed[0] != ' ' && strstr(composed, " in service ") != NULL) {
		command_name(program, composed);
		snprintf(name, LINES_KEPT + 1, COMPOSE_RUNS "%s", program);
	} else if (prompted != NULL || is_command(title, origin)) {
		command_name(name, prompted != NULL ? prompted : title);
	} else {
		snprintf(name, LINES_KEPT + 1, "%.*s", (int)length_before_arguments(title), title);
	}
}
