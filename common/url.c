#include "common/url.h"

#include <string.h>

#include "common/model.h"
#include "common/text.h"

bool
url_parse(struct arena *arena, struct url *url, const char *text)
{
	const char *rest = text_after(text, "https://");

	url->tls = rest != NULL;
	if (rest == NULL && (rest = text_after(text, "http://")) == NULL)
		return false;
	size_t length = strcspn(rest, "/?#");
	char *host = arena_strndup(arena, rest, length), *at = strrchr(host, '@');
	url->instance = text_lower(at != NULL ? at + 1 : host);
	char *port = strrchr(url->instance, ':');
	if (port != NULL && strcmp(port, url->tls ? ":443" : ":80") == 0)
		*port = '\0';

	rest += length;
	for (length = strcspn(rest, "?#"); length > 0 && rest[length - 1] == '/';)
		length--;
	url->path = arena_strndup(arena, rest, length);
	return url->instance[0] != '\0' && strlen(url->instance) <= MODEL_NAME_MAX;
}
