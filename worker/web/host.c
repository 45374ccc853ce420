#include "worker/web/host.h"

#include <string.h>

#include "common/arena.h"
#include "common/network.h"
#include "common/text.h"

/* Of "name:port" or "[v6]:port", with or without the port; NULL if it is neither. */
static const char *
name_in(struct arena *arena, const char *authority)
{
	bool bracketed = authority[0] == '[';
	const char *name = authority + bracketed;
	size_t length = strcspn(name, bracketed ? "]" : ":");
	const char *rest = bracketed ? text_after(name + length, "]") : name + length;

	if (rest != NULL && *rest == ':')
		rest += 1 + strspn(rest + 1, "0123456789");
	return rest != NULL && *rest == '\0' ? text_lower(arena_strndup(arena, name, length))
					     : NULL;
}

static bool
is_loopback(const char *name)
{
	return strcmp(name, "localhost") == 0 || strcmp(name, "127.0.0.1") == 0 ||
	    strcmp(name, "::1") == 0;
}

static bool
fits(const char *name, const char *ours)
{
	struct network address;

	if (ours == NULL)
		return false;
	/* A listener on every address accepts any address as a name. */
	if (ours[0] == '\0' || strcmp(ours, "0.0.0.0") == 0 || strcmp(ours, "::") == 0)
		return is_loopback(name) || (!strchr(name, '/') && network_parse(&address, name));
	return strcmp(name, ours) == 0 || (is_loopback(name) && is_loopback(ours));
}

bool
host_is_ours(const char *header, const char *endpoint, const char *url)
{
	struct arena arena = {0};
	const char *name = header != NULL ? name_in(&arena, header) : NULL;
	const char *slashes = strstr(url, "//");
	bool ours = name != NULL &&
	    (fits(name, name_in(&arena, endpoint)) ||
		(slashes != NULL && fits(name, name_in(&arena, slashes + 2))));

	arena_free(&arena);
	return ours;
}
