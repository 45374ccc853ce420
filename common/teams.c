#include "common/teams.h"

#include <string.h>

#include "common/base.h"
#include "common/text.h"

#define QUOTED_MAX 64
#define LISTED_BYTES 360 /* an error reply must fit a small message */

static bool
is_known(const Config *config, const char *name)
{
	for (size_t i = 0; i < config->n_teams; i++)
		if (strcmp(config->teams[i]->name, name) == 0)
			return true;
	return false;
}

static const char *
list_known(struct arena *arena, const Config *config)
{
	const char *list = "the teams are";

	if (config->n_teams == 0)
		return "the configuration has no report.teams";
	for (size_t i = 0; i < config->n_teams; i++) {
		if (strlen(list) + strlen(config->teams[i]->name) > LISTED_BYTES)
			return arena_printf(arena, "%s and %zu more", list, config->n_teams - i);
		list =
		    arena_printf(arena, "%s%s %s", list, i > 0 ? "," : "", config->teams[i]->name);
	}
	return list;
}

const char *
teams_fault(struct arena *arena, const Config *config, char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!is_known(config, names[i]))
			return arena_printf(arena, "there is no team \"%s\"; %s",
			    text_clean(arena, names[i], strlen(names[i]), QUOTED_MAX),
			    list_known(arena, config));
	return NULL;
}
