/*
 * pipetrace-analyst, which also runs under the name pipetrace-live-analyst. That process answers
 * the quick queries, so that they never wait for a report or a periodic check.
 *
 * Holds: read-only descriptors of the database. No path, no network and no credential.
 * Talks to: the ledger, which lends those, and each client that the ledger passes on.
 * Distrusts: the clients' queries, and the text in the history.
 */
#include <string.h>

#include "common/role.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/serve/clients.h"
#include "daemon/analyst/serve/work.h"
#include "daemon/store/readonly.h"

int
main(int argc, char *argv[])
{
	static struct role_spec spec = {ROLE_ANALYST, .accept = clients_accept, .work = work_next};

	if (argc > 0 && strcmp(argv[0], "pipetrace-live-analyst") == 0)
		spec.role = ROLE_LIVE_ANALYST;
	role_start(&spec);
	readonly_setup();
	role_confine();
	settings_setup(role_config);
	work_setup(spec.role);
	role_ready();
	role_serve();
}
