/*
 * pipetrace-parser: the worker for what follows the 200.
 * Holds: nothing. No listener, no secret, no file.
 * Talks to: the ledger, which hands it tasks.
 * Distrusts: the text in those tasks.
 */
#include "common/arena.h"
#include "common/chan.h"
#include "common/role.h"
#include "common/text.h"
#include "common/wire.h"
#include "worker/ledger/submit.h"
#include "worker/trace/ids.h"
#include "worker/trace/inside.h"
#include "worker/trace/otlp.h"

static bool
on_task(struct chan *chan, void *message)
{
	const Task *task = message;
	struct arena arena = {0};
	Done done = DONE__INIT;

	done.task = task->id;
	inside_add_pushed(&arena, role_config, task, &done);
	chan_send(chan, HISTORY_DONE, &done);
	arena_free(&arena);
	return true;
}

/* Every task is still on disk, so there is nothing to finish. */
static void
stop(bool flush)
{
	role_exit();
}

int
main(void)
{
	static const struct role_spec spec = {ROLE_PARSER, stop};
	static const struct chan_handler from_ledger[] = {
	    {HISTORY_TASK, &task__descriptor, WIRE_LARGE, on_task}, {0}};
	static const struct submit_events events = {role_ready, from_ledger};

	role_start(&spec);
	ids_setup();
	if (otlp_wanted(role_config, SIGNAL__WATERFALL))
		text_load_widths();
	role_confine();
	submit_setup(&events);
	role_serve();
}
