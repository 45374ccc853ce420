#include "daemon/config/labkit.h"

#include <string.h>
#include <strings.h>

#include "common/base.h"
#include "common/codec.h"
#include "common/text.h"

static char *
decode(struct arena *arena, char *text)
{
	for (char *plus = text; (plus = strchr(plus, '+')) != NULL;)
		*plus = ' ';
	return codec_unpercent(arena, text, strlen(text));
}

/* Of a repeated option, the first counts. */
static const char *
read_options(struct arena *arena, struct labkit *labkit, char *query)
{
	const char *sampler = NULL;

	for (char *value; (value = strsep(&query, "&")) != NULL;) {
		char *name = decode(arena, strsep(&value, "="));

		if (name == NULL || (value != NULL && (value = decode(arena, value)) == NULL))
			return "an option has a bad % escape";
		if (value == NULL || value[0] == '\0')
			continue;
		if (text_after(name, "header_") != NULL) {
			Pair *header = arena_message(arena, &pair__descriptor);

			header->key = name + strlen("header_");
			header->value = value;
			ARENA_PUSH(arena, labkit->headers, labkit->n_headers, header);
		} else if (strcmp(name, "service_name") == 0 && labkit->service_name == NULL) {
			labkit->service_name = value;
		} else if (strcmp(name, "sampler") == 0 && sampler == NULL) {
			sampler = value;
		} else if (strcmp(name, "sampler_param") == 0 && labkit->ratio == NULL) {
			labkit->ratio = value;
		}
	}
	/* "const" is Ruby LabKit's, with a parameter of 0 or 1. */
	if (sampler != NULL && strcasecmp(sampler, "probabilistic") != 0 &&
	    strcasecmp(sampler, "const") != 0)
		labkit->ratio = NULL;
	return NULL;
}

const char *
labkit_parse(struct arena *arena, struct labkit *labkit, const char *text)
{
	static const char *const schemes[][2] = {
	    {"otlp://", "http"}, {"otlps://", "https"}, {"otlp+tls://", "https"}};

	for (size_t i = 0; i < COUNT(schemes); i++) {
		size_t length = strlen(schemes[i][0]);

		if (strncasecmp(text, schemes[i][0], length) != 0)
			continue;

		char *query = arena_strndup(arena, text + length, strcspn(text + length, "#"));
		char *path = strsep(&query, "?"), *host = strsep(&path, "/");
		const char *fault = read_options(arena, labkit, query);

		if (fault != NULL)
			*labkit = (struct labkit){0};
		else
			labkit->url = arena_printf(arena, "%s://%s/%s", schemes[i][1], host,
			    path != NULL && path[0] != '\0' ? path : "v1/traces");
		return fault;
	}
	return "the scheme is not otlp, otlps or otlp+tls";
}
