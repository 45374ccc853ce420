#include "worker/web/refresh.h"

#include <event2/event.h>

#include "common/base.h"
#include "common/role.h"
#include "common/wire.h"
#include "proto/report.pb-c.h"
#include "worker/web/asking.h"

#define FIRST_MS 1000
#define EVERY_MS (2 * 60000)

static struct event *timer;

static void
on_answer(void *context, const void *answer, const char *why)
{
	base_arm(timer, EVERY_MS);
}

/* Every report begins with the search. One on the far future has nothing else to do. */
static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	static Inquiry future = INQUIRY__INIT;

	future.since = INT64_MAX / 2;
	asking_put(QUESTION_REPORT, &future, &report__descriptor, on_answer, NULL);
}

void
refresh_setup(void)
{
	timer = evtimer_new(role_loop, on_timer, NULL);
	base_arm(timer, FIRST_MS);
}
