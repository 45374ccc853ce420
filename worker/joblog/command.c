#include "worker/joblog/command.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define WORD_MAX 39
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/*
 * Only for these programs is the first argument known to be a subcommand. For any other it may be a
 * secret.
 */
static const char has_subcommands[] =
    " ansible-galaxy apk apt apt-get aws az bazel bazelisk brew buildah buildctl bun bundle cabal "
    "cargo composer conan conda cosign crane dart deno dnf docker docker-compose dotnet flutter "
    "gcloud gem gh git glab go golangci-lint gradle gradlew helm just kubectl kustomize lerna make "
    "mix mvn mvnw nix npm npx nx packer pdm pip pip3 pipenv pnpm pod podman poetry pre-commit "
    "pulumi rails rake ruff rustup sbt skopeo stack swift task terraform terragrunt tofu trivy "
    "turbo uv vault yarn yum zypper ";
static const char wrappers[] = " command env exec nice sudo time ";

struct word {
	const char *text;
	size_t length;
};

/* The next shell word. Quotes and substitutions keep their blanks inside it. */
static struct word
next_word(const char **cursor)
{
	const char *start = *cursor + strspn(*cursor, " \t;&|({!"), *at = start;
	char quote = '\0';
	int depth = 0;

	for (; *at != '\0' && (quote != '\0' || depth > 0 || strchr(" \t;&|<>)", *at) == NULL);
	     at++) {
		if (*at == '\\' && quote != '\'' && at[1] != '\0')
			at++;
		else if (*at == quote)
			quote = '\0';
		else if (quote == '\'')
			continue;
		else if (*at == '(' || *at == '{')
			depth++;
		else if (*at == ')' || *at == '}')
			depth -= depth > 0;
		else if (quote == '\0' && strchr("'\"`", *at) != NULL)
			quote = *at;
	}
	*cursor = at;
	return (struct word){start, (size_t)(at - start)};
}

static bool
is_made_of(struct word word, const char *characters)
{
	return word.length > 0 && word.length <= WORD_MAX &&
	    strspn(word.text, characters) >= word.length;
}

static bool
is_listed(const char *list, struct word word)
{
	char padded[WORD_MAX + 3];

	snprintf(padded, sizeof(padded), " %.*s ", (int)word.length, word.text);
	return word.length <= WORD_MAX && strstr(list, padded) != NULL;
}

static bool
is_assignment(struct word word)
{
	return memchr(word.text, '=', word.length) != NULL;
}

void
command_name(char name[COMMAND_NAME_SIZE], const char *line)
{
	struct word program = next_word(&line);

	while (is_assignment(program) || is_listed(wrappers, program))
		program = next_word(&line);
	if (program.length >= 2 && strchr("'\"", program.text[0]) != NULL)
		program = (struct word){program.text + 1, program.length - 2};
	const char *slash = memrchr(program.text, '/', program.length);
	if (slash != NULL)
		program =
		    (struct word){slash + 1, program.length - (size_t)(slash + 1 - program.text)};
	if (!is_made_of(program, ALPHANUMERIC "_.+-[") || program.text[0] == '-') {
		snprintf(name, COMMAND_NAME_SIZE, "(shell)");
		return;
	}

	bool goes_on = strchr(";&|", line[strspn(line, " \t")]) == NULL;
	struct word verb = next_word(&line);
	if (!goes_on || !is_listed(has_subcommands, program) ||
	    !islower((unsigned char)verb.text[0]) || !is_made_of(verb, ALPHANUMERIC ":_-"))
		verb.length = 0;
	snprintf(name, COMMAND_NAME_SIZE, "%.*s%s%.*s", (int)program.length, program.text,
	    verb.length > 0 ? " " : "", (int)verb.length, verb.text);
}
