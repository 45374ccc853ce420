/*
 * pipetrace-worker
 *
 * Holds: the public listener and the webhook secrets. No credential for anything outside.
 * Talks to: the internet, and the ledger.
 * Distrusts: every byte that it receives.
 */
#include "common/text.h"
#include "common/wire.h"
#include "worker/http/server.h"
#include "worker/http/tls.h"
#include "worker/ledger/submit.h"
#include "worker/trace/otlp.h"
#include "worker/webhook/routes.h"

static void
on_linked(void)
{
	server_accept(true);
	role_ready();
}

static bool
on_guest(struct chan *chan, void *message)
{
	int fd = chan_take_fd(chan);

	if (fd >= 0)
		server_adopt(fd);
	return true;
}

static void
stop(bool flush)
{
	server_drain(flush, role_exit);
}

int
main(void)
{
	static const struct role_spec spec = {ROLE_WORKER, stop};
	static const struct chan_handler from_ledger[] = {{HISTORY_GUEST, NULL, 0, on_guest}, {0}};
	static const struct submit_events events = {on_linked, from_ledger};

	role_start(&spec);
	ids_setup();
	if (otlp_wanted(role_config, SIGNAL__WATERFALL))
		text_load_widths();
	server_setup(
	    ROLE_FD_ASSET, role_config->tls ? tls_context(role_config) : NULL, &routes_service);

	submit_setup(&events);
	role_serve();
}
