#include "worker/metrics/active.h"

#include <event2/event.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/metric.h"
#include "common/role.h"
#include "common/wire.h"
#include "proto/live.pb-c.h"

#define WAIT_MS 250
#define LIFE_MS 120000 /* of an answer: long enough for a scrape or two */

static struct chan *analyst;
static bool asking; /* the analyst, or the ledger for a channel to it */
static struct event *patience;
static void (*done)(void);
static struct arena arena;
static const Tally *last;
static int64_t answered;

static void
on_patience(evutil_socket_t unused, short what, void *arg)
{
	done();
}

static void
conclude(void)
{
	asking = false;
	if (evtimer_pending(patience, NULL))
		base_arm(patience, 0);
}

static bool
on_answer(struct chan *chan, void *message)
{
	const Tally *tally = message;

	for (size_t i = 0; i < tally->n_series; i++) {
		const Series *series = tally->series[i];

		if (series->family < METRIC_JOBS_ACTIVE || series->family > METRIC_FINDING_START ||
		    series->n_labels != metric_n_labels(&metric_table[series->family]))
			return false;
	}
	arena_free(&arena);
	last = arena_clone(&arena, tally);
	answered = base_steady_ms();
	conclude();
	return true;
}

static bool
on_refusal(struct chan *chan, void *message)
{
	conclude();
	return true;
}

static bool
on_pulse(struct chan *chan, void *message)
{
	return true;
}

static void
on_closed(struct chan *chan)
{
	analyst = NULL;
	conclude();
}

static void
send_question(void)
{
	static const LiveInquiry everything = LIVE_INQUIRY__INIT;

	chan_send(analyst, QUESTION_ACTIVE, &everything);
}

bool
active_on_referral(struct chan *ledger, void *message)
{
	static const struct chan_handler handlers[] = {
	    {QUESTION_ACTIVE, &tally__descriptor, WIRE_LARGE, on_answer},
	    {CONTROL_ERROR, &log_line__descriptor, WIRE_SMALL, on_refusal},
	    {QUESTION_PULSE, NULL, 0, on_pulse},
	    {0},
	};
	static const struct chan_spec spec = {"analyst", handlers, false, on_closed};
	int fd = chan_take_fd(ledger);

	if (fd < 0) {
		conclude();
		return true;
	}
	chan_close(analyst);
	analyst = chan_open(role_loop, fd, &spec, NULL);
	send_question();
	return true;
}

void
active_on_ledger_lost(void)
{
	evtimer_del(patience);
	asking &= analyst != NULL;
}

/* If the analyst has not answered the last query, do not wait for it again. */
void
active_ask(struct chan *ledger)
{
	base_arm(patience, asking ? 0 : WAIT_MS);
	if (!asking && analyst != NULL)
		send_question();
	else if (!asking)
		chan_send(ledger, CONTROL_ANALYST, NULL);
	asking = true;
}

const Tally *
active_series(void)
{
	return base_steady_ms() - answered <= LIFE_MS ? last : NULL;
}

void
active_setup(void (*given)(void))
{
	done = given;
	patience = evtimer_new(role_loop, on_patience, NULL);
}
