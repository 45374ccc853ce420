/*
 * pipetrace-exporter
 *
 * Holds: the backends' credentials and the destinations' URLs. Not the webhook secret, and not the
 * database.
 * Talks to: the ledger, the metrics worker, the configured backends and destinations, and a
 * pipetracectl that the ledger refers.
 * Distrusts: records, which it never unpacks, and answers, of which it reads a bounded status.
 */
#include "common/role.h"
#include "exporter/deliver/metric_push.h"
#include "exporter/deliver/queue.h"
#include "exporter/deliver/sample.h"
#include "exporter/net/transfer.h"

static bool traces_done, metrics_done;

static void
on_traces_done(void)
{
	traces_done = true;
	if (metrics_done)
		role_exit();
}

static void
on_metrics_done(void)
{
	metrics_done = true;
	if (traces_done)
		role_exit();
}

static void
on_time_up(evutil_socket_t unused, short what, void *arg)
{
	role_exit();
}

static void
stop(bool flush)
{
	base_arm(evtimer_new(role_loop, on_time_up, NULL), role_config->shutdown_timeout);
	queue_stop(flush, on_traces_done);
	if (flush)
		metric_push_stop(on_metrics_done);
	else
		on_metrics_done();
}

static bool
is_busy(void)
{
	return queue_is_busy() || sample_is_busy();
}

int
main(void)
{
	static const struct role_spec spec = {ROLE_EXPORTER, stop, metric_push_accept};

	role_start(&spec);
	transfer_setup();
	queue_setup();
	metric_push_setup();
	sample_setup();
	role_confine();

	queue_start();
	/* A certificate's expiry is watched only while the process that holds its key runs. */
	if (!metric_push_has_rounds() && role_config->n_certificates == 0)
		role_allow_rest(is_busy);
	role_ready();
	role_serve();
}
