#include "daemon/analyst/serve/clients.h"

#include <stdlib.h>

#include "common/base.h"
#include "common/wire.h"
#include "proto/live.pb-c.h"
#include "proto/wire.pb-c.h"

#define CLIENTS_MAX 64

static TAILQ_HEAD(, client) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static int n_clients;
static struct chan_spec client_spec;
static struct client metrics_worker; /* it has a place of its own */
static void (*announce_question)(void);

static void
end_question(struct client *client)
{
	if (client->question != NULL)
		TAILQ_REMOVE(&waiting, client, entry);
	client->question = NULL;
	arena_free(&client->arena);
}

void
clients_answer(struct client *client, ProtobufCBinaryData packed)
{
	chan_send_packed(client->chan, client->question->type, packed);
	end_question(client);
}

void
clients_refuse(struct client *client, const char *reason)
{
	LogLine line = LOG_LINE__INIT;

	line.text = (char *)reason;
	chan_send(client->chan, CONTROL_ERROR, &line);
	end_question(client);
}

static bool
on_request(struct chan *chan, void *message)
{
	struct client *client = chan_owner(chan);
	const struct question *question = questions_table;

	while (question->type != chan_type(chan))
		question++;
	/* Answers that nobody reads must not pile up. */
	if (client->question != NULL || !question->is_valid(message) || !chan_flush(chan))
		return false;
	client->question = question;
	client->request = arena_clone(&client->arena, message);
	TAILQ_INSERT_TAIL(&waiting, client, entry);
	chan_send(chan, QUESTION_PULSE, NULL);
	announce_question();
	return true;
}

static void
on_closed(struct chan *chan)
{
	struct client *client = chan_owner(chan);

	end_question(client);
	free(client);
	n_clients--;
	role_note_work();
}

void
clients_accept(enum role peer, uint32_t id, int fd)
{
	struct client *client = base_calloc(1, sizeof(*client));

	client->chan = chan_open(role_loop, fd, &client_spec, client);
	if (++n_clients > CLIENTS_MAX) {
		clients_refuse(client, "the analyst has too many questions to answer; try again");
		chan_flush(client->chan);
		chan_close(client->chan);
		free(client);
		n_clients--;
	}
}

bool
clients_on_guest(struct chan *chan, void *message)
{
	int fd = chan_take_fd(chan);

	if (fd >= 0)
		clients_accept(ROLE_LEDGER, 0, fd);
	return true;
}

static void
on_metrics_worker_closed(struct chan *chan)
{
	end_question(&metrics_worker);
	metrics_worker.chan = NULL;
}

bool
clients_on_metrics_worker(struct chan *chan, void *message)
{
	static const struct chan_handler handlers[] = {
	    {QUESTION_ACTIVE, &live_inquiry__descriptor, WIRE_SMALL, on_request}, {0}};
	static const struct chan_spec spec = {
	    "metrics worker", handlers, false, on_metrics_worker_closed};
	int fd = chan_take_fd(chan);

	if (fd >= 0) {
		end_question(&metrics_worker);
		chan_close(metrics_worker.chan);
		metrics_worker.chan = chan_open(role_loop, fd, &spec, &metrics_worker);
	}
	return true;
}

bool
clients_are_connected(void)
{
	return n_clients > 0;
}

struct client *
clients_first(void)
{
	return TAILQ_FIRST(&waiting);
}

void
clients_setup(enum role role, void (*on_question)(void))
{
	struct chan_handler *handlers = base_calloc(questions_count + 1, sizeof(*handlers));
	size_t count = 0;

	for (const struct question *each = questions_table;
	     each < questions_table + questions_count; each++)
		if (role_answering(each->type) == role)
			handlers[count++] = (struct chan_handler){
			    each->type, each->request, WIRE_SMALL, on_request};
	client_spec = (struct chan_spec){"client", handlers, false, on_closed};
	announce_question = on_question;
}
