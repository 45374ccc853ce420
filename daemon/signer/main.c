/*
 * pipetrace-signer
 *
 * Holds: the private keys of the TLS listeners and of GitHub Apps, and nothing else.
 * Talks to: the roles that listen, which ask for one signature per handshake; and the fetcher,
 * which asks for an App's JWT. Neither can ask for what the other does.
 * Distrusts: their requests.
 */
#include "common/role.h"
#include "common/wire.h"
#include "daemon/signer/jwt.h"
#include "daemon/signer/key.h"

static struct worker {
	struct chan *chan;
	enum role role; /* as the master reported it */
} workers[ROLE_PROCESSES_MAX];

static bool
on_sign(struct chan *chan, void *message)
{
	const struct worker *worker = chan_owner(chan);
	struct arena arena = {0};
	Signing answer = SIGNING__INIT;

	answer.data = key_sign(&arena, worker->role, message);
	if (answer.data.len > 0) {
		chan_send(chan, SIGNER_SIGN, &answer);
		chan_flush(chan);
	}
	arena_free(&arena);
	return answer.data.len > 0;
}

static bool
on_jwt_order(struct chan *chan, void *message)
{
	const JwtOrder *order = message;
	struct arena arena = {0};
	Jwt jwt = JWT__INIT;

	jwt.serial = order->serial;
	jwt.text = jwt_issue(&arena, order);
	chan_send(chan, SIGNER_JWT, &jwt);
	arena_free(&arena);
	return true;
}

static void
on_closed(struct chan *chan)
{
	((struct worker *)chan_owner(chan))->chan = NULL;
}

static void
accept_worker(enum role peer, uint32_t id, int fd)
{
	static const struct chan_handler handlers[] = {
	    {SIGNER_SIGN, &signing__descriptor, WIRE_SMALL, on_sign}, {0}};
	static const struct chan_handler from_fetcher[] = {
	    {SIGNER_JWT, &jwt_order__descriptor, WIRE_SMALL, on_jwt_order}, {0}};
	static const struct chan_spec of_listener = {"worker", handlers, false, on_closed},
				      of_fetcher = {"fetcher", from_fetcher, false, on_closed};
	const struct chan_spec *spec = peer == ROLE_FETCHER ? &of_fetcher : &of_listener;
	struct worker *worker = &workers[id % COUNT(workers)];

	chan_close(worker->chan);
	*worker = (struct worker){chan_open(role_loop, fd, spec, worker), peer};
}

int
main(void)
{
	static const struct role_spec spec = {ROLE_SIGNER, NULL, accept_worker};

	role_start(&spec);
	key_load_all(role_config);
	jwt_load_all(role_config);
	role_confine();
	role_ready();
	role_serve();
}
