#include "daemon/ledger/cleanup/upkeep.h"

#include <event2/event.h>

#include "common/base.h"
#include "common/role.h"
#include "daemon/ledger/cleanup/erase.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/history/packing.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/shed.h"
#include "daemon/ledger/spool/aside.h"
#include "daemon/ledger/spool/spool.h"
#include "daemon/ledger/tests/arrivals.h"
#include "daemon/ledger/tests/old_tests.h"

#define TICK_MS 1000
#define TROUBLED_TICK_MS 200
#define CALLED_TICK_MS 50
#define BUSY_TICK_MS 5

static struct event *tick;
static void (*reload)(void);
static bool called; /* the next round is already scheduled as soon as possible */

static void
on_tick(evutil_socket_t unused, short what, void *arg)
{
	static bool (*const chores[])(void) = {spool_count, aside_take_retired, shed_over_quota,
	    spool_trim, erase_remains, old_tests_expire, arrivals_work, packing_catch_up,
	    capacity_relieve, capacity_give_back};
	bool more = false;

	called = false;
	commit_now();
	if (capacity_broken() && capacity_mend())
		reload();
	/* One commit for each chore, to keep the log short. */
	for (size_t i = 0; i < COUNT(chores) && !capacity_broken(); i++) {
		more |= chores[i]();
		commit_now();
	}
	capacity_publish();
	base_arm(tick,
	    more && !capacity_broken()		  ? BUSY_TICK_MS
		: capacity_refusal(false) != NULL ? TROUBLED_TICK_MS
						  : TICK_MS);
}

void
upkeep_hurry(void)
{
	base_arm(tick, TROUBLED_TICK_MS);
}

void
upkeep_soon(void)
{
	if (!called)
		base_arm(tick, CALLED_TICK_MS);
	called = true;
}

void
upkeep_setup(void (*given)(void))
{
	reload = given;
	tick = evtimer_new(role_loop, on_tick, NULL);
	base_arm(tick, 0);
}
