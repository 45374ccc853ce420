#include "daemon/config/listening.h"

#include <string.h>

#include "daemon/config/check.h"
#include "daemon/config/endpoint.h"
#include "daemon/config/pem.h"

static bool
seek(struct loader *loader, const char *section, const char *key)
{
	return loader_seek(loader, arena_printf(&loader->arena, "%s.%s", section, key));
}

bool
listening_is_local(const char *text)
{
	struct endpoint endpoint;

	return endpoint_parse(&endpoint, text) && endpoint_host_is_loopback(endpoint.host);
}

void
listening_check_tls(struct loader *loader, Listener *listener, const char *section)
{
	const char *block = arena_printf(&loader->arena, "%s.tls", section);
	bool has_key = seek(loader, block, "key_file");

	listener->tls = seek(loader, block, "cert_file");
	if (loader_seek(loader, block) && !(listener->tls && has_key))
		loader_fail(loader, "needs both cert_file and key_file");
	pem_check_identity(loader, block, listener->cert, listener->key);
	pem_check_authorities(
	    loader, arena_printf(&loader->arena, "%s.client_ca_file", block), listener->client_ca);
	/* One file may hold both, and roles that need the certificate must not get the key. */
	listener->cert = pem_certificates(loader, listener->cert);
	listener->client_ca = pem_certificates(loader, listener->client_ca);
}

static void
check_unshared(struct loader *loader, const Listener *listener)
{
	const Config *config = loader->config;

	for (size_t i = 0; i < config->n_listeners; i++)
		if (endpoint_same(listener->endpoint, config->listeners[i]->endpoint))
			loader_fail(loader,
			    "is the webhooks' endpoint; %s needs a listener of its own",
			    listener->role == ROLE_WEB ? listener->section : listener->path);
	for (size_t i = 0; i < config->n_role_listeners; i++)
		if (endpoint_same(listener->endpoint, config->role_listeners[i]->endpoint))
			loader_fail(loader, "is also the endpoint of %s",
			    config->role_listeners[i]->section);
}

void
listening_assign(struct loader *loader, Listener *listener, enum role role, const char *section,
    const char *path)
{
	Config *config = loader->config;
	struct endpoint endpoint;

	if (!(loader->roles & (ROLE_BIT(ROLE_MASTER) | ROLE_BIT(ROLE_SIGNER) | ROLE_BIT(role))))
		return;
	listener->role = role;
	listener->section = arena_strdup(&loader->arena, section);
	listener->path = arena_strdup(&loader->arena, path);
	seek(loader, section, "endpoint");
	if (!endpoint_parse(&endpoint, listener->endpoint))
		loader_fail(loader, "\"%.80s\" is not host:port", listener->endpoint);
	if (strcmp(endpoint.port, "0") != 0)
		check_unshared(loader, listener);
	seek(loader, section, "allow_from");
	check_networks(loader, listener->allow_from, listener->n_allow_from);
	listening_check_tls(loader, listener, section);
	seek(loader, section, "bearer_token");
	for (size_t i = 0; i < listener->n_bearer_tokens; i++)
		check_header_value(loader, listener->bearer_tokens[i]);
	if (listener->n_bearer_tokens > 0 && !listener->tls &&
	    !endpoint_host_is_loopback(endpoint.host))
		loader_warn(
		    loader, "crosses the network in the clear, since there is no tls block");
	ARENA_PUSH(&loader->arena, config->role_listeners, config->n_role_listeners, listener);
}
