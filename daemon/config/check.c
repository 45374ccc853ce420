#include "daemon/config/check.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/arena.h"
#include "common/codec.h"
#include "common/network.h"
#include "common/role.h"
#include "common/text.h"
#include "common/url.h"
#include "common/wire.h"
#include "daemon/config/endpoint.h"
#include "daemon/config/loader.h"
#include "daemon/config/metrics.h"
#include "daemon/config/pem.h"
#include "daemon/config/wiring.h"
#include "proto/model.pb-c.h"

#define GITLAB "receivers.gitlab."
#define TOKEN_CHARACTERS \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"

static void
check_header_value(struct loader *loader, const char *value)
{
	size_t length = strlen(value);

	for (size_t i = 0; i < length; i++)
		if ((unsigned char)value[i] < ' ' || value[i] == 0x7f)
			loader_fail(
			    loader, "a value holds a line break or another control character");
	if (length > 0 && (value[0] == ' ' || value[length - 1] == ' '))
		loader_fail(loader, "a value starts or ends with a space, which HTTP would drop");
}

void
check_headers(struct loader *loader, Pair *const *headers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (headers[i]->key[strspn(headers[i]->key, TOKEN_CHARACTERS)] != '\0')
			loader_fail(loader, "a header's name holds a character that HTTP forbids");
		check_header_value(loader, headers[i]->value);
	}
}

void
check_url(struct loader *loader, const char *url, bool has_credentials)
{
	const char *clear = text_after(url, "http://");
	const char *authority = clear != NULL ? clear : text_after(url, "https://");

	check_header_value(loader, url);
	if (authority == NULL || strchr("/:?#", authority[0]) != NULL || strchr(url, ' ') != NULL)
		loader_fail(
		    loader, "expected a URL that starts with https:// or http:// and a host");
	char *host = arena_strndup(&loader->arena, authority, strcspn(authority, "/?#"));
	char *at = strrchr(host, '@');
	host = at != NULL ? at + 1 : host;
	host[strcspn(host, host[0] == '[' ? "]" : ":")] = '\0';
	if (clear != NULL && (has_credentials || at != NULL) &&
	    !endpoint_host_is_loopback(host + (host[0] == '[')))
		loader_warn(
		    loader, "credentials will cross the network in cleartext; use https://");
}

void
check_networks(struct loader *loader, const char *key, char *const *networks, size_t count)
{
	loader_seek(loader, key);
	for (size_t i = 0; i < count; i++)
		if (!network_parse(&(struct network){0}, networks[i]))
			loader_fail(loader,
			    "\"%.80s\" is not an address or a network such as 192.0.2.0/24",
			    networks[i]);
}

static void
check_daemon(struct loader *loader)
{
	Config *config = loader->config;
	const char *state_home = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	config->user_is_default = !loader_seek(loader, "daemon.user");
	loader_seek(loader, "daemon.state_dir");
	if (config->state_dir[0] != '\0')
		return;
	if (loader->started_as_root)
		config->state_dir = "/var/lib/pipetrace";
	else if (state_home != NULL && state_home[0] == '/')
		config->state_dir = arena_printf(&loader->arena, "%s/pipetrace", state_home);
	else if (home != NULL && home[0] == '/')
		config->state_dir = arena_printf(&loader->arena, "%s/.local/state/pipetrace", home);
	else if (loader->roles & (ROLE_BIT(ROLE_MASTER) | LOADER_CTL))
		loader_fail(loader, "needed, since neither XDG_STATE_HOME nor HOME is set");
}

static void
check_listener(struct loader *loader)
{
	Config *config = loader->config;
	struct endpoint endpoint;

	config->guarded = config->allow_unauthenticated || loader_seek(loader, GITLAB "secret") ||
	    loader_seek(loader, GITLAB "signing_token");
	loader_seek(loader, GITLAB "endpoint");
	if (!endpoint_parse(&endpoint, config->endpoint))
		loader_fail(loader, "\"%.80s\" is not host:port", config->endpoint);
	if (!config->guarded && !endpoint_host_is_loopback(endpoint.host))
		loader_fail(loader, ENDPOINT_UNGUARDED);
}

static void
check_tls(struct loader *loader)
{
	Config *config = loader->config;
	bool has_key = loader_seek(loader, GITLAB "tls.key_file");

	config->tls = loader_seek(loader, GITLAB "tls.cert_file");
	if (loader_seek(loader, GITLAB "tls") && !(config->tls && has_key))
		loader_fail(loader, "needs both cert_file and key_file");
	pem_check_identity(loader, GITLAB "tls", config->cert, config->key);
	pem_check_authorities(loader, GITLAB "tls.client_ca_file", config->client_ca);
	/* One file may hold both, and the key is not for everyone who needs the certificate. */
	config->cert = pem_certificates(loader, config->cert);
	config->client_ca = pem_certificates(loader, config->client_ca);
}

static void
check_path(struct loader *loader, const char *key, const char *path)
{
	loader_seek(loader, key);
	if (path[0] != '/' || path[strcspn(path, "?# ")] != '\0')
		loader_fail(loader, "\"%.80s\" is not a path such as /hooks/gitlab", path);
}

static void
check_intake(struct loader *loader)
{
	const Config *config = loader->config;

	check_path(loader, GITLAB "traces.url_path", config->url_path);
	check_path(loader, GITLAB "health_path", config->health_path);
	if (strcmp(config->url_path, config->health_path) == 0)
		loader_fail(loader, "is the same as traces.url_path");
	loader_seek(loader, GITLAB "secret");
	for (size_t i = 0; i < config->n_secrets; i++)
		check_header_value(loader, config->secrets[i]);
	loader_seek(loader, GITLAB "signing_token");
	for (size_t i = 0; i < config->n_signing_tokens; i++) {
		const char *key = text_after(config->signing_tokens[i], "whsec_");

		if (key == NULL || codec_unbase64(&loader->arena, key).len == 0)
			loader_fail(loader, "expected \"whsec_\" and base64, as GitLab shows it");
	}
	loader_seek(loader, GITLAB "required_headers");
	check_headers(loader, config->required_headers, config->n_required_headers);
	check_networks(loader, GITLAB "allow_from", config->allow_from, config->n_allow_from);
}

/* Every job can read this token, so it must open nothing else. */
static void
check_job_tokens(struct loader *loader)
{
	const Config *config = loader->config;

	loader_seek(loader, GITLAB "jobs.token");
	for (size_t i = 0; i < config->n_job_tokens; i++) {
		check_header_value(loader, config->job_tokens[i]);
		for (size_t k = 0; k < config->n_secrets; k++)
			if (strcmp(config->job_tokens[i], config->secrets[k]) == 0)
				loader_fail(loader,
				    "is the same as the webhook's secret, which jobs must not "
				    "know");
	}
	if (config->takes_steps &&
	    (strcmp(config->url_path, WIRE_STEPS_PATH) == 0 ||
		strcmp(config->health_path, WIRE_STEPS_PATH) == 0))
		loader_fail(loader, "needs the path " WIRE_STEPS_PATH ", which another route has");
}

static void
check_api(struct loader *loader)
{
	Config *config = loader->config;
	struct url url;

	config->uses_api = loader_seek(loader, GITLAB "api.token");
	if (config->uses_api && !loader_seek(loader, GITLAB "api.url"))
		loader_fail(loader, "needs api.url, such as https://gitlab.com");
	if (loader_seek(loader, GITLAB "api.url") && !config->uses_api)
		loader_warn(loader, "has no effect without api.token");
	if (!config->uses_api ||
	    !(loader_for(loader, ROLE_FETCHER) || loader_for(loader, ROLE_LEDGER)))
		return;
	check_url(loader, config->api_url, true);
	if (strpbrk(config->api_url, "@?#") != NULL ||
	    !url_parse(&loader->arena, &url, config->api_url))
		loader_fail(loader, "expected GitLab's address alone, without a user or a query");
	size_t length = strlen(url.path), prefix = strlen("/api/v4");
	if (length >= prefix && strcmp(url.path + length - prefix, "/api/v4") == 0)
		url.path[length - prefix] = '\0';
	config->api_url = arena_printf(
	    &loader->arena, "%s://%s%s/api/v4", url.tls ? "https" : "http", url.instance, url.path);

	const char *instance = config->api_instance;
	loader_seek(loader, GITLAB "api.instance");
	if (instance[0] != '\0' &&
	    !url_parse(&loader->arena, &url,
		strstr(instance, "://") != NULL
		    ? instance
		    : arena_printf(&loader->arena, "https://%s", instance)))
		loader_fail(
		    loader, "expected a host or a URL, as in the webhooks' project.web_url");
	config->api_instance = url.instance;

	loader_seek(loader, GITLAB "api.token");
	check_header_value(loader, config->api_token);
	if (loader_for(loader, ROLE_FETCHER) && config->api_token[0] == '\0')
		loader_fail(loader, "is empty");
	pem_check_authorities(loader, GITLAB "api.tls.ca_file", config->api_ca);
	config->api_ca = pem_certificates(loader, config->api_ca);
	if (loader_seek(loader, GITLAB "api.proxy_url") && config->api_proxy[0] != '\0')
		check_url(loader, config->api_proxy, false);
}

void
check_config(struct loader *loader)
{
	if (loader->roles == LOADER_CTL) {
		check_daemon(loader);
		return;
	}
	if (loader_for(loader, ROLE_MASTER))
		check_listener(loader);
	check_tls(loader);
	if (loader_for(loader, ROLE_WORKER))
		check_intake(loader);
	loader->config->takes_steps = loader_seek(loader, GITLAB "jobs.token");
	check_job_tokens(loader);
	check_api(loader);
	wiring_resolve(loader);
	metrics_resolve(loader);
	check_daemon(loader);
}
