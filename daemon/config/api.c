#include "daemon/config/api.h"

#include <string.h>

#include "common/ci_api.h"
#include "common/receiver.h"
#include "common/text.h"
#include "common/url.h"
#include "daemon/config/check.h"
#include "daemon/config/keys.h"
#include "daemon/config/pem.h"

static bool
ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Accepts the web address or the API's address, and leaves the web instance in `url`. */
static char *
base_of(struct arena *arena, const struct ci_api *ci_api, struct url *url)
{
	struct url hosted;

	if (ci_api->hosted_url != NULL && url_parse(arena, &hosted, ci_api->hosted_url) &&
	    (strcmp(url->instance, hosted.instance) == 0 ||
		strcmp(url->instance, ci_api->hosted_instance) == 0)) {
		url->instance = arena_strdup(arena, ci_api->hosted_instance);
		return arena_strdup(arena, ci_api->hosted_url);
	}
	if (ci_api->tenant_domain != NULL && ends_with(url->instance, ci_api->tenant_domain)) {
		if (text_after(url->instance, "api.") != NULL)
			url->instance += strlen("api.");
		return arena_printf(arena, "https://api.%s", url->instance);
	}
	return arena_printf(arena, "%s://%s%s%s", url->tls ? "https" : "http", url->instance,
	    url->path, ends_with(url->path, ci_api->prefix) ? "" : ci_api->prefix);
}

static void
resolve_address(struct loader *loader, Receiver *receiver)
{
	const struct ci_api *ci_api = ci_api_of(receiver->system);
	bool needs_url = loader_for(loader, ROLE_FETCHER) || loader_for(loader, ROLE_LEDGER);
	struct url url;

	if (!loader_seek_in(loader, receiver, "api.url"))
		receiver->api_url = arena_strdup(
		    &loader->arena, receiver->uses_api ? ci_api->hosted_url : ci_api->comments_url);
	check_url(loader, receiver->api_url, needs_url);
	if (strpbrk(receiver->api_url, "@?#") != NULL ||
	    !url_parse(&loader->arena, &url, receiver->api_url))
		loader_fail(loader, "expected %s's address alone, without a user or a query",
		    ci_api->title);

	char *base = base_of(&loader->arena, ci_api, &url);

	receiver->api_url = needs_url ? base : "";
	loader_seek_in(loader, receiver, "api.instance");
	receiver->api_instance = receiver->api_instance[0] != '\0'
	    ? check_instance(loader, receiver->api_instance)
	    : url.instance;
}

static void
check_token(struct loader *loader, const Receiver *receiver, const char *key, const char *token)
{
	if (!loader_seek_in(loader, receiver, key))
		return;
	check_header_value(loader, token);
	if (token[0] == '\0')
		loader_fail(loader, "is empty");
}

static void
check_access(struct loader *loader, Receiver *receiver)
{
	check_token(loader, receiver, "api.token", receiver->api_token);
	check_token(loader, receiver, "comments.token", receiver->comment_token);
	loader_seek_in(loader, receiver, "api.tls.ca_file");
	pem_check_authorities(loader, loader->at.path, receiver->api_ca);
	receiver->api_ca = pem_certificates(loader, receiver->api_ca);
	if (loader_seek_in(loader, receiver, "api.proxy_url") && receiver->api_proxy[0] != '\0')
		check_url(loader, receiver->api_proxy, false);
}

static const char *
instance_key(struct loader *loader, const Receiver *receiver)
{
	if (loader_seek_in(loader, receiver, "api.instance"))
		return "api.instance";
	if (loader_seek_in(loader, receiver, "api.url"))
		return "api.url";
	if (receiver->uses_api)
		return receiver->api_app ? "api.app.id" : "api.token";
	return receiver->comment_app ? "comments.app.id" : "comments.token";
}

static void
check_claim(struct loader *loader, const Receiver *receiver, const Receiver *first)
{
	const char *instance = receiver->api_instance;
	const char *place = loader_place(loader, first, instance_key(loader, first));

	loader_seek_in(loader, receiver, instance_key(loader, receiver));
	if (first->system != receiver->system)
		loader_fail(loader,
		    "%.80s already has the API of %s at %s, which is another CI system", instance,
		    first->name, place);
	if (receiver_speaks_for(loader->config, receiver, instance))
		return;
	if (text_after(instance_key(loader, receiver), "comments.") != NULL)
		loader_fail(loader,
		    "needs api.url, since this receiver does not accept events of %.80s", instance);
	if (receiver->n_instances > 0)
		loader_fail(loader,
		    "%.80s is not among this receiver's instances; add it, or set api.instance",
		    instance);

	const Receiver *owner = receiver_listing(loader->config, instance);

	loader_fail(loader, "%.80s is among the instances of %s at %s, and not this receiver's",
	    instance, owner->name, loader_place(loader, owner, "instances"));
}

static void
resolve_comments(struct loader *loader, Receiver *receiver)
{
	const struct ci_api *ci_api = ci_api_of(receiver->system);

	receiver->comments =
	    loader_seek_in(loader, receiver, "comments.token") || receiver->comment_app;
	loader->config->comments |= receiver->comments;
	if (!receiver->comments && !loader_seek_in(loader, receiver, "comments.min_added") &&
	    !loader_seek_in(loader, receiver, "comments"))
		return;
	if (ci_api == NULL || ci_api->comment_advice == NULL)
		loader_fail(loader, "only gitlab, github and gitea receivers can write comments");
	if (!receiver->comments)
		loader_fail(loader, "needs comments.token");
	if (ci_api->comments_url == NULL && !loader_seek_in(loader, receiver, "api.url")) {
		loader_seek_in(loader, receiver, "comments.token");
		loader_fail(loader, "needs api.url, the address of your %s", ci_api->title);
	}
}

/*
 * An unreported rate limit applies to an account, and a server's tokens may all share one account.
 */
static void
share_untold_rate(struct loader *loader, Receiver *receiver)
{
	const Config *config = loader->config;
	int64_t tokens = 0;

	if ((!receiver->uses_api && !receiver->comments) ||
	    ci_api_of(receiver->system)->untold_rate == 0 ||
	    loader_seek_in(loader, receiver, "api.requests_per_minute"))
		return;
	for (size_t i = 0; i < config->n_receivers; i++)
		if (strcmp(config->receivers[i]->api_url, receiver->api_url) == 0)
			tokens += config->receivers[i]->uses_api + config->receivers[i]->comments;
	receiver->api_rate = ci_api_of(receiver->system)->untold_rate / GREATER(tokens, 1);
}

void
api_resolve(struct loader *loader)
{
	Config *config = loader->config;

	for (size_t i = 0; i < config->n_receivers; i++) {
		Receiver *receiver = config->receivers[i];

		receiver->uses_api =
		    loader_seek_in(loader, receiver, "api.token") || receiver->api_app;
		config->uses_api |= receiver->uses_api;
		if (receiver->uses_api && ci_api_of(receiver->system) == NULL)
			loader_fail(loader, "this system's API is not used");
		if (receiver->uses_api && ci_api_of(receiver->system)->hosted_url == NULL &&
		    !loader_seek_in(loader, receiver, "api.url")) {
			loader_seek_in(loader, receiver, "api.token");
			loader_fail(loader, "needs api.url, the address of your %s",
			    ci_api_of(receiver->system)->title);
		}
		resolve_comments(loader, receiver);
		if (!receiver->uses_api && !receiver->comments) {
			if (loader_seek_in(loader, receiver, "api.url"))
				loader_warn(loader, "has no effect without api.token");
			continue;
		}
		if (!(keys_find(keys_receiver, "api.url")->roles & loader->roles))
			continue;
		resolve_address(loader, receiver);
		if (loader_for(loader, ROLE_FETCHER))
			check_access(loader, receiver);
		if (loader_for(loader, ROLE_LEDGER) && receiver->uses_api)
			check_claim(
			    loader, receiver, receiver_with_api(config, receiver->api_instance));
		if (loader_for(loader, ROLE_LEDGER) && receiver->comments)
			check_claim(loader, receiver,
			    receiver_with_comments(config, receiver->api_instance));
	}
	for (size_t i = 0; i < config->n_receivers && loader_for(loader, ROLE_FETCHER); i++)
		share_untold_rate(loader, config->receivers[i]);
}
