#include "daemon/ctl/consult.h"

#include <event2/event.h>

#include "common/chan.h"
#include "common/log.h"
#include "common/role.h"
#include "common/wire.h"

#define ATTEMPTS_MAX 2
#define SILENCE_WARN_MS 5000
#define SILENCE_MAX_MS 30000

struct visit {
	struct client *client;
	struct chan *chan;
	struct event *silence;
	bool heard, warned;
	void *answer;
};

static bool
on_answer(struct chan *chan, void *message)
{
	struct visit *visit = chan_owner(chan);

	visit->answer = arena_clone(&visit->client->arena, message);
	return true;
}

static bool
on_pulse(struct chan *chan, void *message)
{
	((struct visit *)chan_owner(chan))->heard = true;
	return true;
}

static void
on_silence(evutil_socket_t unused, short what, void *arg)
{
	struct visit *visit = arg;

	if (visit->warned)
		log_fatal("the analyst has not responded for %d seconds. Events are still stored; "
			  "a reload replaces it",
		    SILENCE_MAX_MS / 1000);
	visit->warned = true;
	log_warn("the analyst is not responding; still waiting");
	base_arm(visit->silence, SILENCE_MAX_MS - SILENCE_WARN_MS);
}

static void
on_closed(struct chan *chan)
{
	((struct visit *)chan_owner(chan))->chan = NULL;
}

/* Asks on the socket that came with the ledger's last answer. */
static void
ask(struct visit *visit, uint32_t type, const void *request,
    const ProtobufCMessageDescriptor *answer)
{
	const struct chan_handler handlers[] = {
	    {CONTROL_ERROR, &log_line__descriptor, WIRE_SMALL, client_on_error},
	    {QUESTION_PULSE, NULL, 0, on_pulse},
	    {type, answer, WIRE_LARGE, on_answer},
	    {0},
	};
	const struct chan_spec spec = {"analyst", handlers, false, on_closed};
	struct event_base *loop = visit->client->loop;

	visit->chan = chan_open(loop, visit->client->fd, &spec, visit);
	visit->silence = evtimer_new(loop, on_silence, visit);
	/* The main analyst has no time limit. If it dies, the socket closes. */
	if (role_answering(type) == ROLE_LIVE_ANALYST)
		base_arm(visit->silence, SILENCE_WARN_MS);
	chan_send(visit->chan, type, request);
	while (visit->chan != NULL && visit->answer == NULL)
		event_base_loop(loop, EVLOOP_ONCE);
	chan_close(visit->chan);
	event_free(visit->silence);
}

void *
consult_analyst(struct client *client, uint32_t type, const void *request,
    const ProtobufCMessageDescriptor *answer)
{
	int64_t missing_since = 0;

	for (int attempts = 0; attempts < ATTEMPTS_MAX;) {
		struct visit visit = {client};

		client_ask(client,
		    role_answering(type) == ROLE_ANALYST ? CONTROL_ANALYST : CONTROL_LIVE_ANALYST,
		    NULL, NULL);
		if (client->fd >= 0)
			ask(&visit, type, request, answer);
		if (visit.answer != NULL)
			return visit.answer;
		attempts += visit.heard;
		if (visit.heard || missing_since == 0)
			missing_since = base_steady_ms();
		if (!client_bides(missing_since))
			log_fatal("the analyst is not running; the daemon's log says why");
	}
	log_fatal(
	    "the analyst ended twice before it could answer; the daemon's log says why. If it "
	    "ran out of memory, or of room in the write-ahead log, ask about less with "
	    "--since or --repo");
}
