#include "daemon/ledger/serve/control.h"

#include <errno.h>
#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/ledger/cleanup/forget.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/readers/analyst.h"
#include "daemon/ledger/readers/guard.h"
#include "daemon/ledger/readers/scrub.h"
#include "daemon/ledger/serve/delivery.h"
#include "daemon/ledger/serve/intake.h"
#include "daemon/ledger/serve/progress.h"
#include "daemon/ledger/serve/status.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/spool/aside.h"
#include "daemon/ledger/tasks/backfill.h"
#include "daemon/ledger/tasks/schedule.h"
#include "daemon/ledger/tasks/standing.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

#define CLIENTS_MAX 64

static int listener;
static int n_clients;
static int to_master = -1; /* for the next client that asks */
static bool awaits_master;

void
control_refuse(struct chan *chan, const char *reason)
{
	LogLine line = LOG_LINE__INIT;

	line.text = (char *)reason;
	chan_send(chan, CONTROL_ERROR, &line);
}

/* The ledger never sees the event: a worker reads it from a socket of its own. */
static bool
on_send(struct chan *chan, void *message)
{
	int pair[2];

	chan_pair(pair);
	if (intake_refer(pair[0])) {
		chan_send_fd(chan, CONTROL_SEND, NULL, pair[1]);
	} else {
		close(pair[1]);
		chan_send(chan, CONTROL_SEND, NULL);
	}
	return true;
}

/*
 * A failed read is left for the next commit to report, so that status works when little else does.
 */
static bool
on_status(struct chan *chan, void *message)
{
	struct arena arena = {0};

	chan_send(chan, CONTROL_STATUS, status_describe(&arena));
	commit_soon();
	arena_free(&arena);
	return true;
}

static bool
serve_aside(struct chan *chan, uint32_t type, const AsideRange *range)
{
	const char *refusal = capacity_broken() ? capacity_refusal(false) : NULL;
	struct arena arena = {0};
	const AsideList *list = refusal == NULL ? aside_list(&arena, range) : NULL;

	if (refusal == NULL && type == CONTROL_REQUEUE)
		refusal = aside_requeue(&arena, list, range->to);
	else if (refusal == NULL && type == CONTROL_DISCARD)
		aside_discard(list);
	if (refusal != NULL)
		control_refuse(chan, refusal);
	else
		commit_answer(chan, 0, type, list);
	arena_free(&arena);
	return true;
}

static bool
on_aside(struct chan *chan, void *message)
{
	return serve_aside(chan, CONTROL_ASIDE, message);
}

static bool
on_requeue(struct chan *chan, void *message)
{
	return serve_aside(chan, CONTROL_REQUEUE, message);
}

static bool
on_discard(struct chan *chan, void *message)
{
	return serve_aside(chan, CONTROL_DISCARD, message);
}

static bool
answer(struct chan *chan, const char *refusal, const void *message)
{
	if (refusal != NULL)
		control_refuse(chan, refusal);
	else
		chan_send(chan, chan_type(chan), message);
	return true;
}

static bool
on_backup(struct chan *chan, void *message)
{
	return answer(chan,
	    guard_log_is_full()
		? "the write-ahead log has reached its limit, and cannot start over during a backup "
		  "or another read; try again when fewer events arrive, or to a faster disk"
		: NULL,
	    NULL);
}

static bool
on_backfill(struct chan *chan, void *message)
{
	const char *refusal = capacity_broken() ? capacity_refusal(false) : NULL;

	if (refusal == NULL && !backfill_is_for(chan) &&
	    (refusal = backfill_attach(chan, message)) == NULL && backfill_is_for(chan))
		schedule_retry_now();
	if (refusal != NULL) {
		control_refuse(chan, refusal);
		return true;
	}

	struct arena arena = {0};
	Progress progress = standing_of_backfill(&arena, chan);

	commit_answer(chan, 0, CONTROL_BACKFILL, &progress);
	arena_free(&arena);
	return true;
}

static bool
on_forget(struct chan *chan, void *message)
{
	const Forget *request = message;
	struct arena arena = {0};

	progress_collect(); /* or it would bring the project back */
	if (capacity_broken())
		return answer(chan, capacity_refusal(false), NULL);

	const Forgotten *step = forget_step(&arena, request);

	if (request->deletes && step->n_servers == 1 && !step->more) {
		scrub_request();
		analyst_reset();
	}
	commit_answer(chan, 0, CONTROL_FORGET, step);
	arena_free(&arena);
	return true;
}

static bool
on_scrub(struct chan *chan, void *message)
{
	Scrub scrub = SCRUB__INIT;

	commit_now();
	scrub.owed = scrub_is_owed();
	scrub.stalled_ms = scrub_stalled_ms();
	commit_answer(chan, 0, CONTROL_SCRUB, &scrub);
	return true;
}

static void
take_master(int fd)
{
	to_master = fd;
	awaits_master = false;
}

/* The client asks again until the master's descriptor has come. */
static bool
on_master(struct chan *chan, void *message)
{
	static struct role_link master = {ROLE_MASTER, .take = take_master};

	if (to_master >= 0) {
		chan_send_fd(chan, CONTROL_MASTER, NULL, to_master);
		to_master = -1;
		return true;
	}
	if (master.retry == NULL)
		role_link(&master);
	else if (!awaits_master)
		role_relink(&master);
	awaits_master = true;
	chan_send(chan, CONTROL_MASTER, NULL);
	return true;
}

static void
on_closed(struct chan *chan)
{
	commit_forget(chan);
	if (backfill_is_for(chan))
		backfill_suspend();
	n_clients--;
}

static void
on_connection(evutil_socket_t unused, short what, void *arg)
{
	static const struct chan_handler handlers[] = {
	    {CONTROL_SEND, NULL, 0, on_send},
	    {CONTROL_STATUS, NULL, 0, on_status},
	    {CONTROL_ASIDE, &aside_range__descriptor, WIRE_SMALL, on_aside},
	    {CONTROL_REQUEUE, &aside_range__descriptor, WIRE_SMALL, on_requeue},
	    {CONTROL_DISCARD, &aside_range__descriptor, WIRE_SMALL, on_discard},
	    {CONTROL_BACKUP, NULL, 0, on_backup},
	    {CONTROL_BACKFILL, &backfill__descriptor, WIRE_SMALL, on_backfill},
	    {CONTROL_FORGET, &forget__descriptor, WIRE_SMALL, on_forget},
	    {CONTROL_SCRUB, NULL, 0, on_scrub},
	    {CONTROL_MASTER, NULL, 0, on_master},
	    {CONTROL_ANALYST, NULL, 0, analyst_refer},
	    {CONTROL_LIVE_ANALYST, NULL, 0, analyst_refer},
	    {CONTROL_EXPORTER, NULL, 0, delivery_refer},
	    {0},
	};
	static const struct chan_spec spec = {"control client", handlers, false, on_closed};
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0 && n_clients == CLIENTS_MAX) {
		close(fd);
	} else if (fd >= 0) {
		n_clients++;
		chan_open(role_loop, fd, &spec, NULL);
	}
}

void
control_listen(void)
{
	struct sockaddr_un address = {
	    .sun_family = AF_UNIX, .sun_path = WIRE_CONTROL_SOCKET ".new"};

	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	unlink(address.sun_path);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(address.sun_path, 0600) < 0 || listen(listener, CLIENTS_MAX) < 0 ||
	    rename(address.sun_path, WIRE_CONTROL_SOCKET) < 0)
		log_fatal(
		    "%s/%s: %s", role_config->state_dir, WIRE_CONTROL_SOCKET, strerror(errno));
	scrub_resume(); /* what a client of the last ledger asked for, once the loop runs */
	event_add(event_new(role_loop, listener, EV_READ | EV_PERSIST, on_connection, NULL), NULL);
}

void
control_close(bool for_good)
{
	if (for_good)
		unlink(WIRE_CONTROL_SOCKET);
	close(listener);
	backfill_suspend();
}
