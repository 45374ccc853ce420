#include "worker/metrics/census.h"

#include <event2/event.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/role.h"
#include "common/wire.h"
#include "worker/metrics/active.h"
#include "worker/metrics/crowd.h"
#include "worker/metrics/snapshot.h"

struct waiter {
	TAILQ_ENTRY(waiter) entry;
	census_done *done;
	void *context;
};

static TAILQ_HEAD(, waiter) waiters = TAILQ_HEAD_INITIALIZER(waiters);
static size_t n_waiting, n_asked; /* the first n_asked came before the open question */
static struct role_link ledger;
static struct event *impatience;
static void (*linked)(void);
static bool answering;

static void
answer(size_t count, const struct snapshot *snapshot)
{
	answering = true; /* a reply may bring the connection's next request */
	for (; count > 0; count--, n_waiting--) {
		struct waiter *first = TAILQ_FIRST(&waiters);

		TAILQ_REMOVE(&waiters, first, entry);
		first->done(first->context, snapshot);
		free(first);
	}
	answering = false;
	n_asked = 0;
}

static void
advance(void)
{
	while (!answering && ledger.chan == NULL && role_patience(&ledger) == 0 && n_waiting > 0)
		answer(n_waiting, NULL);
	if (answering || n_waiting == 0)
		return;
	if (ledger.chan == NULL) {
		base_arm(impatience, role_patience(&ledger));
	} else if (n_asked == 0) {
		n_asked = n_waiting;
		active_ask(ledger.chan);
	}
}

static void
on_active(void)
{
	chan_send(ledger.chan, HISTORY_CENSUS, NULL);
}

static void
on_down(void)
{
	active_on_ledger_lost();
	advance();
}

static void
on_impatience(evutil_socket_t unused, short what, void *arg)
{
	advance();
}

/* A question that the previous ledger left unanswered is sent to the new one. */
static void
on_up(void)
{
	n_asked = 0;
	advance();
	linked();
}

void
census_ask(census_done *done, void *context)
{
	struct waiter *waiter = base_calloc(1, sizeof(*waiter));

	*waiter = (struct waiter){.done = done, .context = context};
	TAILQ_INSERT_TAIL(&waiters, waiter, entry);
	n_waiting++;
	advance();
}

static bool
on_census(struct chan *chan, void *message)
{
	struct arena arena = {0};
	struct snapshot snapshot;
	const Census *census = message;
	const Tally *active = crowd_fold(&arena, active_series(), census->tally);
	bool valid = snapshot_fill(&snapshot, &arena, census, active);

	if (valid) {
		answer(n_asked, &snapshot);
		advance();
	}
	arena_free(&arena);
	return valid;
}

void
census_setup(void (*given)(void))
{
	static const struct chan_handler handlers[] = {
	    {HISTORY_CENSUS, &census__descriptor, WIRE_LARGE, on_census},
	    {CONTROL_ANALYST, NULL, 0, active_on_referral}, {0}};

	linked = given;
	active_setup(on_active);
	impatience = evtimer_new(role_loop, on_impatience, NULL);
	ledger = (struct role_link){ROLE_LEDGER, handlers, true, on_up, on_down};
	role_link(&ledger);
}
