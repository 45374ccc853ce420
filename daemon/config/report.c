#include "daemon/config/report.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/model.h"
#include "common/pattern.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/config/nearest.h"

#define ENTRIES_MAX 1000
#define PRICE_MAX 1e6
#define TEAM_NAME_MAX 64
#define ID_DIGITS 16
#define DIGITS "0123456789"

static void
check_room(struct loader *loader, size_t count)
{
	if (count == ENTRIES_MAX)
		loader_fail(loader, "more than %d entries", ENTRIES_MAX);
}

/* Refuses what would be taken literally, and so would silently match nothing. */
static char *
checked_pattern(struct loader *loader, const char *text)
{
	const char *body = text + (text[0] == '!'), *bracket = strrchr(body, '[');
	size_t length = strlen(body);

	if (length == 0)
		loader_fail(loader, "a pattern is empty");
	if (length > MODEL_NAME_MAX || !text_is_utf8(text))
		loader_fail(loader, "a pattern is at most %d bytes of UTF-8", MODEL_NAME_MAX);
	if (body[0] == ' ' || body[length - 1] == ' ')
		loader_fail(loader, "\"%.60s\" begins or ends with a space", text);
	if (bracket != NULL && strchr(bracket, ']') == NULL)
		loader_fail(loader, "\"%.60s\" has a [ that is never closed", text);
	if (body[0] == '^' || body[length - 1] == '$' || strstr(body, "-.*") ||
	    strstr(body, "/.*") || strcmp(body, ".*") == 0)
		loader_fail(loader,
		    "\"%.60s\" looks like a regular expression; write a shell pattern, as in \"acme/pay-*\"",
		    text);
	return arena_strdup(&loader->arena, text);
}

static char *
checked_projects(struct loader *loader, const char *text)
{
	char *pattern = checked_pattern(loader, text);

	if (strstr(text, "://") != NULL)
		loader_fail(
		    loader, "expected a project's path, such as acme/shop, and not its URL");
	if (strchr(text, ',') != NULL)
		loader_fail(loader, "\"%.60s\" holds a comma; give each pattern on its own", text);
	if (text[strlen(text) - 1] == '/')
		loader_fail(
		    loader, "\"%.60s\" ends with a slash; for a whole group, add \"*\"", text);
	return pattern;
}

static double
checked_price(struct loader *loader, const char *runner_class, const char *text)
{
	bool is_decimal = text[strspn(text, DIGITS ".eE+-")] == '\0';
	double price;

	/* Between braces, YAML reads "a: 0,08" as a price of 0 and a class "08" without one. */
	if (strchr(text, ',') != NULL ||
	    (text[0] == '\0' && isdigit((unsigned char)runner_class[0]) &&
		runner_class[strspn(runner_class, DIGITS ".")] == '\0'))
		loader_fail(
		    loader, "a price has a comma; write it with a decimal point, as in 0.08");
	if (text[0] == '\0')
		loader_fail(loader, "the price is missing");
	if (!is_decimal || !units_real(text, &price))
		loader_fail(loader,
		    "\"%.60s\" is not a price; write the number alone, as in 0.08, and name the currency in report.currency",
		    text);
	if (price < 0 || price > PRICE_MAX)
		loader_fail(loader, "a price is from 0 to %.0f", PRICE_MAX);
	return price;
}

void
report_take_price(struct loader *loader, const char *runner_class, const char *text)
{
	Config *config = loader->config;
	Price *price = arena_message(&loader->arena, &price__descriptor);

	check_room(loader, config->n_prices);
	price->runner_class = checked_pattern(loader, runner_class);
	price->per_minute = checked_price(loader, runner_class, text);
	if (runner_class[0] == '!')
		loader_fail(
		    loader, "a price cannot exclude; put the exception first, with its own price");
	for (size_t i = 0; i < config->n_prices; i++) {
		const char *earlier = config->prices[i]->runner_class;

		/*
		 * Only a star is sure to match everything that another pattern's wildcards match.
		 */
		if (strpbrk(earlier, "?[") == NULL && pattern_matches(earlier, runner_class))
			loader_fail(loader,
			    "this price would never count, since \"%.60s\" matches first; put it before that one",
			    earlier);
	}
	ARENA_PUSH(&loader->arena, config->prices, config->n_prices, price);
}

void
report_take_whole_minutes(struct loader *loader, const char *unused, const char *pattern)
{
	static const char *const flags[] = {"true", "false", "yes", "no"};
	Config *config = loader->config;

	for (size_t i = 0; i < COUNT(flags); i++)
		if (strcasecmp(pattern, flags[i]) == 0)
			loader_fail(
			    loader, "expected patterns of runner classes; \"*\" is all of them");
	check_room(loader, config->n_whole_minutes);
	ARENA_PUSH(&loader->arena, config->whole_minutes, config->n_whole_minutes,
	    checked_pattern(loader, pattern));
}

void
report_take_team(struct loader *loader, const char *name, const char *pattern)
{
	Config *config = loader->config;
	Team *team = config->n_teams > 0 ? config->teams[config->n_teams - 1] : NULL;

	if (team == NULL || strcmp(team->name, name) != 0) {
		if (name[0] == '\0' || strlen(name) > TEAM_NAME_MAX)
			loader_fail(loader, "a team's name has 1 to %d bytes", TEAM_NAME_MAX);
		check_room(loader, config->n_teams);
		team = arena_message(&loader->arena, &team__descriptor);
		team->name = arena_strdup(&loader->arena, name);
		ARENA_PUSH(&loader->arena, config->teams, config->n_teams, team);
	}
	check_room(loader, team->n_projects);
	ARENA_PUSH(
	    &loader->arena, team->projects, team->n_projects, checked_projects(loader, pattern));
}

void
report_take_ignored(struct loader *loader, const char *field, const char *pattern)
{
	static const char *const names[] = {"repo", "workflow", "job"};
	Config *config = loader->config;
	struct nearest nearest = {0};

	if (field == NULL) {
		check_room(loader, config->n_ignored);
		ARENA_PUSH(&loader->arena, config->ignored, config->n_ignored,
		    arena_message(&loader->arena, &ignored__descriptor));
		return;
	}

	Ignored *rule = config->ignored[config->n_ignored - 1];
	char **places[] = {&rule->repo, &rule->workflow, &rule->job};

	for (size_t i = 0; i < COUNT(names); i++) {
		nearest_consider(&nearest, field, names[i]);
		if (strcmp(field, names[i]) != 0)
			continue;
		if (**places[i] != '\0')
			loader_fail(loader, "already set; begin another entry with \"-\"");
		if (places[i] == &rule->workflow && strstr(pattern, ".github/workflows/") != NULL)
			loader_fail(loader, "name the workflow by its file alone, as in docs.yml");
		*places[i] = (places[i] == &rule->repo ? checked_projects : checked_pattern)(
		    loader, pattern);
		return;
	}
	loader_fail(loader, "unknown key; did you mean \"%s\"?", nearest.word);
}

void
report_take_muted(struct loader *loader, const char *unused, const char *id)
{
	Config *config = loader->config;
	char *lower = arena_strdup(&loader->arena, id);

	if (strlen(id) != ID_DIGITS || id[strspn(id, DIGITS "abcdefABCDEF")] != '\0')
		loader_fail(loader,
		    "\"%.60s\" is not a finding's id, which has %d hexadecimal digits", id,
		    ID_DIGITS);
	for (char *digit = lower; *digit != '\0'; digit++)
		*digit = (char)tolower((unsigned char)*digit);
	check_room(loader, config->n_muted);
	ARENA_PUSH(&loader->arena, config->muted, config->n_muted, lower);
}

static void
check_currency(struct loader *loader, char *code)
{
	bool is_code = strlen(code) == 3;

	for (char *letter = code; *letter != '\0'; letter++) {
		is_code &= isalpha((unsigned char)*letter) != 0;
		*letter = (char)toupper((unsigned char)*letter);
	}
	loader_seek(loader, "report.currency");
	if (!is_code)
		loader_fail(loader, "expected a currency's three letters, such as USD or EUR");
}

static void
check_audience(struct loader *loader, const Exporter *destination)
{
	const Config *config = loader->config;

	loader_seek(loader, arena_printf(&loader->arena, "%s.teams", destination->name));
	for (size_t i = 0; i < destination->n_teams; i++) {
		struct nearest nearest = {0};
		bool known = false;

		for (size_t k = 0; k < config->n_teams; k++) {
			known |= strcmp(config->teams[k]->name, destination->teams[i]) == 0;
			nearest_consider(&nearest, destination->teams[i], config->teams[k]->name);
		}
		if (!known && nearest.word[0] != '\0')
			loader_fail(loader, "report.teams has no \"%.60s\"; did you mean \"%s\"?",
			    destination->teams[i], nearest.word);
		if (!known)
			loader_fail(loader, "report.teams has no \"%.60s\"", destination->teams[i]);
	}
}

void
report_resolve(struct loader *loader)
{
	if (!loader_for(loader, ROLE_ANALYST))
		return;
	check_currency(loader, loader->config->currency);
	for (size_t i = 0; i < loader->config->n_exporters; i++)
		check_audience(loader, loader->config->exporters[i]);
}
