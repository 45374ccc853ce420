#include "daemon/analyst/serve/work.h"

#include <event2/event.h>
#include <unistd.h>

#include "common/base.h"
#include "common/wire.h"
#include "daemon/analyst/findings/list.h"
#include "daemon/analyst/history/query.h"
#include "daemon/analyst/serve/clients.h"
#include "daemon/analyst/serve/schedule_checks.h"
#include "daemon/store/readonly.h"
#include "daemon/store/statements.h"
#include "proto/intake.pb-c.h"

#define FRESHEN_MS 500 /* the longest that we wait for the ledger */
#define CANCEL_STEPS 100000 /* of SQLite's virtual machine, between tests for a hang-up */
#define PAUSE_MS 20 /* after each piece, so that the ledger finds a moment to reset its log */

static struct role_link ledger;
static int files[WALFILE_COUNT];
static size_t n_files;
static struct event *timer;
static bool runs_checks, freshening;

static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	event_base_loopbreak(role_loop);
}

static void
plan_work(void)
{
	if (!evtimer_pending(timer, NULL))
		base_arm(timer, 0);
}

static bool
on_file(struct chan *chan, void *message)
{
	int fd = n_files < WALFILE_COUNT ? chan_take_fd(chan) : -1;

	if (fd < 0)
		return false;
	files[n_files++] = fd;
	plan_work();
	return true;
}

/* The next ledger may have other files, or have forgotten a project. Questions wait for it. */
static void
on_ledger_lost(void)
{
	freshening = false;
	list_clear();
	if (runs_checks)
		checks_on_ledger_lost();
	while (n_files > 0)
		close(files[--n_files]);
	plan_work();
}

static bool
on_fresh(struct chan *chan, void *message)
{
	freshening = false;
	return true;
}

/* Events of unfinished jobs are committed only periodically, or on request. */
static void
freshen(void)
{
	int64_t deadline = base_steady_ms() + FRESHEN_MS;

	if (ledger.chan == NULL || freshening)
		return;
	freshening = true;
	chan_send(ledger.chan, ANALYST_FRESHEN, NULL);
	while (freshening && base_steady_ms() < deadline)
		chan_await(ledger.chan, FRESHEN_MS);
}

/*
 * Whether the client, if there is one, has left; or the ledger has, which invalidates what was
 * read.
 */
static int
is_cancelled(void *client)
{
	return chan_has_hung_up(ledger.chan) ||
	    (client != NULL && chan_has_hung_up(((struct client *)client)->chan));
}

static int
open_database(sqlite3 **db, struct client *client)
{
	int code = readonly_open(files, db);

	if (code == SQLITE_OK)
		sqlite3_progress_handler(*db, CANCEL_STEPS, is_cancelled, client);
	return code;
}

static void
answer(struct client *client)
{
	struct arena arena = {0};
	struct query query = {&arena};
	ProtobufCBinaryData packed = {0};
	const char *fault = client->question->fault != NULL
	    ? client->question->fault(&arena, client->request)
	    : NULL;

	if (fault != NULL) {
		clients_refuse(client, fault);
		arena_free(&arena);
		return;
	}
	query.code = open_database(&query.db, client);
	if (query.code == SQLITE_OK)
		packed = questions_answer(&query, client->question, client->request);
	statements_close(query.db);
	if (is_cancelled(client)) {
		/* The event loop drops the client, or keeps its question for the next ledger. */
	} else if (query.code == SQLITE_OK) {
		clients_answer(client, packed);
	} else if (query.code == SQLITE_TOOBIG) {
		clients_refuse(client,
		    "the report would cover more than 20 million runs and steps; narrow it with --since or --repo");
	} else {
		clients_refuse(client,
		    arena_printf(
			&arena, "cannot read the history: %s", sqlite3_errstr(query.code)));
	}
	arena_free(&arena);
}

static void
run_check(void)
{
	struct arena arena = {0};
	struct check check;
	sqlite3 *db;
	int code = open_database(&db, NULL);

	checks_run(&check, &arena, code == SQLITE_OK ? db : NULL);
	statements_close(db);
	checks_conclude(&check, is_cancelled(NULL) ? NULL : ledger.chan);
	arena_free(&arena);
}

static void
wait_for_ledger(void)
{
	int64_t patience = role_patience(&ledger);

	if (patience > 0)
		base_arm(timer, PAUSE_MS);
	while (patience == 0 && clients_first() != NULL)
		clients_refuse(clients_first(), "the ledger is not running");
}

void
work_next(void)
{
	static bool checked_last; /* checks and questions take turns */
	bool check_is_due = runs_checks && checks_are_due();

	if (clients_first() == NULL && !check_is_due)
		return;
	chan_flush_all();
	freshen();
	if (ledger.chan == NULL)
		wait_for_ledger();
	if (n_files < WALFILE_COUNT)
		return;
	checked_last = check_is_due && (clients_first() == NULL || !checked_last);
	if (checked_last)
		run_check();
	else if (clients_first() != NULL)
		answer(clients_first());
	base_arm(timer, PAUSE_MS);
}

static bool
is_busy(void)
{
	return clients_are_connected() || (runs_checks && checks_are_busy());
}

void
work_setup(enum role role)
{
	static const struct chan_handler from_ledger[] = {
	    {ANALYST_FILE, NULL, 0, on_file},
	    {ANALYST_GUEST, NULL, 0, clients_on_guest},
	    {ANALYST_GAUGER, NULL, 0, clients_on_metrics_worker},
	    {ANALYST_FRESHEN, NULL, 0, on_fresh},
	    {HISTORY_VERDICT, &verdict__descriptor, WIRE_SMALL, checks_on_verdict},
	    {0},
	};

	timer = evtimer_new(role_loop, on_timer, NULL);
	clients_setup(role, plan_work);
	runs_checks = role == ROLE_ANALYST;
	if (runs_checks)
		checks_setup(plan_work);
	if (!runs_checks || !checks_are_periodic())
		role_allow_rest(is_busy);
	ledger = (struct role_link){ROLE_LEDGER, from_ledger, true, NULL, on_ledger_lost};
	role_link(&ledger);
}
