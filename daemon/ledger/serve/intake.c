#include "daemon/ledger/serve/intake.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/outcome.h"
#include "common/receiver.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/ledger/cleanup/upkeep.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/history/history.h"
#include "daemon/ledger/history/owners.h"
#include "daemon/ledger/metrics/count.h"
#include "daemon/ledger/metrics/outcomes.h"
#include "daemon/ledger/serve/progress.h"
#include "daemon/ledger/serve/refused.h"
#include "daemon/ledger/serve/turns.h"
#include "daemon/ledger/serve/validate.h"
#include "daemon/ledger/size_limit/admit.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/lane.h"
#include "daemon/ledger/tasks/pushed.h"
#include "daemon/ledger/tasks/schedule.h"
#include "daemon/ledger/tasks/test_spans.h"
#include "daemon/ledger/tests/arrivals.h"
#include "daemon/store/db.h"
#include "proto/intake.pb-c.h"
#include "proto/junit.pb-c.h"
#include "proto/model.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

struct client {
	LIST_ENTRY(client) entry;
	enum role role;
	uint32_t id;
	struct chan *chan;
	struct progress_tray *tray; /* a worker's */
};

static LIST_HEAD(, client) clients; /* newest first */
static char trouble[256];

static void
send_health(const struct client *client)
{
	Health health = HEALTH__INIT;

	health.trouble = trouble;
	chan_send(client->chan, HISTORY_HEALTH, &health);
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
		send_health(client);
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

static void
answer_lookup(struct chan *chan, const Lookup *lookup)
{
	struct arena arena = {0};

	progress_collect();
	if (capacity_broken()) {
		refuses(chan, lookup->request, capacity_refusal(false));
		return;
	}

	const Known *known = history_lookup(&arena, lookup);

	/*
	 * No 200 depends on version 0, since a commit always follows it. So this need not await a
	 * sync.
	 */
	if (known->version == 0 && !db_failed())
		chan_send(chan, HISTORY_KNOWN, known);
	else
		commit_answer(chan, lookup->request, HISTORY_KNOWN, known);
	arena_free(&arena);
}

static bool
on_lookup(struct chan *chan, void *message)
{
	if (!validate_lookup(message))
		return false;
	turns_ask(chan, message, answer_lookup);
	return true;
}

/* The daemon's own spans may be lost, and are stored only if there is room. */
static bool
on_activity(struct chan *chan, void *message)
{
	const Activity *activity = message;

	if (activity->n_outcomes > OUTCOME_COUNT ||
	    !admit_are_spans(activity->records, activity->n_records) ||
	    !refused_add(activity->refused, activity->n_refused))
		return false;
	outcomes_add(activity->outcomes, activity->n_outcomes, activity->authenticated);
	if (activity->n_records > 0 && capacity_spare()) {
		admit_records(activity->records, activity->n_records, 0);
		commit_soon();
	}
	return true;
}

static void
take_change(struct chan *chan, const Commit *commit)
{
	size_t row_bytes = history_size(commit);
	size_t bytes = row_bytes + admit_size(commit->records, commit->n_records);
	Verdict verdict = VERDICT__INIT;

	if (refuses(chan, commit->request, capacity_refusal_of(bytes, commit->n_records > 0)))
		return;

	test_spans_recall(commit);

	int64_t key = turns_allow(chan, commit) ? history_apply(commit) : 0;

	verdict.request = commit->request;
	if (key == 0) {
		verdict.code = VERDICT__CODE__STALE;
	} else {
		count_commit(key, commit);
		schedule_follow(
		    commit, ((const struct client *)chan_owner(chan))->role == ROLE_WORKER);
		admit_records(commit->records, commit->n_records, row_bytes);
		if (arrivals_follow(key, commit))
			upkeep_soon();
	}
	commit_answer(chan, commit->request, HISTORY_VERDICT, &verdict);
}

/* Stores what may be lost, or has the worker look the pipeline up first. */
static void
take_unpromised(struct chan *chan, const Commit *commit)
{
	Verdict verdict = VERDICT__INIT;

	if (refuses(chan, commit->request, capacity_refusal_of(history_size(commit), false)))
		return;
	verdict.request = commit->request;
	if (history_has_stopped(commit))
		verdict.code = VERDICT__CODE__STALE;
	else
		progress_store(commit);
	chan_send(chan, HISTORY_VERDICT, &verdict);
}

static void
take_filtered(const Commit *commit)
{
	progress_collect();
	if (!capacity_broken())
		commit_lazily(history_mark_filtered, commit);
}

static bool
is_promised(const Commit *commit)
{
	for (size_t i = 0; i < commit->n_attempts; i++)
		if (commit->attempts[i]->finished != 0)
			return true;
	return commit->kind != COMMIT__KIND__BLIND || commit->parent_id[0] != '\0';
}

/* Refuses a commit that is about another receiver's history. */
static bool
is_foreign(struct chan *chan, const Commit *commit)
{
	struct arena arena = {0};
	Verdict verdict = VERDICT__INIT;
	const char *refusal = capacity_broken() ? NULL : owners_refusal(&arena, commit);

	verdict.request = commit->request;
	verdict.code = VERDICT__CODE__FOREIGN;
	verdict.reason = (char *)refusal;
	/* In a reload it may be the owner, under a name that is new or no longer in use. */
	if (refusal != NULL && receiver_named(role_config, commit->origin->receiver) == NULL)
		refuses(chan, commit->request, "the receivers are being reloaded");
	else if (refusal != NULL)
		chan_send(chan, HISTORY_VERDICT, &verdict);
	arena_free(&arena);
	return refusal != NULL;
}

static void
take(struct chan *chan, const Commit *commit)
{
	if (commit->kind == COMMIT__KIND__PROGRESS && commit->parent_id[0] == '\0')
		progress_collect(); /* the worker's tray is full */
	if (is_foreign(chan, commit))
		return;
	if (commit->kind == COMMIT__KIND__PROGRESS)
		progress_take(chan, commit);
	else if (is_promised(commit))
		take_change(chan, commit);
	else
		take_unpromised(chan, commit);
}

static bool
on_commit(struct chan *chan, void *message)
{
	const Commit *commit = message;

	if (!validate_commit(commit))
		return false;
	if (commit->kind == COMMIT__KIND__FILTERED)
		take_filtered(commit);
	else
		take(chan, commit);
	turns_end(chan, commit);
	return true;
}

static bool
on_push(struct chan *chan, void *message)
{
	const Push *push = message;
	Verdict verdict = VERDICT__INIT;
	struct arena arena = {0};

	if (!validate_push(push))
		return false;
	progress_collect();
	if (capacity_broken())
		return refuses(chan, push->request, capacity_refusal(false));
	verdict.request = push->request;
	if (role_config->takes_steps) {
		pushed_take(&arena, push, &verdict);
	} else { /* in a reload, a new worker may be ahead of the ledger */
		verdict.code = VERDICT__CODE__LIMITED;
		verdict.reason = "steps are not taken yet";
	}
	commit_answer(chan, push->request, HISTORY_VERDICT, &verdict);
	arena_free(&arena);
	return true;
}

static bool
on_tests(struct chan *chan, void *message)
{
	const TestReport *report = message;
	bool from_parser = ((const struct client *)chan_owner(chan))->role == ROLE_PARSER;
	Verdict verdict = VERDICT__INIT;
	struct arena arena = {0};

	if (report->from_api != from_parser || !validate_tests(report))
		return false;
	progress_collect();
	if (capacity_broken())
		return refuses(chan, report->request, capacity_refusal(false));
	verdict.request = report->request;
	if (from_parser || role_config->takes_steps) {
		arrivals_take(&arena, report, &verdict);
		upkeep_soon();
	} else { /* in a reload, as for steps */
		verdict.code = VERDICT__CODE__LIMITED;
		verdict.reason = "test reports are not taken yet";
	}
	commit_answer(chan, report->request, HISTORY_VERDICT, &verdict);
	arena_free(&arena);
	return true;
}

void
intake_catch_up(void)
{
	for (struct client *client = LIST_FIRST(&clients), *next; client != NULL; client = next) {
		next = LIST_NEXT(client, entry);
		if (client->role == ROLE_WORKER)
			chan_poll(client->chan);
	}
	progress_collect();
}

static void
forget(struct chan *chan)
{
	struct client *client = chan_owner(chan);

	commit_forget(chan);
	turns_forget(chan);
	progress_close_tray(client->tray);
	if (client->role == ROLE_PARSER)
		schedule_attach(NULL);
	LIST_REMOVE(client, entry);
	free(client);
}

void
intake_accept(enum role peer, uint32_t id, int fd)
{
	static const struct chan_handler from_worker[] = {
	    {HISTORY_LOOKUP, &lookup__descriptor, WIRE_SMALL, on_lookup},
	    {HISTORY_COMMIT, &commit__descriptor, WIRE_LARGE, on_commit},
	    {HISTORY_ACTIVITY, &activity__descriptor, 4 * MIB, on_activity},
	    {HISTORY_PUSH, &push__descriptor, MIB, on_push},
	    {HISTORY_TESTS, &test_report__descriptor, 2 * WIRE_TEST_NAMES_BYTES, on_tests},
	    {0},
	};
	static const struct chan_handler from_parser[] = {
	    {HISTORY_LOOKUP, &lookup__descriptor, WIRE_SMALL, on_lookup},
	    {HISTORY_COMMIT, &commit__descriptor, WIRE_LARGE, on_commit},
	    {HISTORY_DONE, &done__descriptor, WIRE_LARGE, schedule_on_done},
	    {API_THROTTLE, &throttle__descriptor, WIRE_SMALL, lane_on_throttle},
	    {HISTORY_TESTS, &test_report__descriptor, 2 * WIRE_TEST_NAMES_BYTES, on_tests},
	    {0},
	};
	static const struct chan_spec specs[ROLE_COUNT] = {
	    [ROLE_WORKER] = {"worker", from_worker, false, forget},
	    [ROLE_PARSER] = {"parser", from_parser, false, forget},
	};
	struct client *client;

	intake_catch_up(); /* a worker that left may have had this id */
	/*
	 * One channel per process, however often it asks; and only the worker role has several
	 * processes.
	 */
	LIST_FOREACH(client, &clients, entry) {
		if (client->id == id || (client->role == peer && peer != ROLE_WORKER)) {
			struct chan *old = client->chan;

			forget(old);
			chan_close(old);
			break;
		}
	}
	client = base_calloc(1, sizeof(*client));
	*client = (struct client){
	    .role = peer, .id = id, .chan = chan_open(role_loop, fd, &specs[peer], client)};
	LIST_INSERT_HEAD(&clients, client, entry);
	if (peer == ROLE_WORKER)
		client->tray = progress_open_tray(client->chan);
	send_health(client);
	if (peer == ROLE_PARSER)
		schedule_attach(client->chan);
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
