#include "daemon/config/web.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/url.h"
#include "daemon/config/listening.h"

#define BROWSERS_MAX 128
#define COST_MAX 17 /* htpasswd's own limit */
#define HASH_DIGITS "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* The block, or a dotted key of it. */
static bool
is_present(struct loader *loader)
{
	for (size_t i = 0; i < loader->n_marks; i++)
		if (text_after(loader->marks[i].path, "web.") != NULL)
			return true;
	return loader_seek(loader, "web");
}

/* "$2y$05$" and 53 digits. */
static bool
is_bcrypt(const char *hash)
{
	return strlen(hash) == 60 && text_after(hash, "$2") != NULL && strchr("aby", hash[2]) &&
	    hash[3] == '$' && strspn(hash + 4, "0123456789") == 2 && hash[6] == '$' &&
	    strspn(hash + 7, HASH_DIGITS) == 53;
}

/* Messages give the line's number, never its text. */
static void
add_user(struct loader *loader, char *line, size_t number)
{
	Config *config = loader->config;
	Pair *user = arena_message(&loader->arena, &pair__descriptor);

	user->key = strsep(&line, ":");
	user->value = strsep(&line, ": \t");
	if (user->key[0] == '\0' || user->value == NULL || !is_bcrypt(user->value))
		loader_fail(loader,
		    "line %zu is not a name and a bcrypt hash, as \"htpasswd -B\" writes them%s",
		    number, user->key[0] == '/' ? "; for a file, write ${file:PATH}" : "");

	long cost = strtol(user->value + 4, NULL, 10);

	if (cost < 4 || cost > COST_MAX)
		loader_fail(loader, "line %zu: the cost is not from 4 to %d", number, COST_MAX);
	for (size_t i = 0; i < config->n_web_users; i++)
		if (strcmp(config->web_users[i]->key, user->key) == 0)
			loader_fail(loader, "line %zu repeats the name of an earlier one", number);
	if (user->value[2] == 'y') /* the same algorithm, by the name that OpenBSD knows too */
		user->value[2] = 'b';
	ARENA_PUSH(&loader->arena, config->web_users, config->n_web_users, user);
}

static void
resolve_users(struct loader *loader)
{
	Config *config = loader->config;
	char *rest = arena_strdup(&loader->arena, config->web_htpasswd), *line;

	if (!loader_seek(loader, "web.htpasswd"))
		return;
	for (size_t number = 1; (line = strsep(&rest, "\n")) != NULL; number++) {
		line += strspn(line, " \t");
		line[strcspn(line, "\r")] = '\0';
		if (line[0] != '\0' && line[0] != '#')
			add_user(loader, line, number);
	}
	if (config->n_web_users == 0)
		loader_warn(loader, "names no user, so nobody can see the pages");
	config->web_asks_password = true;
	config->web_htpasswd = "";
}

static void
resolve_addresses(struct loader *loader)
{
	Config *config = loader->config;
	struct url url;

	if (config->web_url[0] != '\0' && loader_seek(loader, "web.url")) {
		if (!url_parse(&loader->arena, &url, config->web_url) || url.path[0] != '\0')
			loader_fail(loader,
			    "expected an address with no path, such as https://ci.example.com");
		config->web_url =
		    arena_printf(&loader->arena, "http%s://%s", url.tls ? "s" : "", url.instance);
	}
	if (config->web_trace_url[0] != '\0' && loader_seek(loader, "web.trace_url") &&
	    (!url_parse(&loader->arena, &url, config->web_trace_url) ||
		strstr(config->web_trace_url, "{trace_id}") == NULL))
		loader_fail(loader, "expected an http or https address with {trace_id} in it");
}

/* Such an address means that a proxy lets other people in, whatever the listener's address is. */
static bool
has_public_url(struct loader *loader, struct url *url)
{
	return url_parse(&loader->arena, url, loader->config->web_url) &&
	    !listening_is_local(url->instance) &&
	    !listening_is_local(arena_printf(&loader->arena, "%s:0", url->instance));
}

static void
check_guarded(struct loader *loader, const Listener *listener)
{
	struct url url;
	bool exposed = !listening_is_local(listener->endpoint);
	bool published = has_public_url(loader, &url);

	if (loader_seek(loader, "web.htpasswd")) {
		if (exposed && !listener->tls)
			loader_warn(loader,
			    "passwords cross the network in the clear, since there is no tls "
			    "block");
		else if (published && !url.tls)
			loader_warn(loader,
			    "passwords cross the network in the clear, since url is not https");
	} else if ((exposed || published) && !listener->allow_unauthenticated) {
		loader_seek(loader, exposed ? "web.endpoint" : "web.url");
		loader_fail(loader,
		    "pages beyond loopback need htpasswd, or else allow_unauthenticated: "
		    "true behind a proxy that asks who is there");
	}
}

void
web_resolve(struct loader *loader)
{
	Config *config = loader->config;

	if (!is_present(loader))
		return;
	listening_assign(loader, config->web_listener, ROLE_WEB, "web", "/");
	if (loader_for(loader, ROLE_WEB))
		resolve_users(loader);
	resolve_addresses(loader);
	if (loader_for(loader, ROLE_MASTER))
		check_guarded(loader, config->web_listener);
	if (loader->roles == ROLE_BIT(ROLE_WEB))
		config->max_connections = config->max_connections_per_source = BROWSERS_MAX;
}
