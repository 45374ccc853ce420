#include "daemon/ledger/commit/commit.h"

#include <event2/event.h>

#include "common/arena.h"
#include "common/chan.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/store/db.h"
#include "proto/intake.pb-c.h"
#include "proto/wire.pb-c.h"

/* A sync costs more CPU than an event, so under load a commit waits while requests keep coming. */
#define LULL_MS 2
#define GATHER_MAX_MS 15
#define GROUP_MAX 32
#define LAZY_MS 1000

struct answer {
	struct chan *chan;
	uint64_t request;
	uint32_t type;
	ProtobufCBinaryData body;
};

static struct arena arena;
static struct answer *answers;
static size_t n_answers;
static struct event *turn_end;
static void (*after)(int);
static int64_t gather_until;
/* SQLite's count of changes, while all uncommitted ones are lazy. */
static int64_t lazy_changes = -1;
static bool crowded; /* the last commit answered several requests */

void
commit_now(void)
{
	event_del(turn_end);
	gather_until = 0;
	lazy_changes = -1;

	bool wrote = db_uncommitted();
	int code = db_commit();
	Verdict failed = VERDICT__INIT;

	failed.code = VERDICT__CODE__FAILED;
	failed.reason = (char *)db_error();
	for (size_t i = 0; i < n_answers; i++) {
		failed.request = answers[i].request;
		if (answers[i].chan != NULL && code == SQLITE_OK)
			chan_send_packed(answers[i].chan, answers[i].type, answers[i].body);
		else if (answers[i].chan != NULL)
			chan_send(answers[i].chan, HISTORY_VERDICT, &failed);
	}
	crowded = wrote ? n_answers > 1 : crowded;
	n_answers = 0;
	arena_free(&arena);
	if (wrote)
		after(code);
}

static void
on_turn_end(evutil_socket_t unused, short what, void *arg)
{
	commit_now();
}

void
commit_setup(void (*done)(int))
{
	after = done;
	turn_end = event_new(role_loop, -1, 0, on_turn_end, NULL);
}

void
commit_soon(void)
{
	if (crowded && gather_until == 0)
		gather_until = base_steady_ms() + GATHER_MAX_MS;
	if (crowded && n_answers < GROUP_MAX && base_steady_ms() < gather_until)
		base_arm(turn_end, LULL_MS);
	else
		event_active(turn_end, 0, 0);
}

static bool
owes_sync(void)
{
	return db_failed() ||
	    (db_uncommitted() && lazy_changes != sqlite3_total_changes64(db_handle));
}

void
commit_lazily(void (*write)(const Commit *), const Commit *commit)
{
	bool owed = owes_sync();

	write(commit);
	if (!owed)
		lazy_changes = sqlite3_total_changes64(db_handle);
	if (db_failed())
		commit_soon();
	else if (!evtimer_pending(turn_end, NULL))
		base_arm(turn_end, LAZY_MS);
}

void
commit_answer(struct chan *chan, uint64_t request, uint32_t type, const void *message)
{
	if (!owes_sync()) {
		chan_send(chan, type, message);
		return;
	}
	struct answer answer = {chan, request, type, arena_pack(&arena, message)};
	ARENA_PUSH(&arena, answers, n_answers, answer);
	commit_soon();
}

void
commit_forget(const struct chan *chan)
{
	for (size_t i = 0; i < n_answers; i++)
		if (answers[i].chan == chan)
			answers[i].chan = NULL;
}
