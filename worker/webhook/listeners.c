#include "worker/webhook/listeners.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/log.h"
#include "common/os.h"
#include "common/role.h"
#include "common/tls.h"
#include "worker/http/remote_key.h"

static struct server_listener *listeners;
static size_t proven;

/* The first asset lists the endpoints, each ending in NUL, and their sockets follow it in order. */
static int
socket_of(const char *endpoint, const char *list, size_t size)
{
	int fd = ROLE_FD_ASSET + 1;

	for (const char *name = list; name < list + size; name += strlen(name) + 1, fd++)
		if (strcasecmp(name, endpoint) == 0)
			return fd;
	log_fatal("the new endpoint %s needs a restart", endpoint);
}

/*
 * Gathers the addresses that any of the listener's receivers allows. Each receiver checks again,
 * once the path has selected it.
 */
static void
gather_allowed(size_t index)
{
	for (size_t r = 0; r < role_config->n_receivers; r++) {
		const Receiver *receiver = role_config->receivers[r];

		if (receiver->listener != index)
			continue;
		if (receiver->n_allow_from == 0) {
			listeners[index].n_allowed = 0;
			return;
		}
		server_allow(&listeners[index], receiver->allow_from, receiver->n_allow_from);
	}
}

void
listeners_setup(const struct conn_service *service)
{
	size_t size;
	char *list = os_memory_read(ROLE_FD_ASSET, &size);

	if (list == NULL)
		log_fatal("cannot read the list of listeners");
	close(ROLE_FD_ASSET);
	listeners = base_calloc(role_config->n_listeners, sizeof(*listeners));
	for (uint32_t i = 0; i < role_config->n_listeners; i++) {
		const Listener *settings = role_config->listeners[i];

		listeners[i].fd = socket_of(settings->endpoint, list, size);
		listeners[i].tls = settings->tls ? remote_key_context(settings, i) : NULL;
		gather_allowed(i);
	}
	free(list);
	server_setup(listeners, role_config->n_listeners, service);
}

bool
listeners_use_tls(void)
{
	for (size_t i = 0; i < role_config->n_listeners; i++)
		if (listeners[i].tls != NULL)
			return true;
	return false;
}

bool
listeners_prove_keys(void)
{
	for (; proven < role_config->n_listeners; proven++) {
		SSL_CTX *tls = listeners[proven].tls;

		if (tls == NULL || (remote_key_usable() && tls_self_test(tls)))
			continue;
		if (remote_key_usable())
			log_fatal("%s: a trial handshake failed: the signer's key does not fit the "
				  "certificate",
			    role_config->listeners[proven]->endpoint);
		return false;
	}
	return true;
}
