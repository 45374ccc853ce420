/*
 * pipetrace-ledger
 *
 * Holds: the database, with history and spool. No credential, no network, and no parser of JSON
 * or OTLP.
 * Talks to: workers, the exporter, and pipetracectl on the control socket.
 * Distrusts: every message of theirs.
 */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/wire.h"
#include "daemon/ledger/control.h"
#include "daemon/ledger/db.h"
#include "daemon/ledger/intake.h"
#include "daemon/ledger/outlet.h"
#include "daemon/ledger/schema.h"
#include "daemon/ledger/settle.h"
#include "daemon/ledger/spool.h"

static void
on_settled(int code, const char *failure)
{
	if (failure != NULL)
		log_fatal("%s", failure);
	outlet_serve();
}

static void
accept_peer(enum role peer, uint32_t id, int fd)
{
	if (peer == ROLE_EXPORTER)
		outlet_accept(fd);
	else
		intake_accept(peer, id, fd);
}

static void
stop(bool flush)
{
	settle_now();
	unlink(WIRE_CONTROL_SOCKET);
	db_close();
	role_exit();
}

int
main(void)
{
	static const struct role_spec spec = {ROLE_LEDGER, stop, accept_peer};

	role_start(&spec);
	umask(077);
	if (fchdir(ROLE_FD_ASSET) < 0)
		log_fatal("state_dir %s: %s", role_config->state_dir, strerror(errno));
	control_listen();
	role_confine();

	if (db_open() != SQLITE_OK || schema_migrate() != SQLITE_OK)
		log_fatal("%s/%s: %s", role_config->state_dir, DB_FILE, db_error());
	spool_load(role_config);
	outlet_setup();
	settle_setup(on_settled);
	settle_now();
	role_ready();
	role_serve();
}
