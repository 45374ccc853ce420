/*
 * pipetrace-exporter
 *
 * Holds: the backends' credentials. Not the webhook secret, and not the database.
 * Talks to: the ledger, and the configured backends.
 * Distrusts: records, which it never unpacks, and answers, of which it reads a bounded status.
 */
#include "exporter/deliver/queue.h"
#include "exporter/net/transfer.h"

int
main(void)
{
	static const struct role_spec spec = {ROLE_EXPORTER, queue_stop};

	role_start(&spec);
	transfer_setup();
	queue_setup();
	role_confine();

	queue_start();
	role_serve();
}
