#include "common/url.h"

#include <string.h>

#include "common/model.h"
#include "common/text.h"

#define CLONE_MAX 512

/*
 * People leave "/", "?", "#" and "@" in passwords unescaped, so credentials run to the last "@".
 * Only after a start that is plainly a host name does an "@" belong to the path or the query.
 */
static const char *
after_credentials(const char *rest)
{
	size_t length = strcspn(rest, "/?#");
	bool is_host = memchr(rest, '.', length) != NULL && strcspn(rest, ":@") >= length;
	const char *at = strrchr(rest, '@');

	return at != NULL && !is_host ? at + 1 : rest;
}

bool
url_parse(struct arena *arena, struct url *url, const char *text)
{
	const char *rest = text_after(text, "https://");

	url->tls = rest != NULL;
	if (rest == NULL && (rest = text_after(text, "http://")) == NULL)
		return false;
	rest = after_credentials(rest);
	size_t length = strcspn(rest, "/?#");
	url->instance = text_lower(arena_strndup(arena, rest, length));
	char *bracket = url->instance[0] == '[' ? strchr(url->instance, ']') : NULL,
	     *port = strchr(bracket != NULL ? bracket : url->instance, ':');
	/* A port that is not a number may be a password, in a truncated address. */
	if (port != NULL && port[1 + strspn(port + 1, "0123456789")] != '\0')
		return false;
	if (port != NULL && strcmp(port, url->tls ? ":443" : ":80") == 0)
		*port = '\0';

	rest += length;
	for (length = strcspn(rest, "?#"); length > 0 && rest[length - 1] == '/';)
		length--;
	url->path = arena_strndup(arena, rest, length);
	return url->instance[0] != '\0' && strlen(url->instance) <= MODEL_NAME_MAX;
}

char *
url_text(struct arena *arena, const struct url *url)
{
	return arena_printf(
	    arena, "%s://%s%s", url->tls ? "https" : "http", url->instance, url->path);
}

char *
url_repository_page(struct arena *arena, const char *clone)
{
	const char *ssh = text_after(clone, "ssh://"), *scheme_end = strstr(clone, "://");
	const char *rest = after_credentials(scheme_end != NULL ? scheme_end + 3 : clone);
	char *place = text_clean(arena, rest, strlen(rest), CLONE_MAX), *colon = strchr(place, ':');
	bool clear = text_after(clone, "http://") != NULL;
	struct url url;

	if (scheme_end == NULL && colon != NULL) /* git@host:path */
		*colon = '/';
	else if (ssh == NULL && !clear && text_after(clone, "https://") == NULL)
		return "";
	if (!url_parse(arena, &url, arena_printf(arena, "http%s://%s", clear ? "" : "s", place)) ||
	    url.path[0] == '\0')
		return "";
	if (ssh != NULL)
		url.instance[strcspn(url.instance, ":")] = '\0';

	char *suffix = strrchr(url.path, '.');

	if (suffix != NULL && model_same(suffix, ".git"))
		*suffix = '\0';
	return url_text(arena, &url);
}
