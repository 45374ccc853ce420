#include "daemon/ledger/intake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/log.h"
#include "common/model.h"
#include "common/wire.h"
#include "daemon/ledger/history.h"
#include "daemon/ledger/settle.h"
#include "daemon/ledger/spool.h"

#define RECORD_MAX (40 * MIB)

struct client {
	LIST_ENTRY(client) entry;
	enum role role;
	uint32_t id;
	struct chan *chan;
};

static LIST_HEAD(, client) clients; /* newest first */
static char trouble[256];

static void
send_health(struct chan *chan)
{
	Health health = HEALTH__INIT;

	health.trouble = trouble;
	chan_send(chan, HISTORY_HEALTH, &health);
}

void
intake_set_trouble(const char *text)
{
	struct client *client;

	if (strncmp(trouble, text, sizeof(trouble) - 1) == 0)
		return;
	if (text[0] != '\0')
		log_limited(LOG_LEVEL_ERROR, "events cannot be stored: %s", text);
	else
		log_limited(LOG_LEVEL_INFO, "events can be stored again");
	snprintf(trouble, sizeof(trouble), "%s", text);
	LIST_FOREACH(client, &clients, entry)
		send_health(client->chan);
}

static bool
on_lookup(struct chan *chan, void *message)
{
	const Lookup *lookup = message;
	struct arena arena = {0};

	settle_answer(chan, lookup->request, HISTORY_KNOWN, history_lookup(&arena, lookup));
	arena_free(&arena);
	return true;
}

static bool
is_name(const char *text)
{
	return strlen(text) <= MODEL_NAME_MAX;
}
static bool
is_span_of_time(int64_t start, int64_t end)
{
	return start >= 0 && end >= start;
}

static bool
is_sound(const Commit *commit)
{
	const Summary *summary = commit->summary;
	bool sound = commit->pipeline_id > 0 && is_name(commit->instance);

	if (summary != NULL)
		sound &= is_name(summary->repo) && is_name(summary->ref) &&
		    is_name(summary->branch) && is_name(summary->sha) &&
		    (summary->trace_id.len == 0 || summary->trace_id.len == 16);
	if (commit->run != NULL)
		sound &= summary != NULL && is_span_of_time(commit->run->start, commit->run->end);
	for (size_t i = 0; i < commit->n_attempts; i++) {
		const Attempt *attempt = commit->attempts[i];

		sound &= attempt->id > 0 && is_name(attempt->name) && is_name(attempt->stage) &&
		    is_name(attempt->runner_class) && (unsigned)attempt->result < MODEL_RESULTS &&
		    (attempt->run == 0 || is_span_of_time(attempt->started, attempt->finished));
	}
	for (size_t i = 0; i < commit->n_records; i++) {
		const Record *record = commit->records[i];

		sound &=
		    (record->signal == SIGNAL__TRACES || record->signal == SIGNAL__WATERFALL) &&
		    record->body.len > 0 && record->body.len <= RECORD_MAX;
	}
	return sound;
}

static bool
on_commit(struct chan *chan, void *message)
{
	const Commit *commit = message;
	Verdict verdict = VERDICT__INIT;

	if (!is_sound(commit))
		return false;
	verdict.request = commit->request;
	if (history_apply(commit) == 0)
		verdict.code = VERDICT__CODE__STALE;
	else
		for (size_t i = 0; i < commit->n_records; i++)
			spool_append(commit->records[i], NULL);
	settle_answer(chan, commit->request, HISTORY_VERDICT, &verdict);
	return true;
}

static void
forget(struct chan *chan)
{
	struct client *client = chan_owner(chan);

	settle_forget(chan);
	LIST_REMOVE(client, entry);
	free(client);
}

void
intake_accept(enum role peer, uint32_t id, int fd)
{
	static const struct chan_handler handlers[] = {
	    {HISTORY_LOOKUP, &lookup__descriptor, WIRE_SMALL, on_lookup},
	    {HISTORY_COMMIT, &commit__descriptor, WIRE_LARGE, on_commit},
	    {0},
	};
	static const struct chan_spec spec = {"worker", handlers, false, forget};
	struct client *client;

	/* One channel per process, however often it asks. */
	LIST_FOREACH(client, &clients, entry) {
		if (client->id == id) {
			struct chan *old = client->chan;

			forget(old);
			chan_close(old);
			break;
		}
	}
	client = base_calloc(1, sizeof(*client));
	*client = (struct client){
	    .role = peer, .id = id, .chan = chan_open(role_loop, fd, &spec, client)};
	LIST_INSERT_HEAD(&clients, client, entry);
	send_health(client->chan);
}

bool
intake_refer(int fd)
{
	struct client *client;

	LIST_FOREACH(client, &clients, entry) {
		if (client->role == ROLE_WORKER) {
			chan_send_fd(client->chan, HISTORY_GUEST, NULL, fd);
			return true;
		}
	}
	close(fd);
	return false;
}
