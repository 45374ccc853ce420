/*
 * pipetrace-ledger
 *
 * Holds: the database, with history and spool. No credential, no network, and no parser of JSON
 * or OTLP.
 * Talks to: the workers of each kind, the exporter, and pipetracectl on the control socket.
 * Distrusts: every message of theirs.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/ledger/capacity.h"
#include "daemon/ledger/control.h"
#include "daemon/ledger/db.h"
#include "daemon/ledger/dispatch.h"
#include "daemon/ledger/intake.h"
#include "daemon/ledger/outlet.h"
#include "daemon/ledger/projects.h"
#include "daemon/ledger/pushed.h"
#include "daemon/ledger/retention.h"
#include "daemon/ledger/schema.h"
#include "daemon/ledger/settle.h"
#include "daemon/ledger/spool.h"
#include "daemon/ledger/status.h"
#include "daemon/ledger/tally.h"

static void
on_settled(int code)
{
	capacity_settled(code);
	dispatch_settled();
	if (!db_unsettled())
		outlet_serve();
}

static int
open_database(void)
{
	int code = db_open();

	return code != SQLITE_OK ? code : schema_migrate();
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
	control_close(flush);
	outlet_finish();
	settle_now();
	db_close();
	role_exit();
}

int
main(void)
{
	static const struct role_spec spec = {
	    ROLE_LEDGER, stop, accept_peer, &status_roster_handler};

	role_start(&spec);
	umask(077);
	if (fchdir(ROLE_FD_ASSET) < 0)
		log_fatal("state_dir %s: %s", role_config->state_dir, strerror(errno));
	control_listen();
	role_confine();

	int code = open_database();

	if (db_is_damage(code)) {
		db_set_aside();
		code = open_database();
	}
	if (code != SQLITE_OK)
		log_fatal("%s/%s: %s", role_config->state_dir, WIRE_DATABASE, db_error());
	settle_setup(on_settled);
	capacity_setup(intake_set_trouble);
	retention_setup();
	status_setup();
	spool_load(role_config);
	outlet_setup();
	tally_load();
	pushed_setup();
	dispatch_setup();
	projects_setup();
	role_ready();
	settle_soon();
	role_serve();
}
