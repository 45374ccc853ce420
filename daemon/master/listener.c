#include "daemon/master/listener.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/log.h"
#include "common/os.h"
#include "daemon/config/endpoint.h"
#include "daemon/master/asset.h"

#define LISTENERS_MAX (KEEPER_ASSETS_MAX - 1)
#define SOCKETS_MAX (LISTENERS_MAX + ROLE_COUNT)

_Static_assert(SOCKETS_MAX <= 32, "a set of listeners has a bit for each");

/* The receivers' listeners come first, and then those that belong to a single role. */
static struct bound {
	const Listener *first; /* as configured at the start */
	int fd;
	char *address;
	bool exposed; /* beyond loopback */
} sockets[SOCKETS_MAX];
static size_t count, total; /* the receivers', and all */

static bool
is_exposed(const char *address)
{
	struct endpoint endpoint;

	return !endpoint_parse(&endpoint, address) || !endpoint_host_is_loopback(endpoint.host);
}

/* Gives a passed socket to a listener that has none and whose endpoint matches as `fit` says. */
static struct bound *
assign(int fd, enum asset_fit fit)
{
	for (struct bound *each = sockets; each < sockets + total; each++) {
		if (each->fd < 0 && asset_fit(fd, each->first->endpoint) == fit) {
			each->fd = fd;
			return each;
		}
	}
	return NULL;
}

static void
adopt_inherited(void)
{
	int passed = asset_inherit(SOCKETS_MAX), for_receivers = 0;
	const struct bound *takers[SOCKETS_MAX] = {0};

	if (passed == 1 && total == 1) {
		sockets[0].fd = ASSET_FIRST_INHERITED;
		return;
	}
	for (int i = 0; i < passed; i++)
		takers[i] = assign(ASSET_FIRST_INHERITED + i, ASSET_SAME_ADDRESS);
	for (int i = 0; i < passed; i++) {
		if (takers[i] == NULL)
			takers[i] = assign(ASSET_FIRST_INHERITED + i, ASSET_OVERLAPS);
		for_receivers += takers[i] == NULL || takers[i] < sockets + count;
	}
	for (int i = 0; i < passed; i++) {
		if (takers[i] != NULL)
			continue;
		if (for_receivers > 1)
			log_fatal(
			    "the service manager passed a socket on %s, which is left over: each "
			    "must be the endpoint of a different receiver, of pages or of metrics",
			    asset_address(ASSET_FIRST_INHERITED + i));
		sockets[0].fd = ASSET_FIRST_INHERITED + i;
	}
}

/* A socket from the service manager need not be the configured one. */
static void
judge(struct bound *each)
{
	each->address = asset_address(each->fd);
	each->exposed = is_exposed(each->address);
	if (each->exposed && each < sockets + count && !each->first->guarded)
		log_fatal("%s: " ENDPOINT_UNGUARDED, each->address);
	/*
	 * The access controls of pages and metrics were checked against their configured endpoint.
	 */
	if (each->exposed && each >= sockets + count && !is_exposed(each->first->endpoint))
		log_fatal("the socket on %s reaches beyond loopback, but %s.endpoint is %s",
		    each->address, each->first->section, each->first->endpoint);
}

void
listener_setup(const Config *config)
{
	if (config->n_listeners > LISTENERS_MAX)
		log_fatal("the receivers have %zu endpoints, and the limit is %d",
		    config->n_listeners, LISTENERS_MAX);
	for (; count < config->n_listeners; count++)
		sockets[total++] = (struct bound){config->listeners[count], -1};
	for (size_t i = 0; i < config->n_role_listeners; i++)
		sockets[total++] = (struct bound){config->role_listeners[i], -1};
	adopt_inherited();
	for (struct bound *each = sockets; each < sockets + total; each++)
		if (each->fd >= 0)
			judge(each);
}

unsigned
listener_taken(void)
{
	unsigned taken = 0;

	for (size_t i = 0; i < total; i++) {
		int fd = sockets[i].fd < 0 ? asset_reserve(sockets[i].first->endpoint) : -1;

		if (fd >= 0)
			close(fd);
		else if (sockets[i].fd >= 0 || errno == EADDRINUSE)
			taken |= 1U << i;
	}
	return taken;
}

void
listener_check(unsigned excused)
{
	int held[SOCKETS_MAX];

	/* All are held at once, since two may overlap. */
	for (size_t i = 0; i < total; i++) {
		const char *text = sockets[i].first->endpoint;

		held[i] = -1;
		if (!(excused & (1U << i)) && (held[i] = asset_reserve(text)) < 0)
			asset_refuse_endpoint(text, errno);
	}
	for (size_t i = 0; i < total; i++)
		if (held[i] >= 0)
			close(held[i]);
}

void
listener_open_all(struct keeper_assets assets[ROLE_COUNT])
{
	struct keeper_assets *workers = &assets[ROLE_WORKER];
	int list[2];

	if (os_memory_file(list) < 0)
		log_fatal("cannot write the list of listeners");
	*workers = (struct keeper_assets){{list[0]}, 1};
	for (struct bound *each = sockets; each < sockets + total; each++) {
		const Listener *own = each->first;

		if (each->fd < 0) {
			each->fd = asset_listen(own->endpoint);
			judge(each);
		}
		if (each >= sockets + count) {
			log_info("%s on %s://%s%s", role_names[own->role],
			    own->tls ? "https" : "http", each->address, own->path);
			assets[own->role] = (struct keeper_assets){{each->fd}, 1};
			continue;
		}
		if (own->tls)
			os_defer_accept(each->fd);
		if (!base_write_all(list[1], own->endpoint, strlen(own->endpoint) + 1))
			log_fatal("cannot write the list of listeners");
		workers->fds[workers->count++] = each->fd;
	}
	close(list[1]);
}

void
listener_announce(void)
{
	for (size_t n = 1; n <= count; n++) {
		const struct bound *each = &sockets[n % count];

		log_info("%s on %s://%s", each == sockets ? "ready" : "also",
		    each->first->tls ? "https" : "http", each->address);
	}
}

static const struct bound *
find(const char *endpoint)
{
	for (size_t i = 0; i < count; i++)
		if (strcasecmp(sockets[i].first->endpoint, endpoint) == 0)
			return &sockets[i];
	return NULL;
}

/* A role's own listener that was added, removed or moved, or NULL. */
static const Listener *
moved(const Config *old, const Config *new)
{
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const Listener *was = role_listener(old, role), *is = role_listener(new, role);

		if (was != is &&
		    (was == NULL || is == NULL || strcmp(was->endpoint, is->endpoint) != 0))
			return is != NULL ? is : was;
	}
	return NULL;
}

const char *
listener_objection(const Config *old, const Config *config)
{
	static char text[512];
	const Listener *own = moved(old, config);

	if (own != NULL) {
		snprintf(text, sizeof(text), "a new %s.endpoint needs a restart", own->section);
		return text;
	}
	for (size_t i = 0; i < config->n_listeners; i++) {
		const Listener *wanted = config->listeners[i];
		const struct bound *bound = find(wanted->endpoint);

		if (bound == NULL)
			snprintf(text, sizeof(text), "the new endpoint %s needs a restart",
			    wanted->endpoint);
		else if (bound->exposed && !wanted->guarded)
			snprintf(text, sizeof(text), "%s: " ENDPOINT_UNGUARDED, bound->address);
		else
			continue;
		return text;
	}
	return config->n_listeners != count ? "removing an endpoint needs a restart" : NULL;
}
