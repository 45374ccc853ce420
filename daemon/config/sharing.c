#include "daemon/config/sharing.h"

#include "common/receiver.h"
#include "common/text.h"
#include "daemon/config/check.h"
#include "daemon/config/endpoint.h"
#include "daemon/config/listening.h"
#include "daemon/config/value.h"

/* A `tls` block counts as a whole: omitting a key, such as client_ca_file, means "unset". */
static bool
has_a_say(struct loader *loader, const Receiver *receiver, const struct key *key)
{
	return loader_seek_in(loader, receiver, key->path) ||
	    (text_after(key->path, "tls.") != NULL &&
		loader_seek_in(loader, receiver, "tls.cert_file"));
}

/* `listener` is the index of `into`, if that is a listener. */
static void
merge(struct loader *loader, const struct key *key, void *into, size_t listener)
{
	bool daemon_wide = key->owner == KEY_DAEMON;
	const Receiver *first = NULL;

	for (size_t i = 0; i < loader->n_drafts; i++) {
		const struct loader_draft *draft = &loader->drafts[i];
		const void *own = daemon_wide ? (void *)draft->daemon : (void *)draft->listener;

		if ((!daemon_wide && draft->receiver->listener != listener) ||
		    !has_a_say(loader, draft->receiver, key))
			continue;
		if (first == NULL) {
			first = draft->receiver;
			value_copy(into, own, key);
		} else if (!value_same(into, own, key)) {
			loader_blame(loader, draft->receiver, key->path);
			loader_fail(loader, "differs from that of %s at %s, and %s", first->name,
			    loader_place(loader, first, key->path),
			    daemon_wide ? "one value holds for the whole daemon"
					: "receivers on one endpoint share it");
		}
	}
}

static void
check_guard(struct loader *loader, const struct loader_draft *draft)
{
	const Receiver *receiver = draft->receiver;
	Listener *listener = draft->listener;
	struct endpoint endpoint;

	listener->guarded = receiver->allow_unauthenticated ||
	    loader_seek_in(loader, receiver, "secret") ||
	    loader_seek_in(loader, receiver, "signing_token");
	loader_seek_in(loader, receiver, "endpoint");
	if (!endpoint_parse(&endpoint, listener->endpoint))
		loader_fail(loader, "\"%.80s\" is not host:port", listener->endpoint);
	if (!listener->guarded && !endpoint_host_is_loopback(endpoint.host))
		loader_fail(loader, ENDPOINT_UNGUARDED);
}

static void
join_listener(struct loader *loader, const struct loader_draft *draft)
{
	Config *config = loader->config;
	Listener *own = draft->listener;
	uint32_t index = 0;

	while (index < config->n_listeners &&
	    !endpoint_same(config->listeners[index]->endpoint, own->endpoint))
		index++;
	if (index == RECEIVER_ENDPOINTS_MAX && loader_for(loader, ROLE_MASTER)) {
		loader_blame(loader, draft->receiver, "endpoint");
		loader_fail(
		    loader, "the receivers may have at most %d endpoints", RECEIVER_ENDPOINTS_MAX);
	}
	if (index == config->n_listeners)
		ARENA_PUSH(&loader->arena, config->listeners, config->n_listeners,
		    arena_copy(&loader->arena, own, sizeof(*own)));
	draft->receiver->listener = index;

	Listener *shared = config->listeners[index];

	own->endpoint = shared->endpoint; /* the receiver may spell it differently */
	shared->tls |= own->tls;
	shared->guarded &= own->guarded;
}

void
sharing_resolve(struct loader *loader)
{
	Config *config = loader->config;

	for (size_t i = 0; i < loader->n_drafts; i++) {
		const struct loader_draft *draft = &loader->drafts[i];

		if (loader_for(loader, ROLE_MASTER))
			check_guard(loader, draft);
		listening_check_tls(loader, draft->listener,
		    arena_printf(&loader->arena, "receivers.%s", draft->receiver->name));
		if (loader_for(loader, ROLE_WORKER) &&
		    loader_seek_in(loader, draft->receiver, "health_path"))
			check_path(loader, draft->listener->health_path);
		join_listener(loader, draft);
	}
	for (const struct key *key = keys_receiver; key->path != NULL; key++) {
		if (key->owner == KEY_DAEMON)
			merge(loader, key, config, 0);
		for (size_t i = 0; key->owner == KEY_LISTENER && i < config->n_listeners; i++)
			merge(loader, key, config->listeners[i], i);
	}
}
