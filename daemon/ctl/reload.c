/* reload: the ledger passes on a channel to the master, which answers once it knows the result. */
#include <errno.h>
#include <event2/event.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/chan.h"
#include "common/log.h"
#include "common/wire.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"

#define PATIENCE_MS 75000 /* less than systemd's timeout, so that we report the cause */

static pid_t unasked; /* the master's pid, if given, until it has got the request */
static bool reloaded;

/* The daemon should see a broken configuration too, so that its status and its alert report it. */
static void
signal_instead(void)
{
	if (unasked == 0)
		return;
	if (kill(unasked, SIGHUP) == 0)
		log_warn("sent SIGHUP to process %ld instead; the daemon's log has the result",
		    (long)unasked);
	else
		log_warn("cannot signal process %ld: %s", (long)unasked, strerror(errno));
	unasked = 0;
}

static void
on_fatal(const char *message)
{
	signal_instead();
}

static pid_t
read_pid(const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (*end != '\0' || pid < 1 || pid > INT_MAX)
		commands_usage();
	return (pid_t)pid;
}

static bool
on_reloaded(struct chan *chan, void *message)
{
	reloaded = true;
	return true;
}

static void
on_closed(struct chan *chan)
{
	*(struct chan **)chan_owner(chan) = NULL;
}

static void
on_deadline(evutil_socket_t unused, short what, void *arg)
{
	log_fatal("the reload has no result after %d seconds; the daemon's log may say why",
	    PATIENCE_MS / 1000);
}

/* Returns on success, or if the master closes the channel. */
static void
ask_master(struct client *client)
{
	static const struct chan_handler handlers[] = {
	    {CONTROL_ERROR, &log_line__descriptor, WIRE_SMALL, client_on_error},
	    {CONTROL_RELOAD, NULL, 0, on_reloaded},
	    {0},
	};
	static const struct chan_spec spec = {"master", handlers, false, on_closed};
	static struct chan *master;

	master = chan_open(client->loop, client->fd, &spec, (void *)&master);
	chan_send(master, CONTROL_RELOAD, NULL);
	unasked = 0;
	while (master != NULL && !reloaded)
		event_base_loop(client->loop, EVLOOP_ONCE);
}

int
commands_reload(struct client *client, int argc, char *argv[])
{
	if (argc > 2)
		commands_usage();
	unasked = argc == 2 ? read_pid(argv[1]) : 0;
	log_on_fatal(on_fatal);
	atexit(signal_instead);
	base_arm(evtimer_new(client->loop, on_deadline, NULL), PATIENCE_MS);
	while (!reloaded) {
		client_ask(client, CONTROL_MASTER, NULL, NULL);
		if (client->fd >= 0)
			ask_master(client);
		if (!reloaded)
			client_bides(0);
	}
	puts("reloaded");
	return 0;
}
