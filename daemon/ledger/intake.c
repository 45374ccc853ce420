#include "daemon/ledger/intake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/model.h"
#include "common/outcome.h"
#include "common/wire.h"
#include "daemon/ledger/capacity.h"
#include "daemon/ledger/history.h"
#include "daemon/ledger/settle.h"
#include "daemon/ledger/spool.h"
#include "daemon/ledger/status.h"
#include "proto/model.pb-c.h"
#include "proto/wire.pb-c.h"

#define RECORD_MAX (40 * MIB)
#define ROW_BYTES 256 /* about; it only decides when the database is measured */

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

/* Answers with a failure if there is a reason for one. */
static bool
refuses(struct chan *chan, uint64_t request, const char *reason)
{
	Verdict verdict = VERDICT__INIT;

	verdict.request = request;
	verdict.code = VERDICT__CODE__FAILED;
	verdict.reason = (char *)reason;
	if (reason != NULL)
		chan_send(chan, HISTORY_VERDICT, &verdict);
	return reason != NULL;
}

static bool
on_lookup(struct chan *chan, void *message)
{
	const Lookup *lookup = message;
	struct arena arena = {0};

	if (capacity_broken())
		return refuses(chan, lookup->request, capacity_refusal(false));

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
are_records(Record *const *records, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((records[i]->signal != SIGNAL__TRACES &&
			records[i]->signal != SIGNAL__WATERFALL) ||
		    records[i]->body.len == 0 || records[i]->body.len > RECORD_MAX)
			return false;
	return true;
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
	return sound && are_records(commit->records, commit->n_records);
}

static void
spool_all(Record *const *records, size_t count, size_t other_bytes)
{
	for (size_t i = 0; i < count; i++) {
		spool_append(records[i], NULL);
		other_bytes += records[i]->body.len;
	}
	capacity_charge(other_bytes);
}

/* The daemon's own spans were promised to nobody, and go only where there is room. */
static bool
on_activity(struct chan *chan, void *message)
{
	const Activity *activity = message;

	if (activity->n_outcomes > OUTCOME_COUNT ||
	    !are_records(activity->records, activity->n_records))
		return false;
	status_count(activity->outcomes, activity->n_outcomes);
	if (activity->n_records > 0 && capacity_refusal(true) == NULL) {
		spool_all(activity->records, activity->n_records, 0);
		settle_soon();
	}
	return true;
}

static bool
on_commit(struct chan *chan, void *message)
{
	const Commit *commit = message;
	Verdict verdict = VERDICT__INIT;

	if (!is_sound(commit))
		return false;
	if (refuses(chan, commit->request, capacity_refusal(commit->n_records > 0)))
		return true;
	verdict.request = commit->request;
	if (history_apply(commit) == 0)
		verdict.code = VERDICT__CODE__STALE;
	else
		spool_all(commit->records, commit->n_records,
		    commit->history.len + ROW_BYTES * (commit->n_attempts + 1));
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
	    {HISTORY_ACTIVITY, &activity__descriptor, 4 * MIB, on_activity},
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
