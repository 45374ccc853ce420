#include "daemon/ledger/serve/progress.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/role.h"
#include "common/wire.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/history/history.h"
#include "daemon/ledger/history/owners.h"
#include "daemon/ledger/serve/validate.h"
#include "daemon/ledger/size_limit/capacity.h"

#define COLLECT_SECONDS 5

struct progress_tray {
	LIST_ENTRY(progress_tray) entry;
	struct chan *chan; /* NULL once the worker has closed it */
};

static LIST_HEAD(, progress_tray) trays;

void
progress_store(const Commit *commit)
{
	commit_lazily(history_apply_progress, commit);
	capacity_charge(history_size(commit));
	capacity_keep_up();
	if (capacity_wants_commit())
		commit_now();
}

static void
store(const Commit *commit)
{
	if (capacity_refusal_of(history_size(commit), false) == NULL)
		progress_store(commit);
}

static bool
on_progress(struct chan *chan, void *message)
{
	const Commit *commit = message;

	if (commit->kind != COMMIT__KIND__PROGRESS || !validate_commit(commit))
		return false;

	struct arena arena = {0};

	if (!capacity_broken() && owners_refusal(&arena, commit) == NULL)
		store(commit);
	arena_free(&arena);
	return true;
}

static void
on_closed(struct chan *chan)
{
	((struct progress_tray *)chan_owner(chan))->chan = NULL;
}

struct progress_tray *
progress_open_tray(struct chan *worker)
{
	static const struct chan_handler handlers[] = {
	    {HISTORY_COMMIT, &commit__descriptor, WIRE_LARGE, on_progress}, {0}};
	static const struct chan_spec spec = {"worker", handlers, false, on_closed};
	struct progress_tray *tray = base_calloc(1, sizeof(*tray));
	int pair[2];

	chan_pair(pair);
	tray->chan = chan_open(role_loop, pair[0], &spec, tray);
	chan_unwatch(tray->chan);
	LIST_INSERT_HEAD(&trays, tray, entry);
	chan_send_fd(worker, HISTORY_TRAY, NULL, pair[1]);
	return tray;
}

void
progress_close_tray(struct progress_tray *tray)
{
	if (tray == NULL)
		return;
	LIST_REMOVE(tray, entry);
	chan_finish(tray->chan);
	free(tray);
}

void
progress_collect(void)
{
	struct progress_tray *tray;

	LIST_FOREACH(tray, &trays, entry)
		if (tray->chan != NULL)
			chan_poll(tray->chan);
}

void
progress_publish(void)
{
	progress_collect();
	commit_now();
}

/* A child's parent must be stored durably, since later trace ids depend on it. */
void
progress_take(struct chan *chan, const Commit *commit)
{
	bool of_child = commit->parent_id[0] != '\0';
	Verdict verdict = VERDICT__INIT;

	verdict.request = commit->request;
	if (!of_child || (!capacity_broken() && !history_learns_parent(commit))) {
		store(commit);
	} else if (capacity_refusal(false) == NULL) {
		history_apply_progress(commit);
		capacity_charge(history_size(commit));
	} else {
		verdict.code = VERDICT__CODE__FAILED;
		verdict.reason = (char *)capacity_refusal(false);
	}
	/* The parent may be in the open transaction, from an event that is still unanswered. */
	if (of_child && verdict.code == VERDICT__CODE__SYNCED)
		commit_answer(chan, commit->request, HISTORY_VERDICT, &verdict);
	else
		chan_send(chan, HISTORY_VERDICT, &verdict);
}

static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	progress_collect();
}

void
progress_setup(void)
{
	event_add(event_new(role_loop, -1, EV_PERSIST, on_timer, NULL),
	    &(struct timeval){COLLECT_SECONDS});
}
